// Carries audio from an input device's thread to an output device's, at a constant delay, although
// their clocks differ.
//
// Each side's lag is the time of a callback less the duration of all audio up to it. A thread can
// only be late, so the least lag in a short window is the device's own, free of scheduling noise.
// The reader holds its lag a fixed cushion above the writer's:
//   - while the error is small it copies, so devices that share a clock lose no bit;
//   - once the error has grown, it resamples at a ratio that a PI controller steers;
//   - after a large error it jumps, which drops a backlog.
// Audio that is not there when due becomes silence, and is never played later.
//
// A device calls for each block with read(). One that has a queue of its own is instead given each
// block as early as possible, with read_ahead(), and one with no clock uses pass_on().
#pragma once
#include <atomic>
#include <memory>

#include "live/ring.hpp"
#include "signal/gap_filler.hpp"
#include "signal/sinc_filter.hpp"

namespace anr::live {

class ClockBridge {
 public:
  struct Stats {
    int64_t gaps = 0;
    double dropped_seconds = 0;
    double delay_seconds = 0;  // From capture to playback. 0 until the first window has ended.
    double drift = 0;          // By how much the input's clock is the faster, as a fraction.
  };

  // Each call brings one block of its side's format. Times are in seconds, on one clock.
  ClockBridge(const Format& input, const Format& output, double cushion_seconds);

  // Input thread. The first of the interleaved frames was captured at `captured`.
  void write(const float* frames, double now, double captured) noexcept;
  // Output thread. The first frame will be heard at `heard`.
  void read(float* const* audio, double now, double heard) noexcept;
  // Output thread. Reads the block that the device needs at `due`, and says so, if it is there or
  // can be waited for no longer.
  bool read_ahead(float* const* audio, double now, double due, double heard) noexcept;
  // Output thread. Reads the next block, and says so, if it is there.
  bool pass_on(float* const* audio, double now) noexcept;
  // Output thread.
  const Stats& stats() const noexcept { return stats_; }
  bool flowing() const noexcept { return flowing_; }

 private:
  struct Window {
    double writer_lag = kNoLag, reader_lag = kNoLag;
    double delay_sum = 0;
    int blocks = 0;
  };
  static constexpr double kNoLag = 1e300;

  double reader_lag(double now) const noexcept;
  int64_t needed_end() const noexcept;
  bool fetch(float* const* audio) noexcept;
  void advance() noexcept;
  void observe(double lag, double heard) noexcept;
  void end_window() noexcept;
  void jump(double seconds) noexcept;
  void steer(double error) noexcept;

  const Format input_, output_;
  const SincFilter filter_;
  const double nominal_step_, cushion_;
  Ring<float> ring_;
  std::atomic<double> writer_lag_{0}, capture_lag_{0};

  // The rest is the reader's.
  std::vector<float> interleaved_;
  Planar near_;  // The input around the block that is being read.
  GapFiller filler_;
  int64_t index_ = 0;  // The input frame of the next output is index_ + fraction_.
  double fraction_ = 0, step_;
  Window window_;
  int64_t seen_written_ = 0;
  double usual_reader_lag_ = 0, smooth_error_ = 0;
  double device_delay_ = 0;  // All of the delay that lies outside the cushion.
  int averaged_windows_ = 0;
  bool locked_ = false, steering_ = false, suspect_ = false, flowing_ = false;
  bool ahead_ = false;    // The reader uses read_ahead().
  bool guessed_ = false;  // The lock rests on one block, as no window has ended since.
  Stats stats_;
};

}  // namespace anr::live
