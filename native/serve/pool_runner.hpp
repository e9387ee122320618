// Drives one pool. Each step takes one hop from every lane that has any, so a call with a backlog
// delays nobody, and whatever arrives during a step joins the next one.
//
// A step that fails leaves the lanes as they were, so that another runner can take them over.
#pragma once
#include <mutex>

#include "core/slots.hpp"
#include "serve/exchange.hpp"

struct shim_pool_runner {
  // The slots have a depth of 1. A step that takes longer than the timeout has failed.
  shim_pool_runner(anr::Exchange& exchange, anr::Slots& slots, int wakeup, int64_t timeout_ns);

  const char* run() noexcept;

  // Any thread. None of these waits for the back end.
  void assign(int slot, int lane) noexcept;
  void release(int slot) noexcept;
  shim_runner_totals totals() noexcept;
  void stop() noexcept;

 private:
  // The lane that a slot serves.
  struct Assignment {
    anr::Lane* lane = nullptr;
    bool started = false;  // Whether the slot holds this lane's state yet.
    bool in_step = false;
  };

  bool gather() noexcept;
  void scatter(int64_t step_ns) noexcept;

  anr::Exchange& exchange_;
  anr::Slots& slots_;
  const int wakeup_;
  const int64_t timeout_ns_;
  std::atomic<bool> stopping_{false};
  std::vector<int> stepping_;   // The slots that have a hop in this step.
  std::vector<bool> answered_;  // Whether each worker must be woken after this step.

  std::mutex mutex_;  // Guards what follows.
  std::vector<Assignment> assignments_;
  int slots_in_use_ = 0;  // Up to the last one that has a lane.
  shim_runner_totals totals_{};
};

namespace anr {
using PoolRunner = shim_pool_runner;
}
