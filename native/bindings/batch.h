// Denoises whole clips that are in memory. See signal/batch.hpp.
#pragma once
#include "bindings/slots.h"

typedef struct shim_batch shim_batch;

// One channel of one clip. Frame i is at input[i * stride] and output[i * stride].
typedef struct {
  const float* input;
  float* output;
  int64_t frames;
  int32_t stride;
} shim_lane;

// Borrows the slots and the lanes' samples.
SHIM_API shim_batch* shim_batch_create(shim_slots* slots, const shim_lane* lanes, int64_t count,
                                       int32_t sample_rate, float dry, float post_filter,
                                       int32_t threads);
// Does one round of work. Gives SHIM_PENDING while there is more.
SHIM_API shim_status shim_batch_step(shim_batch* batch);
// Waits for what is under way, so that the slots can be used again.
SHIM_API void shim_batch_destroy(shim_batch* batch);
