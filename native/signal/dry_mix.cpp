#include "signal/dry_mix.hpp"

#include <algorithm>

namespace anr {

DryMix::DryMix(const Format& format, int latency)
    : channels_(format.channels),
      latency_(latency),
      size_(latency + format.max_frames),
      history_(channels_, size_),
      share_(0, format.sample_rate) {}

void DryMix::reset() noexcept {
  for (int c = 0; c < channels_; ++c) std::fill_n(history_[c], latency_, 0.0f);
  oldest_ = 0;
  share_.reset();
}

void DryMix::remember(const float* const* input, int frames) noexcept {
  const int at = (oldest_ + latency_) % size_, before_wrap = std::min(frames, size_ - at);
  for (int c = 0; c < channels_; ++c) {
    std::copy_n(input[c], before_wrap, history_[c] + at);
    std::copy_n(input[c] + before_wrap, frames - before_wrap, history_[c]);
  }
}

void DryMix::mix_into(float* const* output, int frames) noexcept {
  share_.begin_block();
  if (!share_.steady() || share_.value() != 0) {
    for (int i = 0, at = oldest_; i < frames; ++i, at = at + 1 == size_ ? 0 : at + 1) {
      const float share = share_.next();
      for (int c = 0; c < channels_; ++c) output[c][i] = mix(output[c][i], history_[c][at], share);
    }
  }
  oldest_ = (oldest_ + frames) % size_;
}

}  // namespace anr
