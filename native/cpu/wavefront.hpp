// Lets threads take consecutive chunks of the same streams through the network at once. A chunk may
// enter a step as soon as the chunk before it has left that step, so the threads follow each other
// through the stages, and each keeps its own activations in its own cache.
#pragma once
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <vector>

namespace anr::cpu {

class Wavefront {
 public:
  // A gate is a counter that admits chunks in order. Each step of each group of streams has one.
  explicit Wavefront(size_t gates) : passed_(gates) {}

  // Must not be called while a thread is between enter() and leave().
  void restart(size_t gates) noexcept;
  // Returns when all earlier chunks have left. Other threads must be at work on them.
  void enter(size_t gate, int chunk) noexcept;
  void leave(size_t gate, int chunk) noexcept;

 private:
  std::vector<std::atomic<int>> passed_;
  std::atomic<int> sleepers_{0};
  std::mutex mutex_;
  std::condition_variable moved_;
};

}  // namespace anr::cpu
