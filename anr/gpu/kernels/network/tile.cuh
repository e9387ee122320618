// A block's share of the activations, in shared memory, and the copies to and from global memory.
//
// A block works on kItems rows, and on one of kParts equal parts of each activation. The generated
// code that calls these functions and those of layers.cuh places the tiles and the barriers.
#pragma once
#include "network/rows.cuh"

namespace anr {

template <int kThreads_, int kParts_, int kItems_>
struct Block {
  static constexpr int kThreads = kThreads_, kParts = kParts_, kItems = kItems_;

  float* shared;
  const float* weights;
  const Item* items;
  int part;

  // The block's threads together call `visit(item, index)` for each item and index below kCount.
  template <int kCount, class Visit>
  __device__ __forceinline__ void for_each(Visit visit) const {
    constexpr unsigned kTotal = kItems * kCount;
#pragma unroll 4
    for (unsigned first = 0; first < kTotal; first += kThreads) {
      const unsigned i = first + threadIdx.x;
      if (i < kTotal) visit(kItems > 1 ? int(i / kCount) : 0, int(kItems > 1 ? i % kCount : i));
    }
  }
};

// kSize floats for each item, with margins from the neighbouring parts that a convolution needs.
template <int kOffset, int kSize_, int kBefore_, int kAfter_>
struct Tile {
  static constexpr int kSize = kSize_, kBefore = kBefore_;
  static constexpr int kSpan = kBefore_ + kSize_ + kAfter_;
  static constexpr int kVector = (kSize_ | kBefore_ | kAfter_) % 4 == 0 ? 4 : 1;  // Copied at once.

  // `index` counts from the start of the block's own part.
  template <class B>
  __device__ static float* at(const B& block, int item, int index) {
    return block.shared + kOffset + item * ((kSpan + 3) / 4 * 4) + kBefore + index;
  }
};

// Floats that are aligned so that one instruction loads or stores them all.
template <int kCount>
struct alignas(4 * kCount) Vector {
  float at[kCount];

  __device__ static Vector& in(float* address) { return *reinterpret_cast<Vector*>(address); }
  __device__ static Vector from(const float* address) {
    return *reinterpret_cast<const Vector*>(address);
  }
};

template <class To, int kWhich, class B>
__device__ __forceinline__ void load(const B& block, const float* rows) {
  using V = Vector<To::kVector>;
  constexpr int kWhole = To::kSize * B::kParts;
  block.template for_each<To::kSpan / To::kVector>([&](int item, int i) {
    const int index = i * To::kVector - To::kBefore, in_row = block.part * To::kSize + index;
    const Item& source = block.items[item];
    V value = {};
    if (source.runs() && unsigned(in_row) < kWhole) {
      value = V::from(rows + source.row(kWhich) * kWhole + in_row);
    }
    V::in(To::at(block, item, index)) = value;
  });
}

template <class From, int kWhich, class B>
__device__ __forceinline__ void store(const B& block, float* rows) {
  using V = Vector<From::kVector>;
  block.template for_each<From::kSize / From::kVector>([&](int item, int i) {
    if (!block.items[item].runs()) return;
    float* part = rows + (block.items[item].row(kWhich) * B::kParts + block.part) * From::kSize;
    V::in(part + i * From::kVector) = V::from(From::at(block, item, i * From::kVector));
  });
}

// The input of a sum along time goes into its ring tap by tap, as each later hop reads one tap.
template <class From, int kTaps, class B>
__device__ __forceinline__ void store_taps(const B& block, float* ring) {
  constexpr int kShare = From::kSize / kTaps;
  block.template for_each<From::kSize>([&](int item, int i) {
    if (!block.items[item].runs()) return;
    const int tap = i / kShare, index = i % kShare;
    const size_t run = (block.items[item].row(0) * kTaps + tap) * B::kParts + block.part;
    ring[run * kShare + index] = *From::at(block, item, index * kTaps + tap);
  });
}

}  // namespace anr
