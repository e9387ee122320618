#include "bindings/live.h"

#include "core/guard.hpp"
#include "live/callbacks.hpp"
#include "live/guarded_slots.hpp"

shim_slots* shim_guard_create(const shim_slots_view* view, shim_slots* inner, int32_t silence) {
  return anr::guard([&] { return new anr::live::GuardedSlots(*view, *inner, silence); });
}

void shim_guard_set_budget(shim_slots* guard, int64_t nanoseconds) {
  static_cast<anr::live::GuardedSlots*>(guard)->set_budget(nanoseconds);
}

void shim_guard_read(const shim_slots* guard, shim_guard_state* state) {
  *state = static_cast<const anr::live::GuardedSlots*>(guard)->state();
}

void shim_guard_replace(shim_slots* guard, shim_slots* inner) {
  static_cast<anr::live::GuardedSlots*>(guard)->replace(*inner);
}

shim_monitor* shim_monitor_create(int64_t recording_samples) {
  return anr::guard([&] { return new anr::live::Monitor(recording_samples); });
}

void shim_monitor_read(const shim_monitor* monitor, shim_monitor_state* state) {
  state->frames = int64_t(monitor->frames);
  state->late_frames = int64_t(monitor->late_frames);
  state->unrecorded_frames = int64_t(monitor->unrecorded_frames);
  state->output_blocks = int64_t(monitor->output_blocks);
  state->xruns = monitor->xruns;
  state->processor_failed = monitor->processor_failed;
  state->dropped_seconds = monitor->stale_seconds + monitor->skipped_seconds;
  state->device_delay_seconds = monitor->device_delay_seconds;
  state->drift = monitor->drift;
  state->load = monitor->load;
  state->longest_seconds = monitor->longest_seconds;
  state->input_power = monitor->input;
  state->aligned_input_power = monitor->aligned_input;
  state->output_power = monitor->output;
}

void shim_monitor_set_bypass(shim_monitor* monitor, int32_t bypass) { monitor->bypass = bypass; }
void shim_monitor_set_muted(shim_monitor* monitor, int32_t muted) { monitor->muted = muted; }

int64_t shim_monitor_take_recording(shim_monitor* monitor, float* samples, int64_t most) {
  const int64_t count = std::min(most, monitor->recording.size());
  if (count > 0) monitor->recording.read(samples, count);
  return count;
}

void shim_monitor_destroy(shim_monitor* monitor) { delete monitor; }

shim_live* shim_live_create(shim_processor* processor, shim_monitor* monitor,
                            const shim_live_setup* setup) {
  return anr::guard([&] { return new anr::live::Callbacks(*processor, *monitor, *setup); });
}

int32_t shim_live_latency(const shim_live* callbacks) { return callbacks->latency(); }

int shim_live_callback(const float* input, float* output, unsigned long,
                       const shim_device_times* times, unsigned long flags, shim_live* callbacks) {
  constexpr unsigned long kUnderflowsAndOverflows = 15;
  constexpr int kContinue = 0;
  callbacks->callback(input, output, *times, flags & kUnderflowsAndOverflows);
  return kContinue;
}

void shim_live_attach(shim_live* callbacks) { callbacks->attach(); }
void shim_live_detach(shim_live* callbacks) { callbacks->detach(); }
void shim_live_destroy(shim_live* callbacks) { delete callbacks; }
