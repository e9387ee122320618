#include "signal/level_rider.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/denormals.hpp"
#include "core/samples.hpp"

namespace anr {
namespace {

float from_db(float db) { return std::pow(10.0f, db / 20); }

// Levels are the RMS of a hop. Audio tends to begin with its noise, so that sets the first gain.
const float kSilence = from_db(-130);
const float kNoiseLevel = from_db(-35);
const float kSpeechLevel = from_db(-17);
const float kCeiling = from_db(-12);
const float kMaxFirstGain = from_db(35);
const float kMaxGain = from_db(45);
// Changes in one hop, of which a second has 100.
const float kRise = from_db(0.03f);
const float kFall = from_db(-0.2f);
const float kRecovery = from_db(1);

}  // namespace

LevelRider::LevelRider(Processor& inner)
    : Processor(inner.format),
      inner_(inner),
      gains_(format.channels, HopDelay(inner, 1)),
      channels_(format.channels) {}

shim_status LevelRider::process(float* const* audio, int frames) noexcept {
  const NoDenormals no_denormals;
  for (int c = 0; c < format.channels; ++c) {
    for (float* hop = audio[c]; hop < audio[c] + frames; hop += kHop) {
      std::transform(hop, hop + kHop, hop, made_safe);
      Channel& channel = channels_[c];
      const bool first = !channel.started;
      const float before = channel.gain;
      channel.follow(hop);
      const float start = first ? channel.gain : before, step = (channel.gain - start) / kHop;
      float* gains = gains_[c].push();
      for (int i = 0; i < kHop; ++i) {
        gains[i] = start + step * float(i + 1);
        hop[i] *= gains[i];
      }
    }
  }
  const shim_status status = inner_.process(audio, frames);
  for (int c = 0; c < format.channels; ++c) {
    for (float* hop = audio[c]; hop < audio[c] + frames; hop += kHop) {
      const float* gains = gains_[c].pop();
      for (int i = 0; i < kHop; ++i) hop[i] /= gains[i];
    }
  }
  return status;
}

void LevelRider::Channel::follow(const float* hop) noexcept {
  const float level = std::sqrt(std::inner_product(hop, hop + kHop, hop, 0.0f) / kHop);
  if (level < kSilence) return;
  if (!started) gain = steady_gain = std::min(kNoiseLevel / level, kMaxFirstGain);
  started = true;
  if (level * steady_gain > kSpeechLevel) steady_gain *= kFall;
  if (level * steady_gain < kNoiseLevel) steady_gain *= kRise;
  steady_gain = std::clamp(steady_gain, 1.0f, kMaxGain);
  gain = std::max(std::min({steady_gain, gain * kRecovery, kCeiling / level}), 1.0f);
}

void LevelRider::reset() noexcept {
  inner_.reset();
  for (HopDelay& gains : gains_) gains.reset();
  std::fill(channels_.begin(), channels_.end(), Channel{});
}

}  // namespace anr
