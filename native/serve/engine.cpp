#include "serve/engine.hpp"

#include <algorithm>
#include <chrono>

using namespace anr;

namespace {

void fade_in(float* hop) {
  for (int i = 0; i < kHop; ++i) hop[i] *= float(i) / kHop;
}

// What the failed pool still held is gone, so the output glides from where it stopped.
void glide_from(float last, float* hop) {
  for (int i = 0; i < kHop; ++i) hop[i] += (last - hop[i]) * (float(kHop - 1 - i) / kHop);
}

}  // namespace

shim_engine::shim_engine(Exchange& exchange, Slots& slots, int bell, int64_t patience_ns)
    : exchange_(exchange),
      slots_(slots),
      bell_(bell),
      patience_ns_(patience_ns),
      answered_(exchange.bell_count()),
      seats_(slots.view.capacity) {
  batch_.reserve(seats_.size());
}

const char* shim_engine::run() noexcept {
  using Clock = std::chrono::steady_clock;
  for (bool listening = false; !stopping_;) {
    const Clock::time_point began = Clock::now();
    if (!gather()) {
      listening ? exchange_.wait(bell_) : exchange_.listen(bell_);
      listening = !listening;
      continue;
    }
    listening = false;
    shim_status status = slots_.submit(0);
    if (status == SHIM_OK) status = slots_.wait(0, patience_ns_);
    if (status == SHIM_PENDING) return "the device has stopped answering";
    if (status != SHIM_OK) return slots_.failure();
    scatter(std::chrono::nanoseconds(Clock::now() - began).count());
  }
  return nullptr;
}

bool shim_engine::gather() noexcept {
  for (const int slot : batch_) slots_.job(0, slot).hops = 0;
  batch_.clear();
  const std::lock_guard lock(mutex_);
  for (int slot = 0; slot < seats_in_use_; ++slot) {
    Seat& seat = seats_[slot];
    if (!seat.lane || seat.lane->hops == 0) continue;
    const Lane& lane = *seat.lane;
    std::copy_n(lane.audio + lane.next_hop * kHop, kHop, slots_.input(0, slot));
    seat.fading = !seat.started && !lane.fresh;
    if (seat.fading) fade_in(slots_.input(0, slot));
    slots_.job(0, slot) = {1, lane.fresh || !seat.started, /*safeguards=*/0, 0, lane.post_filter};
    seat.in_step = true;
    batch_.push_back(slot);
  }
  return !batch_.empty();
}

void shim_engine::scatter(int64_t step_ns) noexcept {
  std::unique_lock lock(mutex_);
  for (const int slot : batch_) {
    Seat& seat = seats_[slot];
    if (!seat.in_step) continue;  // Its call has ended.
    seat.in_step = false;
    seat.started = true;
    Lane& lane = *seat.lane;
    float* hop = lane.audio + lane.next_hop++ * kHop;
    std::copy_n(slots_.output(0, slot), kHop, hop);
    if (seat.fading) glide_from(lane.last_output, hop);
    lane.last_output = hop[kHop - 1];
    lane.fresh = false;
    if (lane.next_hop == lane.hops) {
      answered_[lane.worker] = true;
      lane.hops = 0;
    }
  }
  totals_ = {totals_.steps + 1, totals_.hops + int64_t(batch_.size()), totals_.busy_ns + step_ns};
  lock.unlock();
  for (int worker = 0; worker < int(answered_.size()); ++worker) {
    if (answered_[worker]) exchange_.ring(worker);
    answered_[worker] = false;
  }
}

void shim_engine::seat(int slot, int lane) noexcept {
  std::unique_lock lock(mutex_);
  seats_[slot] = {&exchange_.lane(lane)};
  seats_[slot].lane->engine = bell_;
  seats_in_use_ = std::max(seats_in_use_, slot + 1);
  lock.unlock();
  exchange_.ring(bell_);
}

void shim_engine::unseat(int slot) noexcept {
  const std::lock_guard lock(mutex_);
  seats_[slot] = {};
  while (seats_in_use_ > 0 && !seats_[seats_in_use_ - 1].lane) --seats_in_use_;
}

shim_engine_totals shim_engine::totals() noexcept {
  const std::lock_guard lock(mutex_);
  return totals_;
}

void shim_engine::stop() noexcept {
  stopping_ = true;
  exchange_.ring(bell_);
}
