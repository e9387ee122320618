#include "dsp/safeguards.hpp"

#include <algorithm>
#include <cmath>

namespace anr {
namespace {

// The spectrum of a constant 1.
constexpr float kOneRe[kOffsetBins] = {6.02194701e-1f, -2.56811208e-1f, -5.17720632e-2f,
                                       6.86568624e-3f, 6.79276719e-4f,  -5.36243680e-5f,
                                       -3.5224693e-6f, 1.98143126e-7f};
constexpr float kOneIm[kOffsetBins] = {0,           -8.404157e-4f, -3.388522e-4f, 6.740588e-5f,
                                       8.89222e-6f, -8.77505e-7f,  -6.91724e-8f,  4.53975e-9f};

constexpr int kFirstFrames = 10;

// Overload. Levels are the RMS of a frame.
constexpr float kMaxPeak = 1.5f;  // Resampling or decoding takes clipped audio somewhat above 1.
// Within a stream, a change of gain does more harm than an overload that is less than this.
constexpr float kLateLevel = 3;
constexpr float kCeiling = 0.2511886f, kTooLow = 0.005623413f;  // -12 and -45 dB
// Audio tends to begin with its noise, so the first frames have a lower ceiling: -38 dB.
constexpr int kNoiseFrames = 3;
constexpr float kNoiseLevel = 0.01258925f;
constexpr float kFading = 0.998f;  // The loudest level is forgotten at 1.7 dB a second.
// The gain outlasts loud speech between overloads, but not a knock in audio of ordinary level.
constexpr float kLoud = 0.1f;
constexpr int kCreditStep = 8, kRelease = 100, kMaxCredit = 1000, kCreditOfClick = 32;

// Empty bands. No natural sound falls by 35 dB within two bands and stays down. From 8.5 kHz up,
// sound is often so close to the noise of 16-bit samples that there is room for only 18 dB.
constexpr float kCliff = 3162.278f, kFaintCliff = 63.09573f, kFaint = 1.995262e-13f;
constexpr int kFirstCliff = 14, kFirstFaint = 25;  // 1.5 and 8.5 kHz
constexpr float kLeastEdge = 1.6e-11f;  // The model cannot see a cliff that lies below its floor.
// The last band is wide, and audio from 44.1 kHz leaves only its top empty.
constexpr int kTopBin = 448;
constexpr int kDoubtsAtFirst = 2, kDoubtsToEmpty = 15, kDoubtsToUse = 5;

// Pauses. A rise of 0.15 is 6 dB.
constexpr int kLongPause = 500, kLeakPeriod = 16, kRiseWeight = 25, kGroupBands = 8;
constexpr float kMinRise = 0.15f, kRetention = 0.95f;

float power(float re, float im) { return re * re + im * im; }

uint32_t random_bits(uint32_t hop, int feature) {
  uint32_t bits = hop % 65536 * 128 + feature;
  for (const uint32_t factor : {0x9E3779B1u, 0x85EBCA77u}) {
    bits *= factor;
    bits ^= bits >> 15;
  }
  return bits;
}

}  // namespace

Remedy Safeguards::watch(const float* hop, const Spectrum& spectrum,
                         const float* band_power) noexcept {
  // Four times the power of all bins is the mean square of the samples.
  const float mean = spectrum.re[0] / kOneRe[0];
  float wander = 0, above = 0, top = 0;
  for (int bin = 1; bin < kOffsetBins; ++bin) {
    wander +=
        4 * power(spectrum.re[bin] - mean * kOneRe[bin], spectrum.im[bin] - mean * kOneIm[bin]);
  }
  for (int band = kOffsetBins / 2; band < kBands; ++band) {
    above += 4 * kBandWidths[band] * band_power[band];
  }
  for (int bin = kTopBin; bin < kBins; ++bin) top += power(spectrum.re[bin], spectrum.im[bin]);
  const float level = std::sqrt(wander + above);

  // After the first frames, the offset and the empty bands take effect one hop after they are
  // found. The GPU's network then need not wait for them.
  const bool settled = heard_ > kFirstFrames;
  const float last_offset = offset_.value();
  const uint32_t last_empty = empty_;
  hears_ = std::max(level, std::abs(mean)) > kSilentLevel;
  if (hears_) {
    heard_ = std::min(heard_, kFirstFrames) + 1;
    offset_.follow(mean, wander);
    follow_overload(hop, std::max(level, kSilentLevel));
    follow_bands(band_power, top / (kBins - kTopBin));
  }
  const bool leaks = pause_ == kLongPause + kLeakPeriod;
  if (leaks) pause_ = kLongPause;
  const float floor = credit_ > kCreditOfClick ? kMinBandPower / (gain_ * gain_) : kMinBandPower;
  return {settled ? last_offset : offset_.value(), gain_, floor, settled ? last_empty : empty_,
          leaks ? kRetention : 1};
}

void Safeguards::follow_overload(const float* hop, float level) noexcept {
  int overloads = 0;
  for (int i = 0; i < kHop; ++i) overloads |= std::abs(hop[i]) > kMaxPeak;
  if (credit_ == 0 && (!overloads || (heard_ > kFirstFrames && level < kLateLevel))) return;
  loudest_ = std::max(level, credit_ ? loudest_ * kFading : 0);
  gain_ = std::max(gain_, kTooLow / level);
  credit_ = std::clamp(credit_ + (overloads       ? kCreditStep
                                  : level > kLoud ? -1
                                                  : -kRelease),
                       0, kMaxCredit);
  const float ceiling = heard_ <= kNoiseFrames ? kNoiseLevel : kCeiling;
  gain_ = credit_ ? std::min({gain_, ceiling / loudest_, 1.0f}) : 1;
}

void Safeguards::follow_bands(const float* band_power, float top_power) noexcept {
  float edge = 0;  // The power below the lowest cliff, once that has been found.
  for (int band = kFirstCliff; band < kBands; ++band) {
    const bool last = band == kBands - 1;
    const float own = last ? top_power : band_power[band];
    const bool faint = band >= kFirstFaint && own < kFaint;
    // A tone has a steep side too, so a band further down must be strong as well.
    const float raised = own * (faint ? kFaintCliff : kCliff),
                below = std::min(band_power[band - 2], 10 * band_power[band - 5]);
    if (edge == 0 && below > std::max(raised, kLeastEdge) && (faint || !last)) edge = below;
    const int vote = raised < edge ? 1 : own > kMinBandPower ? -1 : 0;  // For being empty.
    const bool empty = empty_ >> band & 1;
    doubts_[band] = std::max(doubts_[band] + (empty ? -vote : vote), 0);
    const int later = empty ? kDoubtsToUse : kDoubtsToEmpty;
    if (doubts_[band] >= (heard_ <= kFirstFrames ? kDoubtsAtFirst : later)) {
      empty_ ^= 1u << band;
      doubts_[band] = 0;
    }
  }
}

void Safeguards::watch_for_pause(const float* feat_erb, uint32_t empty) noexcept {
  if (!hears_) return;
  bool rises = false;
  for (int first = 0; first < kBands; first += kGroupBands) {
    float sum = 0;
    for (int band = first; band < first + kGroupBands; ++band) {
      sum += empty >> band & 1 ? 0 : feat_erb[band];
    }
    rises |= sum > kGroupBands * kMinRise;
  }
  pause_ = rises ? std::max(pause_ - kRiseWeight, 0) : pause_ + 1;
}

void remove_offset(float offset, Spectrum& spectrum) noexcept {
  if (spectrum.re[0] == 0) return;
  for (int bin = 0; bin < kOffsetBins; ++bin) {
    spectrum.re[bin] -= offset * kOneRe[bin];
    spectrum.im[bin] -= offset * kOneIm[bin];
  }
}

void fill_empty_bands(uint32_t empty, uint32_t hop, float* feat_erb, float* feat_spec) noexcept {
  constexpr float kRaise = 0.1f, kSpread = 0.375f, kPart = 0.013f;
  for (int band = 0, first = 0; band < kBands; first += kBandWidths[band++]) {
    if (!(empty >> band & 1)) continue;
    const float chance = float(random_bits(hop, kFilterBins + band) >> 16) / 32768 - 1;
    feat_erb[band] = kRaise + kSpread * chance / std::sqrt(float(kBandWidths[band]));
    for (int bin = first; bin < std::min(first + kBandWidths[band], kFilterBins); ++bin) {
      const uint32_t bits = random_bits(hop, bin);
      feat_spec[2 * bin] = bits >> 16 & 1 ? kPart : -kPart;
      feat_spec[2 * bin + 1] = bits >> 17 & 1 ? kPart : -kPart;
    }
  }
}

}  // namespace anr
