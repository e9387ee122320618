// An effect whose work is done by a function, which is how Python plugins run.
#pragma once
#include <utility>

#include "effects/effect.hpp"
#include "signal/interleaved.hpp"

namespace anr {

class CallbackEffect final : public Effect {
 public:
  CallbackEffect(const Format& fixed, const Controls& controls, int latency, float* exchange,
                 shim_effect_callback callback)
      : Effect(fixed, controls, (kLeastStep + fixed.block - 1) / fixed.block * fixed.block),
        latency_(latency),
        exchange_(exchange),
        callback_(callback) {}

  int latency() const noexcept override { return latency_; }

 private:
  static constexpr int kLeastStep = 8;

  shim_status run(float* const* audio, int at, int frames) noexcept override {
    const int width = format.channels;
    for (int c = 0; c < width; ++c) copy_strided(audio[c] + at, 1, exchange_ + c, width, frames);
    const shim_status status = callback_(frames, values.data(), std::exchange(cleared_, false));
    for (int c = 0; c < width; ++c) copy_strided(exchange_ + c, width, audio[c] + at, 1, frames);
    return status;
  }

  void clear() noexcept override { cleared_ = true; }

  const int latency_;
  float* const exchange_;
  const shim_effect_callback callback_;
  bool cleared_ = false;
};

}  // namespace anr
