// Slots that always answer in time and never fail, around slots that may do neither.
//
// A hop that the inner slots have not ended within the budget is concealed, and its result thrown
// away when it comes. The hops behind it wait in a short queue and are run as soon as possible, so
// the state stays what it would have been. If the queue overflows, the state starts afresh.
//
// Inner slots that fail, or are late too often, are given up: every hop is concealed until another
// thread offers a replacement. While nothing is late, the audio passes bit for bit.
#pragma once
#include <atomic>
#include <vector>

#include "core/slots.hpp"
#include "live/ring.hpp"
#include "live/types.h"
#include "signal/gap_filler.hpp"

namespace anr::live {

class GuardedSlots final : public Slots {
 public:
  // Borrows `inner`. Both have one bank of depth 1, and every slot has a job in every hop.
  GuardedSlots(const shim_slots_view& buffers, Slots& inner, bool silence);

  shim_status submit(int bank) noexcept override;

  // Any thread.
  void set_budget(int64_t nanoseconds) noexcept { budget_ns_ = nanoseconds; }
  shim_guard_state state() const noexcept { return {late_hops_, lsnr_, fault_}; }
  // Any thread, after a fault. Borrows slots of the same shape, rate, hop and delay.
  void replace(Slots& inner) noexcept;

 private:
  void enqueue() noexcept;
  void restart() noexcept;
  shim_status catch_up() noexcept;
  shim_status submit_oldest() noexcept;
  void take_results() noexcept;
  void judge(shim_status status) noexcept;

  Slots* inner_;
  Ring<float> queue_;
  Concealer concealer_;
  std::vector<float*> inputs_, outputs_;
  bool busy_ = false, fresh_ = true;
  int warming_ = 0;  // Hops until a restarted state gives audio again.
  int demerits_ = 0;

  std::atomic<Slots*> replacement_{nullptr};
  std::atomic<int64_t> budget_ns_{kForever}, late_hops_{0};
  std::atomic<float> lsnr_{kMinLsnr};
  std::atomic<shim_guard_fault> fault_{SHIM_GUARD_HEALTHY};
};

}  // namespace anr::live
