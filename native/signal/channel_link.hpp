// Makes a denoiser treat all channels alike, so that it cannot move a voice between them.
//
// Each bin of the delayed input X gets the one complex gain that comes closest, by least squares,
// to the denoiser's outputs Y: sum(Y conj X) / sum |X|². This takes one more hop of delay.
#pragma once
#include <vector>

#include "core/processor.hpp"
#include "dsp/stft.hpp"
#include "signal/hop_delay.hpp"

namespace anr {

class ChannelLink final : public Processor {
 public:
  // Borrows `inner`, which runs whole hops at 48 kHz and is late by whole hops.
  explicit ChannelLink(Processor& inner);

  shim_status process(float* const* audio, int frames) noexcept override;
  void reset() noexcept override;
  int latency() const noexcept override { return inner_.latency() + kHop; }
  const char* failure() const noexcept override { return inner_.failure(); }

 private:
  struct Channel {
    Spectrum noisy;
    float previous_noisy[kHop], previous_clean[kHop], tail[kHop];
  };

  void link_hop(float* const* audio, int at) noexcept;

  Processor& inner_;
  const Stft stft_;
  std::vector<HopDelay> inputs_;
  std::vector<Channel> channels_;
};

}  // namespace anr
