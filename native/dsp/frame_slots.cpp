#include "dsp/frame_slots.hpp"

#include <algorithm>
#include <cmath>

#include "core/denormals.hpp"
#include "core/error.hpp"
#include "core/samples.hpp"

namespace anr {
namespace {

constexpr float kMostEnergy = 1e30f;  // More, or a NaN, shows that the states have run away.
constexpr float kLeastEnergy = 1e-20f;

}  // namespace

FrameSlots::FrameSlots(const shim_slots_view& buffers, const shim_frame_network& network)
    : Slots(buffers),
      network_(network),
      size_(network.n_fft),
      history_size_(view.delay + view.hop),
      memory_(new float[size_t(view.capacity) * (history_size_ + size_)]),
      restarts_(view.capacity),
      transforms_(network.threads, AnyFft(size_)),
      workers_(network.threads) {
  require(view.hop <= size_ && size_ <= history_size_, "the hop and delay do not fit the frame");
}

shim_status FrameSlots::submit(int bank) noexcept {
  failed_ = false;
  workers_.for_each(view.capacity, [&](int slot, int worker) { run_slot(bank, slot, worker); });
  return failed_ ? SHIM_FAILED : SHIM_OK;
}

void FrameSlots::run_slot(int bank, int slot, int worker) noexcept {
  const shim_job& wanted = job(bank, slot);
  const float* noisy = input(bank, slot);
  float* clean = output(bank, slot);
  const bool invalid = wanted.hops > 0 && view.depth == 1 && find_bad_sample(noisy, view.hop) >= 0;
  if (wanted.hops == 0 || invalid) {
    report(bank, slot) = {invalid, kMinLsnr};
    std::fill_n(clean, view.hop, 0.0f);
    return;
  }
  const NoDenormals no_denormals;
  float* past = history(slot);
  if (wanted.fresh) {
    std::fill_n(past, history_size_ + size_, 0.0f);
    restarts_[slot] = true;
  }
  for (int hop = 0; hop < wanted.hops && !failed_; ++hop, noisy += view.hop, clean += view.hop) {
    std::copy_n(noisy, view.hop, std::copy(past + view.hop, past + history_size_, past));
    if (!add_frame(slot, worker)) failed_ = true;
    report(bank, slot, hop) = {0, finish_hop(slot, wanted.dry, clean)};
  }
}

// Runs the newest frame and adds the result to the overlap. Returns false if the network failed.
bool FrameSlots::add_frame(int slot, int worker) noexcept {
  AnyFft& fft = transforms_[worker];
  const int bins = size_ / 2 + 1;
  auto* spectrum = reinterpret_cast<std::complex<float>*>(network_.spectra) + worker * bins;
  const float* frame = history(slot) + history_size_ - size_;
  for (int n = 0; n < size_; ++n) fft.points()[n] = frame[n] * network_.analysis_window[n];
  fft.transform();
  std::copy_n(fft.points(), bins, spectrum);
  if (network_.run(worker, slot, restarts_[slot]) != SHIM_OK) return false;

  // For a real signal, the forward transform of the conjugate spectrum is the inverse.
  float energy = 0;
  for (int bin = 0; bin < bins; ++bin) {
    energy += std::norm(spectrum[bin]);
    if (bin > 0) fft.points()[size_ - bin] = spectrum[bin];
    fft.points()[bin] = std::conj(spectrum[bin]);
  }
  restarts_[slot] = !(energy < kMostEnergy);
  if (restarts_[slot]) return true;
  fft.transform();
  float* sums = overlap(slot);
  const double scale = 1.0 / size_;
  for (int n = 0; n < size_; ++n) {
    sums[n] += float(fft.points()[n].real() * network_.synthesis_window[n] * scale);
  }
  return true;
}

// Moves the overlap's first hop to the output, and returns its local SNR.
float FrameSlots::finish_hop(int slot, float dry, float* output) noexcept {
  const float* noisy = history(slot);
  float* kept = overlap(slot);
  float kept_energy = 0, removed_energy = kLeastEnergy;
  for (int n = 0; n < view.hop; ++n) {
    const float removed = noisy[n] - kept[n];
    output[n] = kept[n] + dry * removed;
    kept_energy += kept[n] * kept[n];
    removed_energy += removed * removed;
  }
  std::fill_n(std::copy(kept + view.hop, kept + size_, kept), view.hop, 0.0f);
  const float snr = 10 * std::log10(kept_energy / removed_energy + kLeastEnergy);
  return std::fmin(std::fmax(snr, kMinLsnr), kMaxLsnr);
}

}  // namespace anr
