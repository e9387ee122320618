// Under a gain, the features are what they would be if all of the stream so far had been scaled.
// The running means stay in the input's units, so a change of gain is not heard as a change of
// level. Only the share that they still hold of their first values is not to be scaled.
#include "dsp/features.hpp"

#include <algorithm>
#include <cmath>

namespace anr {
namespace {

// Without this floor, 78 s of digital silence turn the spectral feature into 0/0.
constexpr float kMinMagnitude = 1e-20f;

float follow(float mean, float value) {
  return float(kNormDecay) * mean + float(1 - kNormDecay) * value;
}

float decibels(float power) { return 3.01029996f * std::log2(power); }
float first_level(int band) { return -60 - 30.0f * band / (kBands - 1); }
float first_magnitude(int bin) { return 0.001f - 0.0009f * bin / (kFilterBins - 1); }

float power_of(const Spectrum& spectrum, int bin) {
  return spectrum.re[bin] * spectrum.re[bin] + spectrum.im[bin] * spectrum.im[bin];
}

void measure_bands(const Spectrum& spectrum, float* band_power) {
  float power[Spectrum::kPadded];
  for (int bin = 0; bin < Spectrum::kPadded; ++bin) power[bin] = power_of(spectrum, bin);
  const float* next = power;
#pragma GCC unroll 32
  for (int band = 0; band < kBands; ++band) {
    float sum = 0;
    for (int i = 0; i < kBandWidths[band]; ++i) sum += *next++;
    band_power[band] = sum;
  }
  for (int band = 0; band < kBands; ++band) band_power[band] /= kBandWidths[band];
}

}  // namespace

Features::Features() noexcept {
  for (int band = 0; band < kBands; ++band) mean_level_[band] = first_level(band);
  for (int bin = 0; bin < kFilterBins; ++bin) mean_magnitude_[bin] = first_magnitude(bin);
}

Remedy Features::advance(const Stft& stft, const float* hop, bool safeguards, Spectrum& spectrum,
                         float* feat_erb, float* feat_spec) noexcept {
  stft.analyse(previous_hop_, hop, spectrum);
  std::copy_n(hop, kHop, previous_hop_);
  float band_power[kBands];
  measure_bands(spectrum, band_power);

  // They watch even when they are off, so that they can be turned on at any hop.
  Remedy remedy = safeguards_.watch(hop, spectrum, band_power);
  if (!safeguards) remedy = {};
  Spectrum centred;
  if (remedy.offset != 0) {
    remove_offset(remedy.offset, centred = spectrum);
    measure_bands(centred, band_power);
  }
  level_features(band_power, remedy, feat_erb);
  bin_features(remedy.offset != 0 ? centred : spectrum, remedy.gain, feat_spec);
  // The GPU keeps no features of the first hops, which may only fill the look-ahead.
  if (hops_ >= kFilterTaps) safeguards_.watch_for_pause(feat_erb, remedy.empty);
  if (remedy.empty) fill_empty_bands(remedy.empty, uint32_t(hops_), feat_erb, feat_spec);
  ++hops_;
  return remedy;
}

void Features::level_features(const float* band_power, const Remedy& remedy,
                              float* feat_erb) noexcept {
  float levels[kBands], shift = 0;
  for (int band = 0; band < kBands; ++band) {
    levels[band] = decibels(remedy.floor + band_power[band]);
    mean_level_[band] = follow(mean_level_[band], levels[band]);
  }
  if (remedy.gain < 1) {
    // Silence may have pulled a mean below what the raised floor allows.
    const float share = first_share(), floor = (1 - share) * decibels(remedy.floor);
    for (int band = 0; band < kBands; ++band) {
      mean_level_[band] = std::max(mean_level_[band], share * first_level(band) + floor);
    }
    shift = share * 2 * decibels(remedy.gain);
  }
  for (int band = 0; band < kBands; ++band) {
    feat_erb[band] = (levels[band] - mean_level_[band] + shift) / 40;
  }
}

void Features::bin_features(const Spectrum& spectrum, float gain, float* feat_spec) noexcept {
  for (int bin = 0; bin < kFilterBins; ++bin) {
    const float mean = follow(mean_magnitude_[bin], std::sqrt(power_of(spectrum, bin)));
    mean_magnitude_[bin] = mean > kMinMagnitude ? mean : kMinMagnitude;
  }
  const float unscaled = gain < 1 ? (1 - gain) * first_share() : 0;
  float scale[kFilterBins];
  for (int bin = 0; bin < kFilterBins; ++bin) {
    scale[bin] = gain / std::sqrt(gain * mean_magnitude_[bin] + unscaled * first_magnitude(bin));
  }
  for (int bin = 0; bin < kFilterBins; ++bin) {
    feat_spec[2 * bin] = spectrum.re[bin] * scale[bin];
    feat_spec[2 * bin + 1] = spectrum.im[bin] * scale[bin];
  }
}

float Features::first_share() const noexcept {
  return float(std::pow(kNormDecay, double(hops_ + 1)));
}

}  // namespace anr
