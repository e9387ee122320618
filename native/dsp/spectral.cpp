#include "dsp/spectral.hpp"

#include <algorithm>
#include <cmath>

#include "dsp/deep_filter.hpp"

namespace anr {
namespace {

// This floor is far below the noise of 24-bit audio, and keeps every ratio finite.
constexpr float kMinPower = 1e-22f;
constexpr float kMaxSnr = 1e6f;

// The first frames are taken to be noise. If they are speech, the first pause corrects that.
constexpr int kFirstFrames = 8;
constexpr float kNoiseStep = 0.05f;
constexpr float kTypicalSpeechSnr = 31.6f;  // 15 dB
// Noise that grows much louder looks like speech to the tracker. Real speech pauses in every bin
// within two spans of this length, so the least power in that time is taken to be noise.
constexpr int kSpanFrames = 80;
constexpr float kSmoothingStep = 0.5f;

// The tracked noise is raised by this factor. The tracker underestimates it, as
// it mistakes the peaks of noise for speech.
constexpr float kNoiseMargin = 1.5f;
constexpr float kPriorMemory = 0.96f;
constexpr float kMinPriorSnr = 0.003f;
// A steady bed of noise, 20 dB down, masks the stray peaks that would sound like bubbling.
constexpr float kMinGain = 0.1f;

// The gain is w exp(E1(v) / 2), where w is the Wiener gain and E1 the exponential integral,
// with v exp(E1(v)) fitted by v + 0.5615 exp(-0.83 v).
float log_amplitude_gain(float prior_snr, float snr) noexcept {
  const float wiener = prior_snr / (1 + prior_snr), v = std::max(wiener * snr, 1e-10f);
  return std::min(wiener * std::sqrt(1 + 0.5615f * std::exp(-0.83f * std::min(v, 30.0f)) / v),
                  1.0f);
}

}  // namespace

float SpectralChannel::step(const Stft& stft, const float* hop, float dry, float post_filter,
                            float* output) noexcept {
  Spectrum noisy;
  stft.analyse(previous_hop_, hop, noisy);
  std::copy_n(hop, kHop, previous_hop_);

  float power[kBins];
  for (int f = 0; f < kBins; ++f) {
    power[f] = noisy.re[f] * noisy.re[f] + noisy.im[f] * noisy.im[f] + kMinPower;
  }
  // Digital silence says nothing about the noise that will come back after it.
  if (std::any_of(hop, hop + kHop, [](float sample) { return sample != 0; })) track_noise(power);

  float gains[kBins];
  const float lsnr = estimate_gains(power, gains);
  Spectrum clean = noisy;
  for (int f = 0; f < kBins; ++f) {
    const float neighbours = gains[std::max(f - 1, 0)] + gains[std::min(f + 1, kBins - 1)];
    const float gain = std::max(0.5f * gains[f] + 0.25f * neighbours, kMinGain);
    clean.re[f] *= gain;
    clean.im[f] *= gain;
  }
  if (post_filter != 0) apply_post_filter(noisy, post_filter, clean);
  if (dry != 0) apply_limit(noisy, dry, clean);
  stft.synthesise(clean, tail_, output);
  return lsnr;
}

void SpectralChannel::track_noise(const float* power) noexcept {
  if (first_frames_heard_ < kFirstFrames) {
    const float step = 1.0f / float(++first_frames_heard_);
    for (int f = 0; f < kBins; ++f) {
      minimum_[f] = smoothed_[f] = noise_[f] += step * (power[f] - noise_[f]);
    }
    return;
  }
  for (int f = 0; f < kBins; ++f) {
    const float snr = std::min(power[f] / (noise_[f] + kMinPower), 30.0f);
    const float odds_of_noise =
        (1 + kTypicalSpeechSnr) * std::exp(-snr * (kTypicalSpeechSnr / (1 + kTypicalSpeechSnr)));
    noise_[f] += kNoiseStep * odds_of_noise / (1 + odds_of_noise) * (power[f] - noise_[f]);
  }
  raise_noise_to_minimum(power);
}

void SpectralChannel::raise_noise_to_minimum(const float* power) noexcept {
  for (int f = 0; f < kBins; ++f) {
    smoothed_[f] += kSmoothingStep * (power[f] - smoothed_[f]);
    minimum_[f] = std::min(minimum_[f], smoothed_[f]);
    noise_[f] = std::max(noise_[f], std::min(minimum_[f], previous_minimum_[f]));
  }
  if (++frames_in_span_ == kSpanFrames) {
    std::copy_n(minimum_, kBins, previous_minimum_);
    std::copy_n(smoothed_, kBins, minimum_);
    frames_in_span_ = 0;
  }
}

float SpectralChannel::estimate_gains(const float* power, float* gains) noexcept {
  float all_speech = 0, all_noise = 0;
  for (int f = 0; f < kBins; ++f) {
    const float noise = kNoiseMargin * (noise_[f] + kMinPower);
    const float snr = std::min(power[f] / noise, kMaxSnr);
    const float prior_snr =
        kPriorMemory * previous_snr_[f] + (1 - kPriorMemory) * std::max(snr - 1, 0.0f);
    gains[f] = log_amplitude_gain(std::max(prior_snr, kMinPriorSnr), snr);
    previous_snr_[f] = gains[f] * gains[f] * snr;
    all_speech += gains[f] * gains[f] * power[f];
    all_noise += noise;
  }
  return std::clamp(10 * std::log10(all_speech / all_noise), kMinLsnr, kMaxLsnr);
}

}  // namespace anr
