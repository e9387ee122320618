// The entry of anr_ladspa.so.
#include "plugins/abi/ladspa.hpp"

#include "plugins/export/instance.hpp"

namespace anr::plugin {
namespace {

using namespace ladspa;

template <int Channels>
struct Ports {
  static constexpr int kCount = 2 * Channels + kControls;

  constexpr Ports() {
    constexpr const char* kInputs[] = {"Audio In", "Audio In L", "Audio In R"};
    constexpr const char* kOutputs[] = {"Audio Out", "Audio Out L", "Audio Out R"};
    for (int c = 0; c < Channels; ++c) {
      set(c, kInput | kAudio, kInputs[Channels - 1 + c], {});
      set(Channels + c, kOutput | kAudio, kOutputs[Channels - 1 + c], {});
    }
    constexpr int kFirst = 2 * Channels, kBounded = kBoundedBelow | kBoundedAbove;
    set(kFirst + kAttenLimit, kInput | kControl, "Attenuation Limit (dB)",
        {kBounded | kDefaultMaximum, 0, kNoLimit});
    set(kFirst + kPostFilter, kInput | kControl, "Post Filter Beta",
        {kBounded | kDefaultMinimum, 0, kMaxPostFilter});
    // Hosts know this port by its name. sox wants a default even for an output.
    set(kFirst + kLatency, kOutput | kControl, "latency", {kDefault0, 0, 0});
  }

  constexpr void set(int port, int kind, const char* name, Range range) {
    kinds[port] = kind;
    names[port] = name;
    ranges[port] = range;
  }

  int kinds[kCount] = {};
  const char* names[kCount] = {};
  Range ranges[kCount] = {};
};

template <int Channels>
constexpr Ports<Channels> kPorts;

template <int Channels>
Handle instantiate(const Descriptor*, unsigned long sample_rate) {
  return Instance::create(Channels, double(sample_rate));
}

template <int Channels>
constexpr Descriptor describe(const char* label, const char* name) {
  // "anr" in ASCII. It is not registered, so hosts had better go by the label.
  constexpr unsigned long kFirstId = 0x616E72;
  return {kFirstId + Channels - 1,
          label,
          kHardRealTime,
          name,
          "anr",
          "MIT",
          Ports<Channels>::kCount,
          kPorts<Channels>.kinds,
          kPorts<Channels>.names,
          kPorts<Channels>.ranges,
          /*implementation_data=*/nullptr,
          instantiate<Channels>,
          connect_port,
          activate,
          run,
          /*run_adding=*/nullptr,
          /*set_run_adding_gain=*/nullptr,
          /*deactivate=*/nullptr,
          cleanup};
}

constexpr Descriptor kPlugins[] = {describe<1>("anr_mono", "anr speech denoiser (mono)"),
                                   describe<2>("anr_stereo", "anr speech denoiser (stereo)")};

}  // namespace

extern "C" ANR_API const Descriptor* ladspa_descriptor(unsigned long index) {
  return index < std::size(kPlugins) ? &kPlugins[index] : nullptr;
}

}  // namespace anr::plugin
