// Denoises whole clips that are in memory. Each channel of a clip is a lane; a slot takes the next
// lane as soon as its own ends, longest first. While the back end works on one bank, threads empty
// and refill the others, resampling on the way, so memory does not grow with the audio.
#pragma once
#include <atomic>
#include <vector>

#include "bindings/batch.h"
#include "core/slots.hpp"
#include "core/workers.hpp"
#include "signal/band_fill.hpp"
#include "signal/resampler.hpp"

struct shim_batch {
  shim_batch(anr::Slots& slots, std::vector<shim_lane> lanes, int sample_rate, float dry,
             float post_filter, int threads);
  ~shim_batch();

  // Gives SHIM_PENDING while there is more to do.
  shim_status step() noexcept;

 private:
  // One side of a slot: where it stands in its lane.
  struct Cursor {
    anr::Resampler resampler;
    int64_t frame = 0;
  };
  struct Seat {
    Cursor in, out;
    anr::BandFill band_fill;
    const shim_lane* lane = nullptr;  // The one being fed; an earlier one may still be coming out.
    int64_t hops_left = 0;
  };

  bool assign_jobs(int bank) noexcept;
  void fill(int bank, int slot, float* scratch) noexcept;
  void drain(int bank, int slot, float* scratch) noexcept;
  const shim_lane*& lane_in(int bank, int slot) noexcept;

  anr::Slots& slots_;
  std::vector<shim_lane> lanes_;
  const float dry_, post_filter_;
  const anr::RoundTrip trip_;
  const anr::Resampler untouched_way_out_;
  const int scratch_frames_;
  std::vector<Seat> seats_;
  std::vector<const shim_lane*> lanes_in_banks_;
  anr::Workers workers_;
  std::vector<float> scratch_;
  size_t next_lane_ = 0;
  int64_t submitted_ = 0, collected_ = 0;
  std::atomic<bool> found_bad_sample_{false};
};

namespace anr {
using Batch = shim_batch;
}
