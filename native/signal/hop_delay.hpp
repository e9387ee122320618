// Holds hops of one signal back by a processor's latency, to meet that processor's output.
#pragma once
#include <algorithm>
#include <vector>

#include "core/constants.hpp"
#include "core/processor.hpp"

namespace anr {

class HopDelay {
 public:
  // The latency is whole hops. Until it has passed, every sample that comes out is `initial`.
  HopDelay(const Processor& beside, float initial)
      : latency_(beside.latency()),
        initial_(initial),
        ring_(size_t(latency_) + beside.format.max_frames, initial) {}

  void reset() noexcept {
    std::fill_n(ring_.begin(), latency_, initial_);
    written_ = latency_;
    read_ = 0;
  }

  // The room for the next hop. Pop as many hops as were pushed before the processor's next call.
  float* push() noexcept { return advance(written_); }
  const float* pop() noexcept { return advance(read_); }

 private:
  float* advance(size_t& position) noexcept {
    float* hop = &ring_[position];
    position = (position + kHop) % ring_.size();
    return hop;
  }

  int latency_;
  float initial_;
  std::vector<float> ring_;
  size_t written_ = latency_, read_ = 0;
};

}  // namespace anr
