// Processors, and the ways Python runs audio through them. See core/processor.hpp for the contract.
//
// An object borrows the handles it is made from: destroy it before them.
#pragma once
#include "bindings/slots.h"

typedef struct shim_processor shim_processor;
typedef struct shim_stream shim_stream;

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
