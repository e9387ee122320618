// Turns a hop of samples into its spectrum and the normalised features that the network reads.
#pragma once
#include "dsp/safeguards.hpp"
#include "dsp/stft.hpp"

namespace anr {

// The state of one stream.
class alignas(64) Features {
 public:
  Features() noexcept;

  // Gives the hop's `spectrum`, `feat_erb[band]` and `feat_spec[bin][real, imaginary]`. With
  // `safeguards`, the features have had their part of the remedy that is returned.
  Remedy advance(const Stft& stft, const float* hop, bool safeguards, Spectrum& spectrum,
                 float* feat_erb, float* feat_spec) noexcept;

 private:
  void level_features(const float* band_power, const Remedy& remedy, float* feat_erb) noexcept;
  void bin_features(const Spectrum& spectrum, float gain, float* feat_spec) noexcept;
  // How much the running means still hold of their first values.
  float first_share() const noexcept;

  float previous_hop_[kHop] = {};
  float mean_level_[kBands];
  float mean_magnitude_[kFilterBins];
  uint64_t hops_ = 0;
  Safeguards safeguards_;
};

}  // namespace anr
