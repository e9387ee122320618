#include "dsp/deep_filter.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "dsp/four.hpp"
#include "dsp/safeguards.hpp"

namespace anr {
namespace {

using namespace four;

// Loads four complex numbers that lie `step` floats apart, each stored as real and imaginary part.
Complex gather(const float* from, int step) {
  using Pairs = double __attribute__((vector_size(16)));
  double pairs[4];
  for (int i = 0; i < 4; ++i) std::memcpy(pairs + i, from + i * step, sizeof *pairs);
  const Four low = Four(Pairs{pairs[0], pairs[1]}), high = Four(Pairs{pairs[2], pairs[3]});
  return {Four{low[0], low[2], high[0], high[2]}, Four{low[1], low[3], high[1], high[3]}};
}

// sin(π x / 2) for x from 0 to 1. It is a series, because a loop over std::sin does not vectorise.
float quarter_sine(float x) {
  const float angle = float(kPi / 2) * x, square = angle * angle;
  float series = 1;
  for (int n = 10; n >= 2; n -= 2) series = 1 - series * square * (1.0f / (n * (n + 1)));
  return angle * series;
}

float magnitude(const Spectrum& spectrum, int bin) {
  return std::sqrt(spectrum.re[bin] * spectrum.re[bin] + spectrum.im[bin] * spectrum.im[bin]);
}

}  // namespace

void DeepFilter::push(const Spectrum& spectrum) noexcept {
  newest_ = (newest_ + 1) % kFilterTaps;
  ring_[newest_] = spectrum;
  pushed_ = std::min(pushed_ + 1, kFilterTaps + Offset::kOnsetFrames);
}

void DeepFilter::remove_offset(float offset) noexcept {
  for (int age = 0; age < kFilterTaps; ++age) {
    Spectrum& spectrum = ring_[(newest_ + kFilterTaps - age) % kFilterTaps];
    if (pushed_ - age <= Offset::kOnsetFrames) spectrum = {};
    anr::remove_offset(offset, spectrum);
  }
}

void DeepFilter::apply(const float* mask, const float* coefs, int lookahead,
                       Spectrum& __restrict clean) const noexcept {
  float gains[Spectrum::kPadded], *next = gains;
#pragma GCC unroll 32
  for (int band = 0; band < kBands; ++band) next = std::fill_n(next, kBandWidths[band], mask[band]);
  std::fill(next, std::end(gains), 0.0f);
  const Spectrum& frame = noisy(lookahead);
  for (int bin = kFilterBins; bin < Spectrum::kPadded; ++bin) {
    clean.re[bin] = gains[bin] * frame.re[bin];
    clean.im[bin] = gains[bin] * frame.im[bin];
  }

  const Spectrum* frames[kFilterTaps];
  for (int tap = 0; tap < kFilterTaps; ++tap) frames[tap] = &noisy(kFilterTaps - 1 - tap);
  for (int bin = 0; bin < kFilterBins; bin += 4) {
    Complex sum{};
    for (int tap = 0; tap < kFilterTaps; ++tap) {
      const Complex coef = gather(coefs + 2 * (bin * kFilterTaps + tap), 2 * kFilterTaps);
      sum = sum + times(coef, load(frames[tap]->re + bin), load(frames[tap]->im + bin));
    }
    store(clean.re + bin, sum.re);
    store(clean.im + bin, sum.im);
  }
}

void apply_post_filter(const Spectrum& noisy, float strength, Spectrum& __restrict clean) noexcept {
  constexpr float kTiny = 1e-12f;
  float gains[Spectrum::kPadded];
  for (int bin = 0; bin < Spectrum::kPadded; ++bin) {
    const float gain = magnitude(clean, bin) / (magnitude(noisy, bin) + kTiny);
    gains[bin] = std::min(std::max(gain, kTiny), 1.0f);
  }
  for (int bin = 0; bin < Spectrum::kPadded; ++bin) {
    const float sine = quarter_sine(gains[bin]);
    const float factor = (1 + strength) * (sine * sine) / (sine * sine + strength);
    clean.re[bin] *= factor;
    clean.im[bin] *= factor;
  }
}

void apply_limit(const Spectrum& noisy, float dry, Spectrum& __restrict clean) noexcept {
  for (int bin = 0; bin < Spectrum::kPadded; ++bin) {
    clean.re[bin] = (1 - dry) * clean.re[bin] + dry * noisy.re[bin];
    clean.im[bin] = (1 - dry) * clean.im[bin] + dry * noisy.im[bin];
  }
}

}  // namespace anr
