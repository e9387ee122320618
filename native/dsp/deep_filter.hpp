// Applies the network's mask and filter taps to the noisy spectra.
#pragma once
#include "dsp/stft.hpp"

namespace anr {

// The state of one stream.
class DeepFilter {
 public:
  // Takes in the newest noisy spectrum.
  void push(const Spectrum& spectrum) noexcept;
  // The spectrum that came `age` hops before the newest. The age is below kFilterTaps.
  const Spectrum& noisy(int age) const noexcept {
    return ring_[(newest_ + kFilterTaps - age) % kFilterTaps];
  }

  // Cleans noisy(lookahead) with `mask[band]` and `coefs[bin][tap][real, imaginary]`.
  void apply(const float* mask, const float* coefs, int lookahead, Spectrum& clean) const noexcept;

  // Takes a DC offset out of all the spectra, and silences those that hold its onset.
  void remove_offset(float offset) noexcept;

 private:
  Spectrum ring_[kFilterTaps] = {};
  int newest_ = 0;
  int pushed_ = 0;  // Counted only until the onset has left the ring.
};

// Lowers further the bins that were lowered most.
void apply_post_filter(const Spectrum& noisy, float strength, Spectrum& clean) noexcept;

// Mixes a share of the noisy spectrum back in.
void apply_limit(const Spectrum& noisy, float dry, Spectrum& clean) noexcept;

}  // namespace anr
