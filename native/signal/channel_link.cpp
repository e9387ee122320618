#include "signal/channel_link.hpp"

#include <algorithm>

#include "core/denormals.hpp"
#include "core/samples.hpp"

namespace anr {

ChannelLink::ChannelLink(Processor& inner)
    : Processor(inner.format),
      inner_(inner),
      inputs_(format.channels, HopDelay(inner, 0)),
      channels_(format.channels) {}

shim_status ChannelLink::process(float* const* audio, int frames) noexcept {
  for (int c = 0; c < format.channels; ++c) {
    for (int at = 0; at < frames; at += kHop) {
      std::transform(audio[c] + at, audio[c] + at + kHop, inputs_[c].push(), made_safe);
    }
  }
  const shim_status status = inner_.process(audio, frames);
  const NoDenormals no_denormals;
  for (int at = 0; at < frames; at += kHop) link_hop(audio, at);
  return status;
}

void ChannelLink::link_hop(float* const* audio, int at) noexcept {
  float cross_re[kBins]{}, cross_im[kBins]{}, power[kBins]{};
  for (int c = 0; c < format.channels; ++c) {
    Channel& channel = channels_[c];
    const float* noisy_hop = inputs_[c].pop();
    const float* clean_hop = audio[c] + at;
    Spectrum& x = channel.noisy;
    Spectrum y;
    stft_.analyse(channel.previous_noisy, noisy_hop, x);
    stft_.analyse(channel.previous_clean, clean_hop, y);
    std::copy_n(noisy_hop, kHop, channel.previous_noisy);
    std::copy_n(clean_hop, kHop, channel.previous_clean);
    for (int f = 0; f < kBins; ++f) {
      cross_re[f] += y.re[f] * x.re[f] + y.im[f] * x.im[f];
      cross_im[f] += y.im[f] * x.re[f] - y.re[f] * x.im[f];
      power[f] += x.re[f] * x.re[f] + x.im[f] * x.im[f];
    }
  }
  constexpr float kMinPower = 1e-30f;  // Silence gets a gain of 0 rather than 0/0.
  for (int f = 0; f < kBins; ++f) {
    cross_re[f] /= power[f] + kMinPower;
    cross_im[f] /= power[f] + kMinPower;
  }
  for (int c = 0; c < format.channels; ++c) {
    Spectrum& x = channels_[c].noisy;
    for (int f = 0; f < kBins; ++f) {
      const float re = x.re[f], im = x.im[f];
      x.re[f] = cross_re[f] * re - cross_im[f] * im;
      x.im[f] = cross_re[f] * im + cross_im[f] * re;
    }
    stft_.synthesise(x, channels_[c].tail, audio[c] + at);
  }
}

void ChannelLink::reset() noexcept {
  inner_.reset();
  for (HopDelay& input : inputs_) input.reset();
  std::fill(channels_.begin(), channels_.end(), Channel{});
}

}  // namespace anr
