#include "plugins/export/instance.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstdio>

#include "api/stream.hpp"
#include "core/guard.hpp"
#include "core/samples.hpp"
#include "plugins/export/installed_model.hpp"

namespace anr::plugin {
namespace {

// The stream can ride the level, and the control for that decides whether it does.
anr_stream* open_stream(int channels, double sample_rate, unsigned flags) {
  const int whole_rate = int(std::lround(std::fmin(std::fmax(sample_rate, 0), INT_MAX)));
  // Neither standard promises a block size.
  anr_stream* stream = anr_stream_open(installed_model().get(), whole_rate, channels, 0,
                                       flags | ANR_KEEP_QUIET_SPEECH);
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
    : channels_(channels),
      separate_(open_stream(channels, sample_rate, 0), anr_stream_close),
      linked_(channels > 1 ? open_stream(channels, sample_rate, ANR_LINK_CHANNELS) : nullptr,
              anr_stream_close),
      stream_(separate_.get()) {}

void Instance::connect(size_t port, void* data) noexcept {
  if (port < 2 * channels_ + kControls) ports_[port] = static_cast<float*>(data);
}

// The standards make ranges mere hints, so a host may pass anything.
float Instance::setting(Control which, float highest, float fallback) const noexcept {
  const float* value = control(which);
  return value && !std::isnan(*value) ? std::clamp(*value, 0.0f, highest) : fallback;
}

// Both standards take any value above 0 as on.
bool Instance::is_on(Control which, bool fallback) const noexcept {
  return setting(which, 1, fallback) > 0;
}

void Instance::apply_controls() noexcept {
  anr_stream* wanted = linked_ && is_on(kLinkChannels, false) ? linked_.get() : separate_.get();
  if (wanted != stream_) anr_stream_reset(stream_ = wanted);
  Path& path = stream_->denoiser.path();
  path.set_keep_quiet_speech(is_on(kKeepQuietSpeech, false));
  path.set_safeguards(is_on(kSafeguards, true));
  const float limit = setting(kAttenLimit, kNoLimit, kNoLimit);
  anr_stream_set_atten_limit_db(stream_, limit == kNoLimit ? INFINITY : limit);
  anr_stream_set_post_filter(stream_, setting(kPostFilter, kMaxPostFilter, 0));
  if (float* latency = control(kLatency)) *latency = float(anr_stream_latency(stream_));
}

void Instance::run(size_t frames) noexcept {
  apply_controls();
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
  anr_stream_process(stream_, interleaved_.data(), interleaved_.data(), frames);
  for (size_t c = 0; c < channels_; ++c) {
    float* output = ports_[channels_ + c];
    for (size_t i = 0; output && i < frames; ++i) {
      output[start + i] = made_safe(interleaved_[i * channels_ + c]);
    }
  }
}

}  // namespace anr::plugin
