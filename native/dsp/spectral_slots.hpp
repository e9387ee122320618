// Offers the built-in denoiser as slots. Their delay is one hop.
#pragma once
#include <vector>

#include "core/slots.hpp"
#include "core/workers.hpp"
#include "dsp/spectral.hpp"

namespace anr {

class SpectralSlots final : public Slots {
 public:
  SpectralSlots(const shim_slots_view& buffers, int threads);

  shim_status submit(int bank) noexcept override;

 private:
  void run_slot(int bank, int slot) noexcept;

  const Stft stft_;
  std::vector<SpectralChannel> channels_;
  Workers workers_;
};

}  // namespace anr
