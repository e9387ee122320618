#include "bindings/effects.h"

#include <string>

#include "core/guard.hpp"
#include "effects/callback_effect.hpp"
#include "effects/compressor.hpp"
#include "effects/gain.hpp"
#include "effects/gate.hpp"
#include "effects/highpass.hpp"
#include "effects/leveler.hpp"
#include "effects/limiter.hpp"

using namespace anr;

namespace {

template <class Kind>
Processor* make(const Format& format, const Controls& controls) {
  require(controls.size() == Kind::kControls, "the effect has another number of controls");
  return new Kind(format, controls);
}

Processor* make(const std::string& name, const Format& format, const Controls& controls) {
  if (name == "gain") return make<Gain>(format, controls);
  if (name == "highpass") return make<Highpass>(format, controls);
  if (name == "gate") return make<Gate>(format, controls);
  if (name == "compressor") return make<Compressor>(format, controls);
  if (name == "leveler") return make<Leveler>(format, controls);
  if (name == "limiter") return make<Limiter>(format, controls);
  throw Error("there is no built-in effect " + name);
}

}  // namespace

shim_processor* shim_effect_create(const char* name, const shim_format* format,
                                   const shim_control* controls, int32_t count) {
  return guard([&] { return make(name, *format, {controls, controls + count}); });
}

shim_processor* shim_callback_effect_create(const shim_format* format, const shim_control* controls,
                                            int32_t count, int32_t latency, float* exchange,
                                            shim_effect_callback callback) {
  return guard([&] {
    return new CallbackEffect(*format, {controls, controls + count}, latency, exchange, callback);
  });
}
