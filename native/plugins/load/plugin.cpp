#include "plugins/load/plugin.hpp"

#include <mutex>

#include "core/error.hpp"

namespace anr {
namespace {

// A plugin reads its controls once a run, so a glide is a staircase with steps of this many frames.
constexpr int kGlideStep = 8;

// LV2 forbids starting or ending two instances at once, and LADSPA plugins do not expect it either.
std::mutex life_cycle;

}  // namespace

LoadedPlugin::LoadedPlugin(const Format& fixed, const Controls& controls,
                           std::unique_ptr<PluginFactory> plugin, std::vector<shim_port_role> ports)
    : Effect(fixed, controls, kGlideStep), plugin_(std::move(plugin)), roles_(std::move(ports)) {
  const float* reported = nullptr;
  for (const shim_port_role role : roles_) {
    const bool has_frames =
        role == SHIM_PORT_AUDIO_IN || role == SHIM_PORT_AUDIO_OUT || role == SHIM_PORT_SIGNAL;
    float* buffer = buffers_.emplace_back(has_frames ? fixed.max_frames : 1).data();
    if (role == SHIM_PORT_AUDIO_IN) inputs_.push_back(buffer);
    if (role == SHIM_PORT_AUDIO_OUT) outputs_.push_back(buffer);
    if (role == SHIM_PORT_LATENCY) reported = buffer;
  }
  require(int(std::max(inputs_.size(), outputs_.size())) == fixed.channels &&
              size_t(std::count(roles_.begin(), roles_.end(), SHIM_PORT_CONTROL)) == values.size(),
          "the ports do not match the channels and controls");
  start();
  if (!reported) return;

  // A plugin tells its latency only by running, and that run must leave no trace.
  instance_->run(fixed.max_frames);
  const float latency = *reported;
  stop();
  require(latency >= 0 && latency <= float(SHIM_MAX_LATENCY),
          "the plugin reports a latency that is negative, endless or not a number");
  latency_ = int(std::lround(latency));
  start();
}

void LoadedPlugin::stop() noexcept {
  const std::lock_guard lock(life_cycle);
  instance_.reset();
}

void LoadedPlugin::start() {
  stop();
  const std::lock_guard lock(life_cycle);
  std::unique_ptr<Instance> instance = plugin_->instantiate(format);
  float* next_value = values.data();
  for (int port = 0; port < int(roles_.size()); ++port) {
    const shim_port_role role = roles_[port];
    if (role == SHIM_PORT_EVENTS_IN || role == SHIM_PORT_EVENTS_OUT) {
      instance->connect_events(port, role == SHIM_PORT_EVENTS_OUT);
    } else if (role == SHIM_PORT_CONTROL) {
      instance->connect(port, next_value++);
    } else {
      instance->connect(port, role == SHIM_PORT_UNCONNECTED ? nullptr : buffers_[port].data());
    }
  }
  instance->activate();
  instance_ = std::move(instance);
  has_run_ = false;
}

shim_status LoadedPlugin::run(float* const* audio, int at, int frames) noexcept {
  if (!instance_) return SHIM_FAILED;
  for (size_t c = 0; c < inputs_.size(); ++c) std::copy_n(audio[c] + at, frames, inputs_[c]);
  instance_->run(frames);
  for (size_t c = 0; c < outputs_.size(); ++c) std::copy_n(outputs_[c], frames, audio[c] + at);
  has_run_ = true;
  return SHIM_OK;
}

void LoadedPlugin::clear() noexcept {
  try {
    if (has_run_) start();
  } catch (const std::exception&) {
    // There is no instance now, which run() reports.
  }
}

}  // namespace anr
