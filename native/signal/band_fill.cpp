#include "signal/band_fill.hpp"

#include <cmath>
#include <numeric>
#include <random>

#include "core/denormals.hpp"
#include "dsp/stft.hpp"
#include "signal/shared_table.hpp"

namespace anr {
namespace {

constexpr int kLoopHops = 100;
// The noise has the density of white noise at this share of the audio's RMS. Quality hardly changes
// from half of it to twice it, as long as the level moves slowly.
constexpr float kLevel = 0.2f;
constexpr float kDecay = 1 - 1.0f / 300;
// Left free above the Nyquist frequency, for what the window and a moving gain spread downwards.
constexpr int kGuardBins = 6;

// Part of white noise of unit power, from a bin up. Its end joins its start.
std::vector<float> make_noise(int first_bin) {
  const Stft stft;
  std::minstd_rand random;
  Spectrum spectrum{};
  float tail[kHop] = {};
  std::vector<float> noise(kLoopHops * kHop);
  for (int hop = 0; hop < kLoopHops; ++hop) {
    for (int bin = first_bin; bin < kHop; ++bin) {
      const float magnitude = 1 / std::sqrt(2.0f * kWindow);
      const auto signs = random() >> 16;
      spectrum.re[bin] = signs & 1 ? magnitude : -magnitude;
      spectrum.im[bin] = signs & 2 ? magnitude : -magnitude;
    }
    stft.synthesise(spectrum, tail, &noise[hop * kHop]);
  }
  for (int i = 0; i < kHop; ++i) noise[i] += tail[i];
  return noise;
}

float mean_power(const float* hop) noexcept {
  float sums[8] = {};
  for (int i = 0; i < kHop; i += 8) {
    for (int j = 0; j < 8; ++j) sums[j] += hop[i + j] * hop[i + j];
  }
  return std::accumulate(sums, sums + 8, 0.0f) / kHop;
}

}  // namespace

BandFill::BandFill(int source_rate) {
  const int first_bin = (source_rate * kHop + kSampleRate - 1) / kSampleRate + kGuardBins;
  if (first_bin < kHop) {
    noise_ = shared_table<std::vector<float>>(first_bin, [&] { return make_noise(first_bin); });
  }
}

void BandFill::add(float* audio, int hops) noexcept {
  if (!noise_) return;
  const NoDenormals no_denormals;
  auto& [position, energy, weight, gain] = state_;
  for (float* hop = audio; hop < audio + hops * kHop; hop += kHop) {
    float wanted = 0;
    if (const float power = mean_power(hop); power > 0) {
      energy = kDecay * energy + power;
      weight = kDecay * weight + 1;
      wanted = kLevel * std::sqrt(energy / weight);
    }
    const float* noise = &(*noise_)[position * kHop];
    const float start = gain, change = wanted - gain;
    for (int i = 0; i < kHop; ++i) {
      const float t = float(i) * (1.0f / kHop);
      hop[i] += (start + change * t * t * (3 - 2 * t)) * noise[i];  // A corner would spread too.
    }
    gain = wanted;
    position = (position + 1) % kLoopHops;
  }
}

}  // namespace anr
