// GRU layers.
//
// One stream is bound by reading weights, so each recurrent weight that it reads serves two steps.
// The matrix is split into a lower and an upper triangle of blocks. A step that goes up through the
// blocks already knows the new state of all units before the block in hand, so as it multiplies the
// lower triangle by the old state it multiplies it by the new one too, and carries that over. The
// next step then needs only the upper triangle; it goes down, and carries over the upper product.
//
// Several streams share each weight anyway. They sum the same two parts, and so give the same bits.
#pragma once
#include "cpu/kernels/product.hpp"

namespace anr::cpu {
namespace {

constexpr int kBlock = kPanel;
constexpr int kGateVectors = 3 * kPanelVectors;
constexpr int kGates = 3 * kBlock;
// Up to this many rows, the sums of all three gates fit in registers.
constexpr int kWideRows = kTileRows / 3;

// The strip of a block's three panels, which start after `skipped` inputs' weights.
template <class Weight>
ANR_INLINE Strip<Weight> panels(const Gru::Part& part, ptrdiff_t skipped, Rows<const float> x,
                                int x_step, int inputs) {
  const Weight* weights = static_cast<const Weight*>(part.weights) + skipped * kBlock;
  return {weights, part.gate_step, x, x_step, inputs};
}

// The part of a block's lower panels for `count` units from `first` on.
template <class Weight>
ANR_INLINE Strip<Weight> lower(const Gru& gru, int block, Rows<const float> state, int first,
                               int count) {
  const ptrdiff_t skipped = kBlock * block * (block + 1) / 2 + first;
  return panels<Weight>(gru.lower, skipped, {state.data + first, state.stride}, 1, count);
}

template <class Weight>
ANR_INLINE Strip<Weight> upper(const Gru& gru, int block, Rows<const float> state) {
  const int later = gru.units / kBlock - 1 - block;
  return panels<Weight>(gru.upper, kBlock * later * (later - 1) / 2,
                        {state.data + gru.units - 1, state.stride}, -1, kBlock * later);
}

// `next` is where the weights that are needed after these start.
template <class Weight>
void run_block(Strip<Weight> strip, const float* bias, Rows<float> y, int rows, const void* next) {
  if (rows <= kWideRows) {
    const Sink sink{bias, y, kGates - kLanes, kLanes, false};
    return run_tiles<kWideRows, kGateVectors>(strip, sink, 0, rows, 1);
  }
  const Tiling tiling(rows);
  for (int gate = 0; gate < 3; ++gate) {
    const int column = gate * kBlock;
    const Sink sink{
        bias ? bias + column : nullptr, {y.data + column, y.stride}, kLanes, kLanes, false};
    Strip<Weight> panel = strip;
    panel.weights += gate * strip.panel_step;
    run_panel<kPanelVectors>(panel, sink, tiling,
                             gate < 2 ? panel.weights + strip.panel_step : next);
  }
}

template <class Weight>
void gru_gates_as(const Gru& gru, Rows<const float> x, Rows<float> gates, int rows) {
  for (int block = 0; block < gru.units / kBlock; ++block) {
    const auto strip = panels<Weight>(gru.input, ptrdiff_t(block) * gru.inputs, x, 1, gru.inputs);
    run_block(strip, gru.input_bias + block * kGates, {gates.data + block * kGates, gates.stride},
              rows, strip.weights + gru.inputs * kBlock);
  }
}

// The new state of `count` units, at most a vector of them, whose gates lie `step` apart.
ANR_INLINE void update_units(const float* gates, const float* recurrent, ptrdiff_t step,
                             const float* before, float* after, int count) {
  const Vec keep = sigmoid(load(gates, count) + load(recurrent, count));
  const Vec reset = sigmoid(load(gates + step, count) + load(recurrent + step, count));
  const Vec fresh =
      tanh(fused(reset, load(recurrent + 2 * step, count), load(gates + 2 * step, count)));
  store(after, fused(keep, load(before, count) - fresh, fresh), count);
}

// The new state of one block.
ANR_INLINE void update(const float* gates, const float* recurrent, const float* before,
                       float* after) {
  ANR_UNROLL for (int i = 0; i < kBlock; i += kLanes) {
    update_units(gates + i, recurrent + i, kBlock, before + i, after + i, kLanes);
  }
}

void gru_update(const float* gates, const float* recurrent, float* state, int units) {
  for_vectors(
      units, [&](int i, int count) __attribute__((always_inline)) {
        update_units(gates + i, recurrent + i, units, state + i, state + i, count);
      });
}

template <class Weight>
void gru_step_many_as(const Gru& gru, const float* gates, const float* before, float* after,
                      ptrdiff_t stride, int rows) {
  alignas(Vec) float recurrent[kMaxFrames * kGates];
  for (int block = 0; block < gru.units / kBlock; ++block) {
    const auto low = lower<Weight>(gru, block, {before, stride}, 0, (block + 1) * kBlock);
    const auto high = upper<Weight>(gru, block, {before, stride});
    run_block(low, gru.recurrent_bias + block * kGates, {recurrent, kGates}, rows, high.weights);
    run_block(high, nullptr, {recurrent, kGates}, rows, low.weights + low.inputs * kBlock);
    for (int row = 0; row < rows; ++row) {
      const ptrdiff_t unit = row * stride + block * kBlock;
      update(gates + row * stride + block * kGates, recurrent + row * kGates, before + unit,
             after + unit);
    }
  }
}

// Goes through one triangle. `carried` holds the other one's product with `before`, and gets this
// one's product with `after`.
template <class Weight, bool kLower>
void sweep(const Gru& gru, const float* gates, const float* before, float* after, float* carried) {
  const int blocks = gru.units / kBlock;
  const Rows<const float> both{before, after - before};
  for (int turn = 0; turn < blocks; ++turn) {
    const int block = kLower ? turn : blocks - 1 - turn, unit = block * kBlock;
    float* const part = carried + block * kGates;
    Vec sums[2][kGateVectors];
    ANR_UNROLL for (int v = 0; v < kGateVectors; ++v) {
      sums[0][v] = sums[1][v] =
          kLower ? load(gru.recurrent_bias + block * kGates + v * kLanes) : Vec{};
    }
    auto strip =
        kLower ? lower<Weight>(gru, block, both, 0, unit) : upper<Weight>(gru, block, both);
    accumulate<2>(sums, strip);
    if constexpr (kLower) {
      strip = lower<Weight>(gru, block, {before, 0}, unit, kBlock);
      accumulate<1>(sums, strip);
    }

    alignas(Vec) float recurrent[kGates];
    ANR_UNROLL for (int v = 0; v < kGateVectors; ++v) {
      store(recurrent + v * kLanes, sums[0][v] + load(part + v * kLanes));
    }
    update(gates + block * kGates, recurrent, before + unit, after + unit);

    if constexpr (kLower) {
      strip.x.data = after + unit;
      accumulate<1>(sums + 1, strip);
    }
    ANR_UNROLL for (int v = 0; v < kGateVectors; ++v) store(part + v * kLanes, sums[1][v]);
  }
}

template <class Weight>
Carry step_one(const Gru& gru, const float* gates, const float* before, float* after,
               float* carried, Carry carry) {
  if (carry == Carry::kUpper) {
    sweep<Weight, true>(gru, gates, before, after, carried);
    return Carry::kLower;
  }
  for (int block = 0; carry != Carry::kLower && block < gru.units / kBlock; ++block) {
    run_block(lower<Weight>(gru, block, {before, 0}, 0, (block + 1) * kBlock),
              gru.recurrent_bias + block * kGates, {carried + block * kGates, 0}, 1, nullptr);
  }
  sweep<Weight, false>(gru, gates, before, after, carried);
  return Carry::kUpper;
}

template <class Weight>
Carry gru_sequence_as(const Gru& gru, Rows<const float> x, Rows<float> work, int rows,
                      const float* before, float* carried, Carry carry) {
  gru_gates_as<Weight>(gru, x, work, rows);
  for (int row = 0; row < rows; ++row) {
    float *gates = work.data + row * work.stride, *after = gates + 3 * gru.units;
    carry = step_one<Weight>(gru, gates, before, after, carried, carry);
    before = after;
  }
  return carry;
}

void gru_gates(const Gru& gru, Rows<const float> x, Rows<float> gates, int rows) {
  (gru.half ? gru_gates_as<Half> : gru_gates_as<float>)(gru, x, gates, rows);
}

void gru_step_many(const Gru& gru, const float* gates, const float* before, float* after,
                   ptrdiff_t stride, int rows) {
  const auto step = gru.half ? gru_step_many_as<Half> : gru_step_many_as<float>;
  step(gru, gates, before, after, stride, rows);
}

Carry gru_sequence(const Gru& gru, Rows<const float> x, Rows<float> work, int rows,
                   const float* before, float* carried, Carry carry) {
  const auto run = gru.half ? gru_sequence_as<Half> : gru_sequence_as<float>;
  return run(gru, x, work, rows, before, carried, carry);
}

}  // namespace
}  // namespace anr::cpu
