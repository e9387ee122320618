#include "plugins/load/ladspa.hpp"

#include <algorithm>
#include <cctype>

#include "core/error.hpp"
#include "core/os.hpp"

namespace anr::ladspa {
namespace {

class Running final : public Instance {
 public:
  Running(const Descriptor& descriptor, int sample_rate)
      : descriptor_(descriptor), handle_(descriptor.instantiate(&descriptor, sample_rate)) {
    require(handle_, "the plugin refused to start; it may not take this sample rate");
  }
  ~Running() override {
    if (active_ && descriptor_.deactivate) descriptor_.deactivate(handle_);
    if (descriptor_.cleanup) descriptor_.cleanup(handle_);
  }

  void connect(int port, float* data) override { descriptor_.connect_port(handle_, port, data); }
  void activate() override {
    if (descriptor_.activate) descriptor_.activate(handle_);
    active_ = true;
  }
  void run(int frames) noexcept override { descriptor_.run(handle_, frames); }

 private:
  const Descriptor& descriptor_;
  const Handle handle_;
  bool active_ = false;
};

class Plugin final : public PluginFactory {
 public:
  explicit Plugin(const Descriptor& descriptor) : descriptor_(descriptor) {}

  std::unique_ptr<Instance> instantiate(const Format& format) const override {
    return std::make_unique<Running>(descriptor_, format.sample_rate);
  }

 private:
  const Descriptor& descriptor_;
};

shim_port_role role_of(int kind, const char* name) {
  if (kind & kAudio) return kind & kInput ? SHIM_PORT_AUDIO_IN : SHIM_PORT_AUDIO_OUT;
  if (kind & kInput) return SHIM_PORT_CONTROL;
  // The standard has no latency; hosts and plugins have agreed on these names.
  std::string lower = name;
  for (char& letter : lower) letter = char(std::tolower(static_cast<unsigned char>(letter)));
  const bool latency = lower == "latency" || lower == "_latency";
  return latency ? SHIM_PORT_LATENCY : SHIM_PORT_METER;
}

float default_of(int hints, double lower, double upper) {
  const auto between = [&](double share) {
    const bool logarithmic = hints & kLogarithmic && lower > 0 && upper > 0;
    return float(logarithmic ? lower * std::pow(upper / lower, share)
                             : lower + (upper - lower) * share);
  };
  switch (hints & kDefaultMask) {
    case kDefaultMinimum:
      return float(lower);
    case kDefaultLow:
      return between(0.25);
    case kDefaultMiddle:
      return between(0.5);
    case kDefaultHigh:
      return between(0.75);
    case kDefaultMaximum:
      return float(upper);
    case kDefault0:
      return 0;
    case kDefault1:
      return 1;
    case kDefault100:
      return 100;
    case kDefault440:
      return 440;
    default:
      return NAN;
  }
}

}  // namespace

const Descriptor* find(const char* path, int index) {
  const Descriptor* found = reinterpret_cast<Entry>(os::load_function(path, kEntryName))(index);
  require(!found || (found->label && found->instantiate && found->connect_port && found->run),
          "a plugin's descriptor is incomplete");
  return found;
}

shim_ladspa_port describe_port(const Descriptor& descriptor, int port, int sample_rate) {
  const auto [hints, lower, upper] = descriptor.port_ranges[port];
  const double scale = hints & kTimesSampleRate ? sample_rate : 1;
  const char* name = descriptor.port_names[port] ? descriptor.port_names[port] : "";
  return {name,
          role_of(descriptor.port_kinds[port], name),
          default_of(hints, lower * scale, upper * scale),
          hints & kBoundedBelow ? float(lower * scale) : NAN,
          hints & kBoundedAbove ? float(upper * scale) : NAN,
          (hints & kInteger) != 0,
          (hints & kToggled) != 0};
}

std::unique_ptr<PluginFactory> load(const char* path, int index, int ports) {
  const Descriptor* found = find(path, index);
  require(found && found->port_count == unsigned(ports), "its library changed while anr ran");
  return std::make_unique<Plugin>(*found);
}

}  // namespace anr::ladspa
