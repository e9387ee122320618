// The recurrent part of ONNX GRUs that run many short steps within one frame, as across frequency.
//
// A block runs one row in one direction, with the weights in registers and the state in shared
// memory, so a step costs one barrier. It is compiled with WIDTH units, each of which is summed by
// PARTS neighbouring threads, and with VECTORS groups of four terms for each thread.
#include "constants.cuh"
#include "network/activation.cuh"

using namespace anr;

constexpr int kMostSweeps = 8;
constexpr int kThreads = (WIDTH * PARTS + kWarp - 1) / kWarp * kWarp;
constexpr int kGates = 3 * WIDTH;  // In ONNX's order: update, reset, candidate.
constexpr int kStagedSteps = 10240 / kGates;

struct Sweep {
  const float* gates;     // [steps][rows][directions][kGates]: the input's share, with the biases.
  const float4* weights;  // [directions][3][VECTORS][kThreads]
  const float* bias;      // [directions][WIDTH]: the candidate's, which the reset gate scales.
  const float* first;     // [directions][rows][WIDTH]
  float* states;          // [steps][directions][rows][WIDTH]
  float* last;            // [directions][rows][WIDTH]
  int steps, rows, directions;
  int first_reversed;  // The directions from this one on run backwards.
};

// Sweeps that do not depend on each other. blockIdx.y chooses one.
struct Sweeps {
  Sweep each[kMostSweeps];
};

extern "C" __global__ void __launch_bounds__(kThreads) sweep(Sweeps sweeps) {
  __shared__ float staged[kStagedSteps][kGates];
  __shared__ float4 shared_state[2][VECTORS * PARTS];
  const Sweep sweep = sweeps.each[blockIdx.y];
  const int chains = sweep.directions * sweep.rows, chain = blockIdx.x;
  if (chain >= chains) return;
  const int direction = chain / sweep.rows, row = chain % sweep.rows;
  const int part = threadIdx.x % PARTS, unit = min(int(threadIdx.x) / PARTS, WIDTH - 1);
  const bool writes = part == 0 && threadIdx.x < WIDTH * PARTS;
  const auto position = [&](int step) {
    return direction < sweep.first_reversed ? step : sweep.steps - 1 - step;
  };

  float4 weights[3][VECTORS];
#pragma unroll
  for (int i = 0; i < 3 * VECTORS; ++i) {
    weights[i / VECTORS][i % VECTORS] =
        sweep.weights[(direction * 3 * VECTORS + i) * kThreads + threadIdx.x];
  }
  const float bias = sweep.bias[direction * WIDTH + unit];
  float state = sweep.first[chain * WIDTH + unit];
  for (int i = threadIdx.x; i < 4 * VECTORS * PARTS; i += kThreads) {
    reinterpret_cast<float*>(shared_state[0])[i] = i < WIDTH ? sweep.first[chain * WIDTH + i] : 0;
    reinterpret_cast<float*>(shared_state[1])[i] = 0;
  }

  for (int begin = 0; begin < sweep.steps; begin += kStagedSteps) {
    // A load from global memory takes longer than a step, so many steps' gates are loaded at once.
    const int count = min(kStagedSteps, sweep.steps - begin);
    const float* __restrict__ gates = sweep.gates + (row * sweep.directions + direction) * kGates;
#pragma unroll 12
    for (int i = threadIdx.x; i < count * kGates; i += kThreads) {
      staged[i / kGates][i % kGates] =
          gates[position(begin + i / kGates) * chains * kGates + i % kGates];
    }
    __syncthreads();
    for (int step = begin; step < begin + count; ++step) {
      const float* given = staged[step - begin] + unit;
      const float given_update = given[0], given_reset = given[WIDTH], given_new = given[2 * WIDTH];
      float sums[3] = {};
#pragma unroll
      for (int vector = 0; vector < VECTORS; ++vector) {
        const float4 h = shared_state[step % 2][vector * PARTS + part];
#pragma unroll
        for (int gate = 0; gate < 3; ++gate) {
          const float4 w = weights[gate][vector];
          sums[gate] = sums[gate] + w.x * h.x + w.y * h.y + w.z * h.z + w.w * h.w;
        }
      }
#pragma unroll
      for (int lanes = 1; lanes < PARTS; lanes *= 2) {
        for (float& sum : sums) sum += __shfl_xor_sync(kAllLanes, sum, lanes);
      }
      const float update = sigmoid(given_update + sums[0]), reset = sigmoid(given_reset + sums[1]);
      const float candidate = activate<TANH>(given_new + reset * (sums[2] + bias));
      state = candidate + update * (state - candidate);
      if (writes) {
        reinterpret_cast<float*>(shared_state[(step + 1) % 2])[unit] = state;
        sweep.states[(position(step) * chains + chain) * WIDTH + unit] = state;
      }
      __syncthreads();
    }
  }
  if (writes) sweep.last[chain * WIDTH + unit] = state;
}
