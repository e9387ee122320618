// Where the network's activations lie in global memory. A row is one hop of one slot.
//
// Most are dense, [slots][depth]. Those that later hops read lie in rings, [1 + slots * ring rows],
// and a GRU's state has two copies, [1 + slots * 2]. Row 0 of both stays zero, and stands for every
// hop before a stream began. So state is never cleared or moved, and an idle slot costs nothing.
#pragma once
#include "dsp.cuh"

namespace anr {

constexpr int kMaxHistory = kFilterTaps - 1;

// Where a slot's job finds its dense rows and the two copies of a GRU's state.
struct Rows {
  int count, first_dense;
  int old_state, new_state;

  __device__ static Rows of(const Dsp& dsp, int slot, const Step& step) {
    const int copies = 1 + 2 * slot;
    return {step.network_rows(), slot * dsp.depth,
            dsp.restarts_network(step) ? 0 : copies + step.copy, copies + (step.copy ^ 1)};
  }
};

// Indices into Item::rows. Index n, up to kMaxHistory, gives the ring's row of n hops ago.
enum { kDense = kMaxHistory + 1, kOldState, kNewState };

// One hop of one slot, which a block works on.
struct Item {
  int rows[kNewState + 1];

  __device__ bool runs() const { return rows[kDense] >= 0; }
  __device__ size_t row(int which) const { return unsigned(rows[which]); }

  __device__ static Item none() {
    Item item = {};
    item.rows[kDense] = -1;
    return item;
  }

  __device__ static Item of(const Dsp& dsp, int slot, const Step& step, int row) {
    const Rows job = Rows::of(dsp, slot, step);
    if (row < 0 || row >= job.count) return none();
    Item item;
    item.rows[kDense] = job.first_dense + row;
    item.rows[kOldState] = job.old_state;
    item.rows[kNewState] = job.new_state;
    const int size = dsp.ring_rows();
#pragma unroll
    for (int back = 0; back <= kMaxHistory; ++back) {
      const int hop = step.skipped + row - back, at = step.position + hop;
      const int wrapped = at < 0 ? at + size : at >= size ? at - size : at;
      item.rows[back] = step.age + hop < dsp.lookahead ? 0 : 1 + slot * size + wrapped;
    }
    return item;
  }
};

// The slots that a launch serves.
struct SlotRange {
  Dsp dsp;
  int first, end;

  // Looks up the block's run of kItems dense rows, and says whether any of them is part of a job.
  // This is a barrier for the block.
  template <int kItems>
  __device__ bool find_items(Item (&items)[kItems]) const {
    Item item = Item::none();
    if (threadIdx.x < kItems) {
      const int hops = dsp.end_hop - dsp.first_hop, index = blockIdx.x * kItems + threadIdx.x;
      if (const int slot = first + index / hops; slot < end) {
        const Step step = dsp.steps[slot];
        item = Item::of(dsp, slot, step, dsp.first_hop + index % hops - step.skipped);
      }
      items[threadIdx.x] = item;
    }
    return __syncthreads_or(item.runs());
  }
};

}  // namespace anr
