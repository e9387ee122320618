// The products of GRUs of ANR_HIDDEN units over many rows, on the tensor cores.
//
// Their operands are FP16. With ANR_TERMS = 2, each number is split into its nearest FP16 and the
// remainder, and three products of those keep 22 of FP32's 24 bits. With 1, it is only rounded.
// Sums and state are FP32 either way.
#include "network/gru.cuh"
#include "network/hardware.cuh"
#include "network/rows.cuh"

using namespace anr;

namespace {

constexpr int kHidden = ANR_HIDDEN, kTerms = ANR_TERMS;
constexpr int kThreads = 256, kWarps = kThreads / kWarp;
// A block computes kItems rows, and each of its warps computes kUnits units of them.
constexpr int kItems = 64, kRowTiles = kItems / 16, kUnits = 8;
constexpr int kSteps = kHidden / 16, kStepsAtOnce = 8;

// One lane's share of a piece of a weight matrix that is 8 rows by 16 inputs.
struct alignas(8 * kTerms) Fragment {
  uint2 terms[kTerms];
};

}  // namespace

struct Gru {
  const float* input;         // Dense rows.
  const float* weights;       // GruWeights.
  const Fragment* fragments;  // [input, recurrent][kHidden / 8][kSteps][gate][lane]
  float* states;
  float* output;  // Dense rows: of states from `whole_step`, of all three gates from `project`.
};

// GRUs that run side by side in one launch. blockIdx.z says which is the block's.
struct Grus {
  Gru at[2];
};

namespace {

// The input rows as FP16, in the order in which the lanes pass them to the tensor cores.
struct Operands {
  uint4 at[kStepsAtOnce][kRowTiles][kTerms][kWarp];
};

using Sums = float4[kRowTiles];

// Returns the FP16 pair nearest to x and y, and leaves the remainders in them. Values are clamped
// to the range of FP16, which only absurd input exceeds.
__device__ __forceinline__ unsigned take_halves(float& x, float& y) {
  constexpr float kLargest = 65504;
  const auto limited = [](float value) { return fminf(fmaxf(value, -kLargest), kLargest); };
  const unsigned halves = to_halves({limited(x), limited(y)});
  const float2 taken = from_halves(halves);
  x -= taken.x, y -= taken.y;
  return halves;
}

// Each item's row is scaled by its entry in `scales`, if there are any.
__device__ __forceinline__ void fetch(Operands& operands, const Item* items, const float* rows,
                                      int which, const float* scales, int first_step) {
  static_assert(kWarps == kStepsAtOnce);
  const int lane = threadIdx.x % kWarp, step = threadIdx.x / kWarp;
  float4 values[2 * kRowTiles];
#pragma unroll
  for (int i = 0; i < 2 * kRowTiles; ++i) {
    const Item& item = items[8 * i + lane / 4];
    const float4* row = reinterpret_cast<const float4*>(rows) + item.row(which) * (kHidden / 4);
    values[i] = item.runs() ? row[4 * (first_step + step) + lane % 4] : float4{};
  }
#pragma unroll
  for (int i = 0; scales && i < 2 * kRowTiles; ++i) {
    const float scale = scales[8 * i + lane / 4];
    values[i] = {values[i].x * scale, values[i].y * scale, values[i].z * scale,
                 values[i].w * scale};
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < kRowTiles * kTerms; ++i) {
    float4 &upper = values[i / kTerms * 2], &lower = values[i / kTerms * 2 + 1];
    operands.at[step][i / kTerms][i % kTerms][lane] = {
        take_halves(upper.x, upper.y), take_halves(lower.x, lower.y), take_halves(upper.z, upper.w),
        take_halves(lower.z, lower.w)};
  }
  __syncthreads();
}

__device__ __forceinline__ void add_step(const uint4 (&rows)[kRowTiles][kTerms][kWarp],
                                         const Fragment (&weights)[3], Sums* (&gates)[3]) {
#pragma unroll
  for (int tile = 0; tile < kRowTiles; ++tile) {
#pragma unroll
    for (int term = 0; term < kTerms; ++term) {
      const uint4 a = rows[tile][term][threadIdx.x % kWarp];
#pragma unroll
      for (int i = 0; i < 3 * (kTerms - term); ++i) {
        multiply_add((*gates[i % 3])[tile], a, weights[i % 3].terms[i / 3]);
      }
    }
  }
}

// Adds a matrix's product with the items' rows to the sums of the warp's units.
__device__ __forceinline__ void multiply(Operands& operands, const Item* items, const float* rows,
                                         int which, const Fragment* matrix, Sums& z, Sums& r,
                                         Sums& n, const float* scales = nullptr) {
  const int warp = blockIdx.y * kWarps + threadIdx.x / kWarp;
  const Fragment* own = matrix + warp * kSteps * 3 * kWarp + threadIdx.x % kWarp;
  Sums* gates[3] = {&z, &r, &n};
#pragma unroll 1
  for (int first = 0; first < kSteps; first += kStepsAtOnce) {
    fetch(operands, items, rows, which, scales, first);
#pragma unroll
    for (int step = 0; step < kStepsAtOnce; ++step, own += 3 * kWarp) {
      add_step(operands.at[step], {own[0], own[kWarp], own[2 * kWarp]}, gates);
    }
  }
}

// Calls `visit(item, unit, pair)` for the thread's rows. `pair(sums)` gives that unit and the next.
template <class Visit>
__device__ __forceinline__ void for_each_row(const Item* items, Visit visit) {
  const int lane = threadIdx.x % kWarp;
  const int unit = (blockIdx.y * kWarps + threadIdx.x / kWarp) * kUnits + lane % 4 * 2;
#pragma unroll
  for (int i = 0; i < 2 * kRowTiles; ++i) {
    const Item& item = items[8 * i + lane / 4];
    if (!item.runs()) continue;
    visit(item, unit, [i](const Sums& sums) {
      const float4 four = sums[i / 2];
      return i % 2 ? float2{four.z, four.w} : float2{four.x, four.y};
    });
  }
}

__device__ __forceinline__ float2& pair_at(float* address) {
  return *reinterpret_cast<float2*>(address);
}

}  // namespace

// Computes the input's product and adds its bias. The kernels of recurrence.cu do the rest.
extern "C" __global__ void __launch_bounds__(kThreads, 2) project(SlotRange slots, Grus grus) {
  __shared__ Operands operands;
  __shared__ Item items[kItems];
  if (!slots.find_items(items)) return;
  const Gru gru = blockIdx.z ? grus.at[1] : grus.at[0];
  const GruWeights<kHidden> weights = {gru.weights};
  Sums z = {}, r = {}, n = {};
  multiply(operands, items, gru.input, kDense, gru.fragments, z, r, n);
  for_each_row(items, [&](const Item& item, int unit, auto pair) {
    const Gates first = weights.input_bias(unit), second = weights.input_bias(unit + 1);
    float* out = gru.output + item.row(kDense) * 3 * kHidden + unit;
    pair_at(out) = pair(z) + float2{first.z, second.z};
    pair_at(out + kHidden) = pair(r) + float2{first.r, second.r};
    pair_at(out + 2 * kHidden) = pair(n) + float2{first.n, second.n};
  });
}

// Computes both products and the new state, for slots of depth 1.
extern "C" __global__ void __launch_bounds__(kThreads, 2) whole_step(SlotRange slots, Grus grus) {
  __shared__ Operands operands;
  __shared__ Item items[kItems];
  __shared__ float retentions[kItems];
  if (!slots.find_items(items)) return;
  if (threadIdx.x < kItems) {  // The barriers of the first product come before these are read.
    const Item& item = items[threadIdx.x];
    retentions[threadIdx.x] = item.runs() ? slots.dsp.retentions[item.row(kDense)] : 1;
  }
  const Gru gru = blockIdx.z ? grus.at[1] : grus.at[0];
  const GruWeights<kHidden> weights = {gru.weights};
  const Fragment* recurrent = gru.fragments + GruWeights<kHidden>::kMatrix / 4;
  Sums z = {}, r = {}, input_n = {}, recurrent_n = {};
  multiply(operands, items, gru.input, kDense, gru.fragments, z, r, input_n);
  multiply(operands, items, gru.states, kOldState, recurrent, z, r, recurrent_n, retentions);
  for_each_row(items, [&](const Item& item, int unit, auto pair) {
    const auto next = [&](int u, float float2::*half) {
      const Gates input = {pair(z).*half, pair(r).*half, pair(input_n).*half};
      return next_state(input + weights.input_bias(u),
                        Gates{0, 0, pair(recurrent_n).*half} + weights.recurrent_bias(u),
                        gru.states[item.row(kOldState) * kHidden + u] * retentions[&item - items]);
    };
    const float2 state = {next(unit, &float2::x), next(unit + 1, &float2::y)};
    pair_at(gru.states + item.row(kNewState) * kHidden + unit) = state;
    pair_at(gru.output + item.row(kDense) * kHidden + unit) = state;
  });
}
