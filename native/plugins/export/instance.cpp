#include "plugins/export/instance.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstdio>

#include "bindings/guard.hpp"
#include "core/samples.hpp"
#include "plugins/export/installed_model.hpp"

namespace anr::plugin {
namespace {

anr_stream* open_stream(int channels, double sample_rate) {
  const int whole_rate = int(std::lround(std::fmin(std::fmax(sample_rate, 0), INT_MAX)));
  // Neither standard promises a block size.
  anr_stream* stream = anr_stream_open(installed_model().get(), whole_rate, channels, 0, 0);
  if (!stream) throw Error(anr_last_error());
  return stream;
}

}  // namespace

Instance* Instance::create(int channels, double sample_rate) noexcept {
  Instance* instance = guard([&] { return new Instance(channels, sample_rate); });
  if (!instance) std::fprintf(stderr, "anr: error: %s\n", last_error());
  return instance;
}

Instance::Instance(int channels, double sample_rate)
    : channels_(channels), stream_(open_stream(channels, sample_rate), anr_stream_close) {}

void Instance::connect(size_t port, void* data) noexcept {
  if (port < 2 * channels_ + kControls) ports_[port] = static_cast<float*>(data);
}

// The standards make ranges mere hints, so a host may pass anything.
float Instance::setting(Control which, float highest, float fallback) const noexcept {
  const float* value = control(which);
  return value && !std::isnan(*value) ? std::clamp(*value, 0.0f, highest) : fallback;
}

void Instance::run(size_t frames) noexcept {
  const float limit = setting(kAttenLimit, kNoLimit, kNoLimit);
  anr_stream_set_atten_limit_db(stream_.get(), limit == kNoLimit ? INFINITY : limit);
  anr_stream_set_post_filter(stream_.get(), setting(kPostFilter, kMaxPostFilter, 0));
  if (float* latency = control(kLatency)) *latency = float(anr_stream_latency(stream_.get()));
  for (size_t start = 0; start < frames; start += kPiece) {
    run_piece(start, std::min(kPiece, frames - start));
  }
}

// All inputs are read before any output is written. A host's audio cannot be refused, so a bad
// sample becomes silence.
void Instance::run_piece(size_t start, size_t frames) noexcept {
  for (size_t c = 0; c < channels_; ++c) {
    const float* input = ports_[c];
    for (size_t i = 0; i < frames; ++i) {
      interleaved_[i * channels_ + c] = input ? made_safe(input[start + i]) : 0;
    }
  }
  anr_stream_process(stream_.get(), interleaved_.data(), interleaved_.data(), frames);
  for (size_t c = 0; c < channels_; ++c) {
    float* output = ports_[channels_ + c];
    for (size_t i = 0; output && i < frames; ++i) {
      output[start + i] = made_safe(interleaved_[i * channels_ + c]);
    }
  }
}

}  // namespace anr::plugin
