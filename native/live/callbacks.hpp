// What the devices' callbacks do: process, conceal, bypass, mute, meter and record.
//
// Devices on one clock share a callback, duplex(). Otherwise capture() processes, and playback()
// takes the result from a clock bridge.
#pragma once
#include <optional>

#include "live/clock_bridge.hpp"
#include "live/monitor.hpp"
#include "live/worker.hpp"

struct shim_live {
  // Borrows the monitor and the processor, whose calls each bring exactly one block.
  shim_live(anr::Processor& processor, anr::live::Monitor& monitor, const shim_live_setup& setup);

  // Brings one interleaved block of each side that is not null. Until attach(), it only plays
  // silence.
  void callback(const float* input, float* output, const shim_device_times& times,
                bool xrun) noexcept;

  // For an output that does not call back. Each fills one block if ClockBridge's read_ahead() or
  // pass_on() gives one, and says whether it did.
  bool play_ahead(float* output, double now, double due, double heard) noexcept;
  bool pass_on(float* output, double now) noexcept;
  // Output thread. The device's own queue has run empty.
  void count_underflow() noexcept;

  const anr::Format& input_format() const noexcept { return format_; }
  anr::Format output_format() const noexcept { return setup_.output; }
  double cushion_seconds() const noexcept { return setup_.cushion_seconds; }

  void attach() noexcept { attached_ = true; }
  // This is final. Afterwards nothing that was borrowed is used, so it can all be freed even if
  // a stream cannot be closed.
  void detach() noexcept;

  // Frames of delay between the callbacks' own input and output, the bridge left aside.
  int latency() const noexcept { return processor_.latency(); }

 private:
  void duplex(const float* input, float* output, const shim_device_times& times) noexcept;
  void capture(const float* input, const shim_device_times& times) noexcept;
  void playback(float* output, const shim_device_times& times) noexcept;
  template <class Read>
  bool play(float* output, Read read) noexcept;
  void process(const float* input) noexcept;
  void apply_mute() noexcept;
  void account(double seconds, shim_status status) noexcept;
  bool is_stale(double age, double now) noexcept;
  void emit(const anr::Planar& audio, float* output) const noexcept;

  anr::live::Monitor& monitor_;
  std::atomic<bool> attached_{false};
  std::atomic<int> in_callback_{0};
  const shim_live_setup setup_;
  const anr::Format format_;
  const double block_seconds_;
  const std::unique_ptr<anr::live::Worker> worker_;
  anr::Processor& processor_;  // The worker, if there is one.
  anr::Concealer concealer_;
  anr::DryMix bypass_;
  anr::Ramp gain_;
  anr::Planar audio_;
  std::vector<float> interleaved_;
  double worker_seconds_ = 0;
  double usual_age_ = 1e300, last_capture_ = 0;

  std::optional<anr::live::ClockBridge> bridge_;
  anr::Planar played_;
  double lead_ = 0;  // From a callback until its output is heard, by the last plausible report.
};

namespace anr::live {
using Callbacks = shim_live;
}
