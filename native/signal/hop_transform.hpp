// The short-time transform of dsp/stft.hpp for a hop of any length: a Vorbis window over two hops,
// and `hop + 1` bins. Analysis followed by synthesis gives the input back, one hop late.
//
// The plan's hop goes to the tuned transform, and any other to that of dsp/any_fft.hpp.
#pragma once
#include <memory>
#include <vector>

#include "dsp/any_fft.hpp"
#include "dsp/stft.hpp"

namespace anr {

class HopTransform {
 public:
  // Takes a lock.
  explicit HopTransform(int hop);

  void analyse(const float* previous_hop, const float* hop, float* re, float* im) noexcept;
  // Adds the first half of the inverse to `tail` to make a hop of `output`, and keeps the second
  // half in `tail`.
  void synthesise(const float* re, const float* im, float* tail, float* output) noexcept;

 private:
  const int hop_;
  std::shared_ptr<const Stft> tuned_;  // If this is set, the other two are empty.
  std::vector<float> window_;
  AnyFft fft_;
};

}  // namespace anr
