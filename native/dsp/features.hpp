// Turns a hop of samples into its spectrum and the normalised features that the network reads.
#pragma once
#include "dsp/stft.hpp"

namespace anr {

// The state of one stream.
class alignas(64) Features {
 public:
  Features() noexcept;

  // Gives the hop's `spectrum`, `feat_erb[band]` and `feat_spec[bin][real, imaginary]`.
  void advance(const Stft& stft, const float* hop, Spectrum& spectrum, float* feat_erb,
               float* feat_spec) noexcept;

 private:
  float previous_hop_[kHop] = {};
  float mean_level_[kBands];
  float mean_magnitude_[kFilterBins];
};

}  // namespace anr
