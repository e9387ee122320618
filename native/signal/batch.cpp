#include "signal/batch.hpp"

#include <algorithm>

#include "core/samples.hpp"
#include "signal/dry_mix.hpp"
#include "signal/interleaved.hpp"

using namespace anr;

namespace {
// Audio is moved in pieces that stay in the cache from one pass to the next.
constexpr int kPiece = 4 * kHop;
}  // namespace

shim_batch::shim_batch(Slots& slots, std::vector<shim_lane> lanes, int sample_rate, float dry,
                       float post_filter, int threads)
    : slots_(slots),
      lanes_(std::move(lanes)),
      dry_(dry),
      post_filter_(post_filter),
      trip_(sample_rate, kSampleRate, slots.view.delay),
      untouched_way_out_(trip_.way_out(0, kPiece)),
      scratch_frames_(trip_.outer_frames(kPiece) + 1),
      seats_(std::min<size_t>(slots.view.capacity, lanes_.size()),
             Seat{{trip_.way_in(scratch_frames_)}, {untouched_way_out_}, BandFill(sample_rate)}),
      lanes_in_banks_(slots.view.banks * seats_.size()),
      workers_(std::min(threads, int(seats_.size()))),
      scratch_(size_t(workers_.size()) * scratch_frames_) {
  std::stable_sort(lanes_.begin(), lanes_.end(),
                   [](const shim_lane& a, const shim_lane& b) { return a.frames > b.frames; });
  std::fill_n(slots.view.jobs, size_t(slots.view.banks) * slots.view.capacity, shim_job{});
}

shim_batch::~shim_batch() {
  while (collected_ < submitted_)
    slots_.wait(int(collected_++ % slots_.view.banks), Slots::kForever);
}

shim_status shim_batch::step() noexcept {
  const int banks = slots_.view.banks;
  const auto for_each_seat = [&](auto move, int bank) {
    workers_.for_each(int(seats_.size()), [&](int slot, int worker) {
      (this->*move)(bank, slot, &scratch_[size_t(worker) * scratch_frames_]);
    });
  };
  shim_status status;
  if (const int bank = int(submitted_ % banks);
      submitted_ - collected_ < banks && assign_jobs(bank)) {
    for_each_seat(&Batch::fill, bank);
    if (found_bad_sample_) return SHIM_BAD_SAMPLE;
    status = slots_.submit(bank);
    if (status == SHIM_OK) ++submitted_;
  } else if (collected_ < submitted_) {
    const int oldest = int(collected_++ % banks);
    status = slots_.wait(oldest, Slots::kForever);
    if (status == SHIM_OK) for_each_seat(&Batch::drain, oldest);
  } else {
    return SHIM_OK;
  }
  return status == SHIM_OK ? SHIM_PENDING : status;
}

const shim_lane*& shim_batch::lane_in(int bank, int slot) noexcept {
  return lanes_in_banks_[bank * seats_.size() + slot];
}

bool shim_batch::assign_jobs(int bank) noexcept {
  bool any = false;
  for (int slot = 0; slot < int(seats_.size()); ++slot) {
    Seat& seat = seats_[slot];
    const bool fresh = seat.hops_left == 0 && next_lane_ < lanes_.size();
    if (fresh) {
      seat.lane = &lanes_[next_lane_++];
      seat.hops_left = (untouched_way_out_.missing(seat.lane->frames) + kHop - 1) / kHop;
    }
    const int hops = int(std::min<int64_t>(seat.hops_left, slots_.view.depth));
    seat.hops_left -= hops;
    slots_.job(bank, slot) = {hops, fresh, /*safeguards=*/0, 0, post_filter_};
    lane_in(bank, slot) = seat.lane;
    any |= hops > 0;
  }
  return any;
}

void shim_batch::fill(int bank, int slot, float* scratch) noexcept {
  const shim_job& job = slots_.job(bank, slot);
  const shim_lane& lane = *lane_in(bank, slot);
  auto& [resampler, frame] = seats_[slot].in;
  BandFill& band_fill = seats_[slot].band_fill;
  if (job.fresh) resampler.reset(), band_fill.reset(), frame = 0;
  for (int done = 0, total = job.hops * kHop; done < total; done += kPiece) {
    const int count = std::min(kPiece, total - done), wanted = int(resampler.missing(count));
    const int real = int(std::min<int64_t>(wanted, lane.frames - frame));
    if (real > 0)
      Interleaved::copy(lane.input + frame * lane.stride, lane.stride, scratch, 1, real);
    std::fill(scratch + real, scratch + wanted, 0.0f);
    if (find_bad_sample(scratch, real) >= 0) found_bad_sample_ = true;
    frame += real;
    resampler.write(scratch, wanted);
    float* hops = slots_.input(bank, slot) + done;
    resampler.read(hops, count);
    band_fill.add(hops, count / kHop);
  }
}

void shim_batch::drain(int bank, int slot, float* scratch) noexcept {
  const shim_job& job = slots_.job(bank, slot);
  const shim_lane& lane = *lane_in(bank, slot);
  auto& [resampler, frame] = seats_[slot].out;
  if (job.fresh) resampler.reset(), frame = 0;
  for (int done = 0, total = job.hops * kHop; done < total && frame < lane.frames; done += kPiece) {
    resampler.write(slots_.output(bank, slot) + done, std::min(kPiece, total - done));
    const int count = int(std::min(resampler.available(), lane.frames - frame));
    resampler.read(scratch, count);
    if (dry_ != 0) {
      const float* input = lane.input + frame * lane.stride;
      for (int i = 0; i < count; ++i)
        scratch[i] = mix(scratch[i], input[size_t(i) * lane.stride], dry_);
    }
    Interleaved::copy(scratch, 1, lane.output + frame * lane.stride, lane.stride, count);
    frame += count;
  }
}
