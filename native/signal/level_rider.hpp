// Raises quiet audio on its way into a denoiser, and lowers the result by just as much.
//
// DeepFilterNet3 is at its best from -30 to -20 dBFS, and takes speech at -50 dBFS for noise. It
// tells speech by changes of level, so the gain moves slowly, and only when the audio is out of
// range.
#pragma once
#include <vector>

#include "core/processor.hpp"
#include "signal/hop_delay.hpp"

namespace anr {

class LevelRider final : public Processor {
 public:
  // Borrows `inner`, which runs whole hops at 48 kHz and is late by whole hops.
  explicit LevelRider(Processor& inner);

  shim_status process(float* const* audio, int frames) noexcept override;
  void reset() noexcept override;
  int latency() const noexcept override { return inner_.latency(); }
  const char* failure() const noexcept override { return inner_.failure(); }

 private:
  struct Channel {
    // Moves the gain on, given the next hop.
    void follow(const float* hop) noexcept;

    bool started = false;  // Whether there has been any sound.
    float steady_gain = 1;
    float gain = 1;  // Dips below the steady gain for a cough or a knock, and soon comes back.
  };

  Processor& inner_;
  std::vector<HopDelay> gains_;
  std::vector<Channel> channels_;
};

}  // namespace anr
