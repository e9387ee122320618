#include "dsp/features.hpp"

#include <algorithm>
#include <cmath>

namespace anr {
namespace {

// Without this floor, 78 s of digital silence turn the spectral feature into 0/0.
constexpr float kMinMagnitude = 1e-20f;
constexpr float kMinPower = 1e-10f;

float follow(float mean, float value) {
  return float(kNormDecay) * mean + float(1 - kNormDecay) * value;
}

}  // namespace

Features::Features() noexcept {
  for (int band = 0; band < kBands; ++band) mean_level_[band] = -60 - 30.0f * band / (kBands - 1);
  for (int bin = 0; bin < kFilterBins; ++bin) {
    mean_magnitude_[bin] = 0.001f - 0.0009f * bin / (kFilterBins - 1);
  }
}

void Features::advance(const Stft& stft, const float* hop, Spectrum& spectrum, float* feat_erb,
                       float* feat_spec) noexcept {
  stft.analyse(previous_hop_, hop, spectrum);
  std::copy_n(hop, kHop, previous_hop_);

  float power[Spectrum::kPadded];
  for (int bin = 0; bin < Spectrum::kPadded; ++bin) {
    power[bin] = spectrum.re[bin] * spectrum.re[bin] + spectrum.im[bin] * spectrum.im[bin];
  }
  float band_power[kBands];
  const float* next = power;
#pragma GCC unroll 32
  for (int band = 0; band < kBands; ++band) {
    float sum = 0;
    for (int i = 0; i < kBandWidths[band]; ++i) sum += *next++;
    band_power[band] = sum;
  }
  for (int band = 0; band < kBands; ++band) {
    constexpr float kDecibelsPerDoubling = 3.01029996f;
    const float level =
        kDecibelsPerDoubling * std::log2(kMinPower + band_power[band] / kBandWidths[band]);
    mean_level_[band] = follow(mean_level_[band], level);
    feat_erb[band] = (level - mean_level_[band]) / 40;
  }

  float scale[kFilterBins];
  for (int bin = 0; bin < kFilterBins; ++bin) {
    const float mean = follow(mean_magnitude_[bin], std::sqrt(power[bin]));
    mean_magnitude_[bin] = mean > kMinMagnitude ? mean : kMinMagnitude;
  }
  for (int bin = 0; bin < kFilterBins; ++bin) scale[bin] = 1 / std::sqrt(mean_magnitude_[bin]);
  for (int bin = 0; bin < kFilterBins; ++bin) {
    feat_spec[2 * bin] = spectrum.re[bin] * scale[bin];
    feat_spec[2 * bin + 1] = spectrum.im[bin] * scale[bin];
  }
}

}  // namespace anr
