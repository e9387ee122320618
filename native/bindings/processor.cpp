#include "bindings/processor.h"

#include "core/guard.hpp"
#include "core/samples.hpp"
#include "signal/interleaved.hpp"

int32_t shim_processor_latency(const shim_processor* processor) { return processor->latency(); }

void shim_processor_set_parameter(shim_processor* processor, int32_t id, float value) {
  processor->set_parameter(id, value);
}

void shim_processor_reset(shim_processor* processor) { processor->reset(); }
const char* shim_processor_failure(const shim_processor* processor) { return processor->failure(); }
void shim_processor_destroy(shim_processor* processor) { delete processor; }

shim_stream* shim_stream_create(shim_processor* processor) {
  return anr::guard([&] { return new anr::Interleaved(*processor); });
}

shim_status shim_stream_process(shim_stream* stream, const float* input, float* output,
                                int64_t frames) {
  if (anr::find_bad_sample(input, frames * stream->channels()) >= 0) return SHIM_BAD_SAMPLE;
  return stream->process(input, output, frames);
}

void shim_stream_destroy(shim_stream* stream) { delete stream; }
