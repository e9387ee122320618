// Runs all layers except the GRUs over many rows at once, with one kernel for each run of layers.
#include "network/layers.cuh"

using namespace anr;

// A block takes kItems rows, and the part that blockIdx.y names.
template <int kThreads, int kParts, int kItems, int kSharedFloats, class Layers>
__device__ __forceinline__ void run_layers(const SlotRange& slots, const float* weights,
                                           Layers layers) {
  __shared__ float4 tiles[kSharedFloats / 4];
  __shared__ Item items[kItems];
  if (!slots.find_items(items)) return;
  layers(Block<kThreads, kParts, kItems>{&tiles[0].x, weights, items, int(blockIdx.y)});
}

// The kernels, generated from the plan by anr/backends/cuda/batch_program.py.
#include "generated/batch.cuh"
