// Mixes the delayed input into what a processor made of it: the attenuation limit, and bypass.
#pragma once
#include "core/processor.hpp"
#include "signal/ramp.hpp"

namespace anr {

// Exactly `dry` when `share` is 1, and exactly `wet` when it is 0.
inline float mix(float wet, float dry, float share) noexcept {
  return (1 - share) * wet + share * dry;
}

class DryMix {
 public:
  DryMix(const Format& format, int latency);

  // Any thread. The input's share of the output, from 0 to 1.
  void set_share(float share) noexcept { share_.set(share); }
  void reset() noexcept;

  // Call both for every block, with its input and then with its output.
  void remember(const float* const* input, int frames) noexcept;
  void mix_into(float* const* output, int frames) noexcept;

 private:
  const int channels_, latency_, size_;
  Planar history_;  // A ring for each channel.
  int oldest_ = 0;
  Ramp share_;
};

}  // namespace anr
