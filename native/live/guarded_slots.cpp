#include "live/guarded_slots.hpp"

#include <chrono>

#include "core/error.hpp"

namespace anr::live {
namespace {

constexpr int kMostQueuedHops = 10;
// A punctual hop takes one demerit off. So the slots are given up after a second with no answer,
// or in the long run if more than one hop in eleven is late.
constexpr int kDemeritsForLateHop = 10, kMostDemerits = 1000;

}  // namespace

GuardedSlots::GuardedSlots(const shim_slots_view& buffers, Slots& inner, bool silence)
    : Slots(buffers),
      inner_(&inner),
      queue_(kMostQueuedHops * view.hop * view.capacity),
      concealer_({view.sample_rate, view.capacity, view.hop, view.hop}, view.delay, silence) {
  require(view.depth == 1 && view.banks == 1, "only slots of one hop can be guarded");
  for (int slot = 0; slot < view.capacity; ++slot) {
    inputs_.push_back(input(0, slot));
    outputs_.push_back(output(0, slot));
  }
}

void GuardedSlots::replace(Slots& inner) noexcept {
  replacement_ = &inner;
  fault_ = SHIM_GUARD_HEALTHY;
}

shim_status GuardedSlots::submit(int) noexcept {
  const bool healthy = fault_ == SHIM_GUARD_HEALTHY;  // Read first, as replace() writes it last.
  if (Slots* replacement = replacement_.exchange(nullptr)) {
    inner_ = replacement;
    busy_ = false;
    demerits_ = 0;
    restart();
  }
  enqueue();
  const shim_status status = healthy ? catch_up() : SHIM_PENDING;
  if (healthy) judge(status);
  const bool delivered = status == SHIM_OK && warming_ == 0;
  if (warming_ > 0) --warming_;
  if (delivered) {
    take_results();
  } else {
    ++late_hops_;
  }
  concealer_.apply(outputs_.data(), view.hop, delivered);
  return SHIM_OK;
}

void GuardedSlots::enqueue() noexcept {
  if (queue_.room() == 0) restart();
  if (job(0, 0).fresh) {
    restart();
    warming_ = 0;
    concealer_.reset();
  }
  concealer_.remember(inputs_.data(), view.hop);
  queue_.write(view.input, view.capacity * view.hop);
}

void GuardedSlots::restart() noexcept {
  queue_.release(queue_.end());
  fresh_ = true;
  warming_ = (view.delay + view.hop - 1) / view.hop;
}

// Gives SHIM_OK when the newest hop has ended.
shim_status GuardedSlots::catch_up() noexcept {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  const int64_t budget = budget_ns_;
  while (busy_ || queue_.size() > 0) {
    if (!busy_ && submit_oldest() != SHIM_OK) return SHIM_FAILED;
    const int64_t left = budget - std::chrono::nanoseconds(Clock::now() - start).count();
    const shim_status status =
        inner_->wait(0, budget == kForever ? kForever : std::max<int64_t>(left, 0));
    busy_ = status == SHIM_PENDING;
    if (status != SHIM_OK) return status;
  }
  return SHIM_OK;
}

shim_status GuardedSlots::submit_oldest() noexcept {
  queue_.read(inner_->view.input, view.capacity * view.hop);
  for (int slot = 0; slot < view.capacity; ++slot) {
    inner_->job(0, slot) = job(0, slot);
    inner_->job(0, slot).fresh = fresh_;
  }
  fresh_ = false;
  return inner_->submit(0);
}

void GuardedSlots::take_results() noexcept {
  std::copy_n(inner_->view.output, view.capacity * view.hop, view.output);
  std::copy_n(inner_->view.reports, view.capacity, view.reports);
  float sum = 0;
  for (int slot = 0; slot < view.capacity; ++slot) sum += report(0, slot).lsnr;
  lsnr_.store(sum / float(view.capacity), std::memory_order_relaxed);
}

void GuardedSlots::judge(shim_status status) noexcept {
  demerits_ = status == SHIM_OK ? std::max(demerits_ - 1, 0) : demerits_ + kDemeritsForLateHop;
  if (status == SHIM_FAILED) {
    fault_ = SHIM_GUARD_FAILED;
  } else if (demerits_ >= kMostDemerits) {
    fault_ = SHIM_GUARD_TOO_LATE;
  }
}

}  // namespace anr::live
