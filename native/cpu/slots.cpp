#include "cpu/slots.hpp"

#include <algorithm>

#include "core/denormals.hpp"
#include "core/error.hpp"
#include "core/samples.hpp"

namespace anr::cpu {
namespace {

// Clips run in groups that are wide enough to share the recurrent weights, and narrow enough for
// their states to stay in the cache from one hop to the next.
constexpr int kClipGroup = 12;
// One thread finishes fewer streams than this before another has woken and read the weights.
constexpr int kStreamsPerThread = 4;
// The longest step takes about a sixth of a chunk's time, so more threads would only queue for it.
constexpr int kThreadsPerClip = 6;
// States up to this size are paged in at once. Larger ones are paged in as slots get used.
constexpr size_t kEagerFloats = size_t(8) << 20;

int divide_up(int count, int divisor) { return (count + divisor - 1) / divisor; }

int useful_threads(const shim_slots_view& view, int threads) {
  const int64_t most = view.depth == 1 ? view.capacity / kStreamsPerThread
                                       : int64_t(view.capacity) * kThreadsPerClip;
  return int(std::max<int64_t>(1, std::min<int64_t>(threads, most)));
}

const shim_slots_view& checked(const shim_slots_view& view, const Model& model) {
  require(view.capacity > 0 && view.depth > 0 && view.banks > 0, "the slots have no room");
  require(view.sample_rate == kSampleRate && view.hop == kHop && view.delay == model.delay(),
          "the slots' rate, hop or delay is not the model's");
  return view;
}

int max_hops(const shim_slots_view& view) {
  return int(std::min<int64_t>(kMaxFrames, int64_t(view.capacity) * view.depth));
}

}  // namespace

Slots::Slots(const shim_slots_view& buffers, std::shared_ptr<const Model> model, int threads,
             Probe probe)
    : anr::Slots(checked(buffers, *model)),
      model_(std::move(model)),
      handoff_(model_.get()),
      probe_(probe),
      state_size_(Chunk::state_size(*model_)),
      scratch_size_(Chunk::scratch_size(*model_, max_hops(view))),
      workers_(useful_threads(view, threads)),
      states_(state_size_ * view.capacity),
      scratch_(scratch_size_ * workers_.size()),
      hops_seen_(view.capacity, -1),
      wavefront_(view.depth > 1 ? size_t(view.capacity) * Chunk::step_count(*model_) : 0) {
  active_.reserve(view.capacity);
  if (view.depth == 1) {
    scratch_.touch();
    if (states_.size() <= kEagerFloats) states_.touch();
  }
}

void Slots::check_swap(const Model& next) const {
  require(next.can_replace(*model_), "the new model has other layers or another instruction set");
}

void Slots::swap(std::shared_ptr<const Model> next) {
  check_swap(*next);
  handoff_.exchange(next.get());
  model_ = std::move(next);
}

shim_status Slots::submit(int bank) noexcept {
  find_active(bank);
  if (active_.empty()) return SHIM_OK;
  const Model& model = *handoff_.acquire();
  const Split work = split(bank);
  if (work.overlaps) wavefront_.restart(size_t(work.groups) * Chunk::step_count(model));
  workers_.for_each(work.groups * work.chunks,
                    [&](int task, int worker) { run_chunk(model, bank, work, task, worker); });
  for (const int slot : active_) {
    const int seen = std::max<int>(hops_seen_[slot], 0) + job(bank, slot).hops;
    hops_seen_[slot] = int8_t(std::min(seen, model.lookahead));
  }
  handoff_.release();
  return SHIM_OK;
}

void Slots::find_active(int bank) noexcept {
  active_.clear();
  for (int slot = 0; slot < view.capacity; ++slot) {
    const shim_job& asked = job(bank, slot);
    bool runs = asked.hops > 0;
    if (view.depth == 1) {
      if (runs && find_bad_sample(input(bank, slot), kHop) >= 0) {
        report(bank, slot) = {1, 0};
        runs = false;
      }
      if (!runs) std::fill_n(output(bank, slot), kHop, 0.0f);
    }
    if (!runs) continue;
    if (asked.fresh) hops_seen_[slot] = -1;
    active_.push_back(slot);
  }
}

Slots::Split Slots::split(int bank) const noexcept {
  const int streams = int(active_.size());
  int hops = 0;
  for (const int slot : active_) hops = std::max(hops, job(bank, slot).hops);
  int groups = divide_up(streams, hops == 1 ? kMaxFrames : kClipGroup);
  const int threads = std::clamp(streams / kStreamsPerThread, 1, workers_.size());
  groups = std::min(round_up(groups, threads), streams);
  // Only a few threads can overlap on one group without queueing, so more threads get more groups.
  if (hops > 1)
    groups = std::clamp(divide_up(workers_.size(), kThreadsPerClip / 2), groups, streams);
  const int turns = kMaxFrames / divide_up(streams, groups), chunks = divide_up(hops, turns);
  return {groups, turns, chunks, chunks > 1 && workers_.size() > 1};
}

void Slots::run_chunk(const Model& model, int bank, const Split& work, int task,
                      int worker) noexcept {
  const NoDenormals no_denormals;
  const int group = task % work.groups, index = task / work.groups;
  const size_t first = active_.size() * group / work.groups;
  const size_t end = active_.size() * (group + 1) / work.groups;

  Chunk chunk(model, scratch_.data() + scratch_size_ * worker, probe_);
  const int last_hop = std::min((index + 1) * work.chunk_turns, view.depth);
  for (int hop = index * work.chunk_turns; hop < last_hop; ++hop) {
    for (size_t i = first; i < end; ++i) {
      const int slot = active_[i], seen = hops_seen_[slot];
      if (hop >= job(bank, slot).hops) continue;
      chunk.add({states_.data() + state_size_ * slot, input(bank, slot) + size_t(hop) * kHop,
                 output(bank, slot) + size_t(hop) * kHop, &job(bank, slot),
                 &report(bank, slot, hop), seen < 0 && hop == 0,
                 std::max(seen, 0) + hop < model.lookahead});
    }
    chunk.end_turn();
  }
  // The group's later chunks are then empty too, so none of them waits for this one.
  if (chunk.empty()) return;

  const int steps = Chunk::step_count(model);
  for (int step = 0; step < steps; ++step) {
    const size_t gate = size_t(group) * steps + step;
    if (work.overlaps) wavefront_.enter(gate, index);
    chunk.run_step(step);
    if (work.overlaps) wavefront_.leave(gate, index);
  }
}

}  // namespace anr::cpu
