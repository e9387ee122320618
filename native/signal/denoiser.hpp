// The denoiser as a processor in any format. Its parameters are shim_denoiser_parameter.
#pragma once
#include <memory>

#include "signal/adapter.hpp"
#include "signal/dry_mix.hpp"
#include "signal/hop_runner.hpp"

namespace anr {

class Denoiser final : public Processor {
 public:
  // Borrows the slots.
  Denoiser(Slots& slots, const Format& outer, shim_denoiser_features features = {});

  shim_status process(float* const* audio, int frames) noexcept override;
  void reset() noexcept override;
  void set_parameter(int id, float value) noexcept override;
  int latency() const noexcept override { return adapter_.latency(); }
  const char* failure() const noexcept override { return adapter_.failure(); }

 private:
  HopRunner runner_;
  // Each is null unless its feature is on, and wraps the last one before it that is there.
  const std::unique_ptr<Processor> rider_, link_;
  Adapter adapter_;
  // The limit is mixed at the caller's rate, so that it keeps what lies above 24 kHz too.
  DryMix limit_;
};

}  // namespace anr
