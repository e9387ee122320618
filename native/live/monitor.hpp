// What the audio threads and the rest of the program share: counters, meters, the switches and the
// recording. It outlasts the Callbacks, which are made anew whenever the devices are opened.
#pragma once
#include <atomic>

#include "live/ring.hpp"
#include "live/types.h"

namespace anr::live {

// A value that one thread at a time changes and any may read.
class Gauge {
 public:
  operator double() const noexcept { return value_.load(std::memory_order_relaxed); }
  void set(double value) noexcept { value_.store(value, std::memory_order_relaxed); }
  void add(double amount) noexcept { set(*this + amount); }
  // Moves towards `value` by a share of the way. The floor keeps denormals away in silence.
  void follow(double value, double share) noexcept { add(share * (value + 1e-30 - *this)); }

 private:
  static_assert(std::atomic<double>::is_always_lock_free);
  std::atomic<double> value_{0};
};

// The mean square of a signal, over about 50 ms.
struct Meter : Gauge {
  void measure(const float* samples, int count, double seconds) noexcept {
    double energy = 0;
    for (int i = 0; i < count; ++i) energy += samples[i] * samples[i];
    follow(energy / count, seconds / (seconds + 0.05));
  }
};

}  // namespace anr::live

struct shim_monitor {
  explicit shim_monitor(int64_t recording_samples)
      : recording(recording_samples), records(recording_samples > 0) {}

  // Written on the input's thread.
  anr::live::Gauge frames, late_frames, unrecorded_frames, stale_seconds;
  anr::live::Gauge load, longest_seconds;
  anr::live::Meter input, aligned_input, output;
  std::atomic<bool> processor_failed{false};
  anr::live::Ring<float> recording;
  const bool records;

  // Written on the output's thread.
  anr::live::Gauge output_blocks, skipped_seconds, device_delay_seconds, drift;

  std::atomic<int64_t> xruns{0};
  std::atomic<bool> bypass{false}, muted{false};
};

namespace anr::live {
using Monitor = shim_monitor;
}
