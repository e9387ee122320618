// Live audio. See native/live/ for each object's contract.
//
// An object borrows the handles it is made from: destroy it before them.
#pragma once
#include "bindings/processor.h"
#include "live/types.h"

typedef struct shim_monitor shim_monitor;
typedef struct shim_live shim_live;

// Slots that conceal the hops which `inner` does not deliver: by silence, or else by the input.
SHIM_API shim_slots* shim_guard_create(const shim_slots_view* view, shim_slots* inner,
                                       int32_t silence);
// These three take slots from shim_guard_create, on any thread. At first there is no budget.
SHIM_API void shim_guard_set_budget(shim_slots* guard, int64_t nanoseconds);
SHIM_API void shim_guard_read(const shim_slots* guard, shim_guard_state* state);
SHIM_API void shim_guard_replace(shim_slots* guard, shim_slots* inner);

typedef struct {
  int64_t frames, late_frames, unrecorded_frames, output_blocks, xruns;
  int32_t processor_failed;
  double dropped_seconds, device_delay_seconds, drift;
  double load;             // The time that processing takes, over the duration of the audio.
  double longest_seconds;  // The longest time for which processing has held up a callback.
  double input_power, aligned_input_power, output_power;
} shim_monitor_state;

// With no room for a recording, none is made.
SHIM_API shim_monitor* shim_monitor_create(int64_t recording_samples);
SHIM_API void shim_monitor_read(const shim_monitor* monitor, shim_monitor_state* state);
SHIM_API void shim_monitor_set_bypass(shim_monitor* monitor, int32_t bypass);
SHIM_API void shim_monitor_set_muted(shim_monitor* monitor, int32_t muted);
// Takes up to `most` interleaved samples, and gives their number. For one thread at a time.
SHIM_API int64_t shim_monitor_take_recording(shim_monitor* monitor, float* samples, int64_t most);
SHIM_API void shim_monitor_destroy(shim_monitor* monitor);

SHIM_API shim_live* shim_live_create(shim_processor* processor, shim_monitor* monitor,
                                     const shim_live_setup* setup);
SHIM_API int32_t shim_live_latency(const shim_live* callbacks);
// A PaStreamCallback for float samples and the setup's block sizes: of a duplex stream, or of both
// an input and an output stream.
SHIM_API int shim_live_callback(const float* input, float* output, unsigned long frames,
                                const shim_device_times* times, unsigned long flags,
                                shim_live* callbacks);
SHIM_API void shim_live_attach(shim_live* callbacks);
SHIM_API void shim_live_detach(shim_live* callbacks);
SHIM_API void shim_live_destroy(shim_live* callbacks);
