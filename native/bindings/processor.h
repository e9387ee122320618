// Processors, and the ways Python runs audio through them. See core/processor.hpp for the contract.
//
// An object borrows the handles it is made from: destroy it before them.
#pragma once
#include "bindings/slots.h"

typedef struct shim_processor shim_processor;
typedef struct shim_stream shim_stream;

typedef struct {
  int32_t sample_rate;
  int32_t channels;
  int32_t block;       // Every call brings a multiple of this many frames.
  int32_t max_frames;  // No call brings more. A multiple of `block`.
} shim_format;

typedef enum {
  SHIM_DENOISER_DRY = 0,         // Share of the input in the output: 10^(-limit/20), or 0.
  SHIM_DENOISER_POST_FILTER = 1  // Strength of the post-filter, or 0.
} shim_denoiser_parameter;

// The stream options that are fixed when a denoiser is made. Not 0 is on.
typedef struct {
  int32_t link_channels;
  int32_t keep_quiet_speech;
} shim_denoiser_features;

// A denoiser in any format, over slots that have one slot for each channel.
SHIM_API shim_processor* shim_denoiser_create(shim_slots* slots, const shim_format* format,
                                              const shim_denoiser_features* features);

SHIM_API int32_t shim_processor_latency(const shim_processor* processor);
SHIM_API void shim_processor_set_parameter(shim_processor* processor, int32_t id, float value);
SHIM_API void shim_processor_reset(shim_processor* processor);
SHIM_API const char* shim_processor_failure(const shim_processor* processor);
SHIM_API void shim_processor_destroy(shim_processor* processor);

// Runs interleaved audio of any length, a multiple of the block, through a processor.
SHIM_API shim_stream* shim_stream_create(shim_processor* processor);
// Gives SHIM_BAD_SAMPLE before it has changed anything.
SHIM_API shim_status shim_stream_process(shim_stream* stream, const float* input, float* output,
                                         int64_t frames);
SHIM_API void shim_stream_destroy(shim_stream* stream);
