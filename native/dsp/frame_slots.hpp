// Slots around a network that someone else runs, one frame of the spectrum at a time. They do the
// transform, its inverse, the overlap-add and the limit.
//
// A hop's local SNR is the energy that was kept over the energy that was removed. A frame that
// comes back with a NaN is taken for silence, and the network then starts afresh.
#pragma once
#include <atomic>
#include <memory>
#include <vector>

#include "core/slots.hpp"
#include "core/workers.hpp"
#include "dsp/any_fft.hpp"
#include "dsp/frame_types.h"

namespace anr {

class FrameSlots final : public Slots {
 public:
  // Borrows the network's arrays.
  FrameSlots(const shim_slots_view& buffers, const shim_frame_network& network);

  shim_status submit(int bank) noexcept override;

 private:
  void run_slot(int bank, int slot, int worker) noexcept;
  bool add_frame(int slot, int worker) noexcept;
  float finish_hop(int slot, float dry, float* output) noexcept;

  // A slot's history ends with its newest frame, and begins with the input that its next output
  // belongs to.
  float* history(int slot) const { return &memory_[size_t(slot) * (history_size_ + size_)]; }
  float* overlap(int slot) const { return history(slot) + history_size_; }

  const shim_frame_network network_;
  const int size_, history_size_;
  const std::unique_ptr<float[]> memory_;
  std::vector<char> restarts_;  // Whether each slot's network is to start afresh.
  std::vector<AnyFft> transforms_;
  std::atomic<bool> failed_{false};
  Workers workers_;
};

}  // namespace anr
