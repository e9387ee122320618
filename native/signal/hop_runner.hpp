// Slots as a processor: 48 kHz, whole hops, one slot for each channel.
#pragma once
#include <atomic>

#include "core/processor.hpp"
#include "core/slots.hpp"
#include "signal/band_fill.hpp"

namespace anr {

class HopRunner final : public Processor {
 public:
  // Borrows the slots. The audio was resampled from `source_rate`.
  HopRunner(Slots& slots, int channels, int max_hops, int source_rate);

  shim_status process(float* const* audio, int frames) noexcept override;
  void reset() noexcept override;
  int latency() const noexcept override { return slots_.view.delay; }
  const char* failure() const noexcept override { return slots_.failure(); }

  // Any thread.
  void set_post_filter(float strength) noexcept { post_filter_ = strength; }

 private:
  Slots& slots_;
  std::vector<BandFill> fills_;
  std::atomic<float> post_filter_{0};
  bool fresh_ = true;
};

}  // namespace anr
