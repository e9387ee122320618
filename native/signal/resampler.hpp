// A mono queue that is written at one rate and read at another. With equal rates it only queues.
//
// Each output depends on its position alone, so how the audio is cut never changes a bit.
#pragma once
#include <cstdint>
#include <memory>
#include <vector>

#include "core/workers.hpp"
#include "signal/sinc_filter.hpp"

namespace anr {

// Two rates in lowest terms.
struct Ratio {
  Ratio(int from, int to);

  int from_rate, to_rate;
  int up, down;                              // to_rate / from_rate = up / down
  std::shared_ptr<const SincFilter> filter;  // Null for equal rates.
  int reach;                                 // Input samples needed beyond an output's position.
};

class Resampler {
 public:
  // Output m is the input at position (start + m * down) / up; the input is zero before position 0.
  // At most `backlog` input samples are ever waiting beyond those that the next output needs.
  Resampler(const Ratio& ratio, int64_t start, int backlog);

  void reset() noexcept;
  void write(const float* input, int count) noexcept;
  // Outputs that can be read now.
  int64_t available() const noexcept;
  // Further inputs that must be written before `count` outputs can be read.
  int64_t missing(int64_t count) const noexcept;
  // `helpers`, if there are any, share the work.
  void read(float* output, int count, Workers* helpers = nullptr) noexcept;

 private:
  int64_t oldest_needed() const noexcept;
  void compute(int64_t position, float* output, int count) const noexcept;

  Ratio ratio_;
  int64_t start_;
  int64_t position_ = 0;  // Of the next output, in 1/up input samples.
  int64_t first_ = 0;     // The input sample that buffer_[0] holds.
  int64_t written_ = 0;
  std::vector<float> buffer_;
};

// The way from an outer rate to an inner one and back. The way in only ever looks back, so what the
// inner side hears does not depend on the latency chosen for the way out.
class RoundTrip {
 public:
  // The inner side delays its audio by `inner_latency` inner samples.
  RoundTrip(int outer_rate, int inner_rate, int inner_latency);

  // The least latency, in outer frames, at which the way out never runs dry, when the inner side
  // works in whole `inner_block`s and the outer side brings multiples of `outer_block`.
  int latency(int outer_block, int inner_block) const;
  // The most inner samples that `outer_frames` can give.
  int inner_frames(int outer_frames) const;
  // The most outer frames that `inner_frames` can need.
  int outer_frames(int inner_frames) const;

  Resampler way_in(int backlog) const;
  // Its output trails the input of way_in() by exactly `latency` outer frames.
  Resampler way_out(int latency, int backlog) const;

 private:
  Ratio in_, out_;
  int inner_latency_;
};

}  // namespace anr
