// What a back end offers: `capacity` independent mono streams that advance by whole hops.
// Their view states the sample rate, the length of a hop and the delay.
//
// The caller fills a bank's input and jobs, submits it, waits, and reads its output and reports.
// From submit() until wait() gives something other than SHIM_PENDING, the bank belongs to the back
// end. Submissions take effect in the order they were made. One thread drives the slots at a time.
//
// Depth 1 serves streams and pools:
//   - submit() and wait() allocate nothing, lock nothing and do no I/O, when opened for one thread;
//   - a slot with no hop keeps its state and its output is zeros;
//   - so does a slot whose hop holds a bad sample, and its report says `invalid`.
// A greater depth serves whole clips: the caller has checked the samples, a slot with no hops keeps
// its state, and output and reports beyond a job's hops are undefined.
//
// A slot's state is undefined until a job with `fresh` set has run on it.
#pragma once
#include "core/constants.hpp"
#include "core/slot_types.h"
#include "core/types.h"

struct shim_slots {
  static constexpr int64_t kForever = -1;

  // The buffers are the creator's, and must outlive the slots.
  explicit shim_slots(const shim_slots_view& buffers) : view(buffers) {}
  shim_slots(const shim_slots&) = delete;
  shim_slots& operator=(const shim_slots&) = delete;
  virtual ~shim_slots() = default;

  // A back end may do all the work here, and then has nothing to wait for.
  virtual shim_status submit(int bank) noexcept = 0;
  // Gives SHIM_PENDING if the bank is still busy after `timeout_ns`. Zero polls.
  virtual shim_status wait(int /*bank*/, int64_t /*timeout_ns*/) noexcept { return SHIM_OK; }
  // Why a call last gave SHIM_FAILED.
  virtual const char* failure() const noexcept { return "the back end failed"; }

  shim_status run(int bank) noexcept {
    const shim_status status = submit(bank);
    return status == SHIM_OK ? wait(bank, kForever) : status;
  }

  float* input(int bank, int slot) const { return view.input + row(bank, slot) * row_samples(); }
  float* output(int bank, int slot) const { return view.output + row(bank, slot) * row_samples(); }
  shim_job& job(int bank, int slot) const { return view.jobs[row(bank, slot)]; }
  shim_report& report(int bank, int slot, int hop = 0) const {
    return view.reports[row(bank, slot) * view.depth + hop];
  }

  const shim_slots_view view;

 private:
  size_t row(int bank, int slot) const { return size_t(bank) * view.capacity + slot; }
  size_t row_samples() const { return size_t(view.depth) * view.hop; }
};

namespace anr {

using Slots = shim_slots;

}  // namespace anr
