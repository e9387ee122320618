// The stream functions of anr.h. Their limits are those of anr/processing/options.py.
#include "api/stream.hpp"

#include <cmath>

#include "api/model.hpp"
#include "core/guard.hpp"
#include "core/samples.hpp"

using namespace anr;

namespace {

constexpr int kFramesAtOnce = 4096;
// Hops of a long block share their pass over the weights. More than this many gain next to nothing.
constexpr int kDepth = 8;

void require_within(const char* name, int value, int lowest, int highest) {
  if (value >= lowest && value <= highest) return;
  throw Error(std::string(name) + " must be from " + std::to_string(lowest) + " to " +
              std::to_string(highest) + ", not " + std::to_string(value));
}

}  // namespace

anr_stream* anr_stream_open(const anr_model* model, int sample_rate, int channels, int block_size,
                            unsigned flags) {
  if (!model) {
    if (!*last_error()) set_last_error("the model is NULL");
    return nullptr;
  }
  return guard([&] {
    require_within("the sample rate", sample_rate, 1000, 768000);
    require_within("the number of channels", channels, 1, 256);
    require_within("the block size", block_size, 0, 1 << 20);
    require(!(flags & ~unsigned(ANR_LINK_CHANNELS | ANR_KEEP_QUIET_SPEECH | ANR_NO_SAFEGUARDS)),
            "a flag is unknown to this library; update anr");
    const int block = std::max(block_size, 1);
    const Format format{sample_rate, channels, block, std::max(kFramesAtOnce / block, 1) * block};
    const PathOptions options{int(flags & ANR_LINK_CHANNELS), int(flags & ANR_KEEP_QUIET_SPEECH),
                              !(flags & ANR_NO_SAFEGUARDS)};
    return new anr_stream(model->shared, format, options, kDepth);
  });
}

void anr_stream_close(anr_stream* stream) { delete stream; }

int anr_stream_latency(const anr_stream* stream) { return stream ? stream->denoiser.latency() : 0; }

anr_status anr_stream_process(anr_stream* stream, const float* input, float* output,
                              size_t frames) {
  if (!stream || (frames && !(input && output))) return ANR_BAD_ARGUMENT;
  const Format& format = stream->denoiser.format;
  // A negative count, such as a failed read gives, arrives as more than any buffer could hold.
  const size_t most = PTRDIFF_MAX / sizeof(float) / format.channels;
  if (frames > most || frames % format.block) return ANR_BAD_ARGUMENT;
  if (find_bad_sample(input, frames * format.channels) >= 0) return ANR_BAD_SAMPLE;
  stream->interleaved.process(input, output, frames);  // The cpu back end cannot fail.
  return ANR_OK;
}

void anr_stream_reset(anr_stream* stream) {
  if (stream) stream->denoiser.reset();
}

anr_status anr_stream_set_atten_limit_db(anr_stream* stream, double decibels) {
  if (!stream || !(decibels >= 0)) return ANR_BAD_ARGUMENT;
  stream->denoiser.set_parameter(SHIM_DENOISER_DRY, float(std::pow(10, -decibels / 20)));
  return ANR_OK;
}

anr_status anr_stream_set_post_filter(anr_stream* stream, double strength) {
  if (!stream || !(strength >= 0 && strength <= 1)) return ANR_BAD_ARGUMENT;
  stream->denoiser.set_parameter(SHIM_DENOISER_POST_FILTER, float(strength));
  return ANR_OK;
}
