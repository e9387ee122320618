#include "dsp/spectral_slots.hpp"

#include <algorithm>

#include "core/denormals.hpp"
#include "core/error.hpp"
#include "core/samples.hpp"

namespace anr {

SpectralSlots::SpectralSlots(const shim_slots_view& buffers, int threads)
    : Slots(buffers), channels_(buffers.capacity), workers_(std::min(threads, buffers.capacity)) {
  require(view.sample_rate == kSampleRate && view.hop == kHop && view.delay == kHop,
          "the slots' rate, hop or delay is not the spectral denoiser's");
}

shim_status SpectralSlots::submit(int bank) noexcept {
  workers_.for_each(view.capacity, [&](int slot, int) { run_slot(bank, slot); });
  return SHIM_OK;
}

void SpectralSlots::run_slot(int bank, int slot) noexcept {
  const shim_job& wanted = job(bank, slot);
  const float* noisy = input(bank, slot);
  float* clean = output(bank, slot);
  const bool invalid = wanted.hops > 0 && view.depth == 1 && find_bad_sample(noisy, kHop) >= 0;
  if (wanted.hops == 0 || invalid) {
    report(bank, slot) = {invalid, kMinLsnr};
    std::fill_n(clean, kHop, 0.0f);
    return;
  }
  const NoDenormals no_denormals;
  SpectralChannel& channel = channels_[slot];
  if (wanted.fresh) channel = {};
  for (int hop = 0; hop < wanted.hops; ++hop, noisy += kHop, clean += kHop) {
    const float lsnr = channel.step(stft_, noisy, wanted.dry, wanted.post_filter, clean);
    report(bank, slot, hop) = {0, lsnr};
  }
}

}  // namespace anr
