#include "cpu/wavefront.hpp"

#include <chrono>

namespace anr::cpu {
namespace {
// A thread spins this long before it sleeps, which is about what sleeping and waking cost.
constexpr std::chrono::microseconds kSpin(50);
}  // namespace

void Wavefront::restart(size_t gates) noexcept {
  for (size_t gate = 0; gate < gates; ++gate) passed_[gate].store(0, std::memory_order_relaxed);
}

void Wavefront::enter(size_t gate, int chunk) noexcept {
  const auto is_open = [&] { return passed_[gate] == chunk; };
  if (is_open()) return;
  const auto deadline = std::chrono::steady_clock::now() + kSpin;
  while (std::chrono::steady_clock::now() < deadline) {
    if (is_open()) return;
  }
  std::unique_lock lock(mutex_);
  ++sleepers_;
  moved_.wait(lock, is_open);
  --sleepers_;
}

void Wavefront::leave(size_t gate, int chunk) noexcept {
  passed_[gate] = chunk + 1;
  if (sleepers_ == 0) return;
  std::lock_guard lock(mutex_);
  moved_.notify_all();
}

}  // namespace anr::cpu
