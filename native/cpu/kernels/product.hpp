// Matrix products. Every output is summed in the same order, whatever the shape of the tile that
// computes it.
#pragma once
#include "cpu/kernels/vector.hpp"

namespace anr::cpu {
namespace {

constexpr int kPanel = kPanelVectors * kLanes;

// Some rows of x times a panel, or times several panels at once.
template <class Weight>
struct Strip {
  const Weight* weights;
  ptrdiff_t panel_step;  // From one panel to the next, if there are several.
  Rows<const float> x;
  ptrdiff_t x_step;  // 1, or -1 to go through the inputs backwards.
  int inputs;
  // A single panel is read once for each tile, and meanwhile each input prefetches a little more of
  // the next weights. Several panels are read only once, and the processor's own prefetcher follows
  // them better.
  uintptr_t ahead = 0, ahead_step = 0;
};

// Where a strip's sums start and end.
struct Sink {
  const float* bias;  // If null, the sums start at 0 and are added to y.
  Rows<float> y;
  int last_vector;  // Its offset within a row of y.
  int lanes;        // How many to store, if there is only one vector.
  bool relu;
};

template <int kRows, int kVectors, class Weight>
ANR_INLINE void accumulate(Vec (*sums)[kVectors], Strip<Weight>& strip) {
  const Weight* weights = strip.weights;
  const ptrdiff_t end = strip.inputs * strip.x_step;
  uintptr_t ahead = strip.ahead;
#pragma GCC unroll 2
  for (ptrdiff_t k = 0; k != end; k += strip.x_step) {
    if (kVectors <= kPanelVectors) __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
    const auto weight = [&](int v) __attribute__((always_inline)) {
      return load(weights + v / kPanelVectors * strip.panel_step + v % kPanelVectors * kLanes);
    };
    // The tile's shorter side stays in registers, and its longer side is loaded piece by piece.
    if constexpr (kRows < kVectors) {
      Vec x[kRows];
      ANR_UNROLL for (int r = 0; r < kRows; ++r) x[r] = splat(strip.x.data[r * strip.x.stride + k]);
      ANR_UNROLL for (int v = 0; v < kVectors; ++v) {
        Vec w = weight(v);
        if constexpr (kRows > 1) hold(w);
        ANR_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = fused(x[r], w, sums[r][v]);
      }
    } else {
      Vec w[kVectors];
      ANR_UNROLL for (int v = 0; v < kVectors; ++v) w[v] = weight(v);
      ANR_UNROLL for (int r = 0; r < kRows; ++r) {
        const Vec x = splat(strip.x.data[r * strip.x.stride + k]);
        ANR_UNROLL for (int v = 0; v < kVectors; ++v) sums[r][v] = fused(x, w[v], sums[r][v]);
      }
    }
    weights += least(kVectors, kPanelVectors) * kLanes;
    ahead += strip.ahead_step;
  }
  strip.ahead = ahead;
}

// Runs `count` tiles of `rows` rows, the first of which is row `first`.
template <int kRows, int kVectors, class Weight>
void run_tiles(Strip<Weight>& whole, const Sink& sink, int first, int rows, int count) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return run_tiles<kRows - 1, kVectors>(whole, sink, first, rows, count);
  }
  Strip<Weight> strip = whole;
  for (int row = first; count--; row += kRows) {
    Vec sums[kRows][kVectors];
    ANR_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vec start = sink.bias ? load(sink.bias + v * kLanes) : Vec{};
      ANR_UNROLL for (int r = 0; r < kRows; ++r) sums[r][v] = start;
    }
    strip.x.data = whole.x.data + row * strip.x.stride;
    accumulate<kRows>(sums, strip);

    const Sink to = sink;
    const auto for_each_sum = [&](auto body) __attribute__((always_inline)) {
      ANR_UNROLL for (int r = 0; r < kRows; ++r) {
        float* y = to.y.data + (row + r) * to.y.stride;
        ANR_UNROLL for (int v = 0; v < kVectors; ++v) {
          body(sums[r][v], y + (v == kVectors - 1 ? to.last_vector : v * kLanes));
        }
      }
    };
    if (!to.bias) for_each_sum([](Vec& sum, float* y) { sum += load(y); });
    if (to.relu) for_each_sum([](Vec& sum, float*) { sum = relu(sum); });
    for_each_sum([&](Vec& sum, float* y) { store(y, sum, kVectors > 1 ? kLanes : to.lanes); });
  }
  whole.ahead = strip.ahead;
}

// Rows are spread evenly over the fewest tiles, as a tile of few rows stalls on its own sums.
struct Tiling {
  explicit Tiling(int rows)
      : tiles((rows + kTileRows - 1) / kTileRows), height(rows / tiles), taller(rows % tiles) {}
  int tiles, height, taller;
};

template <int kVectors, class Weight>
ANR_INLINE void run_panel(Strip<Weight> strip, const Sink& sink, Tiling tiling, const void* next) {
  const auto [tiles, height, taller] = tiling;
  strip.ahead = reinterpret_cast<uintptr_t>(next);
  strip.ahead_step = (unsigned(kVectors * kLanes * sizeof(Weight)) + tiles - 1) / tiles;
  if (taller) run_tiles<kTileRows, kVectors>(strip, sink, 0, height + 1, taller);
  run_tiles<kTileRows, kVectors>(strip, sink, taller * (height + 1), height, tiles - taller);
}

template <class Weight>
void multiply_as(const Matrix& matrix, Rows<const float> x, Rows<float> y, int rows) {
  const int outputs = matrix.outputs, last = outputs < kLanes ? 0 : outputs - kLanes;
  const Tiling tiling(rows);
  const auto* weights = static_cast<const Weight*>(matrix.weights);
  const float* bias = matrix.bias;
  for (int group = 0; group < matrix.groups; ++group) {
    const Rows<const float> group_x{x.data + ptrdiff_t(group) * matrix.group_step, x.stride};
    for (int column = 0; column < outputs; column += kPanel) {
      const int width = outputs - column > kLanes ? kPanel : kLanes;
      const int start = least(column, last);
      const Weight* next = weights + ptrdiff_t(matrix.inputs) * width;
      const Strip<Weight> strip{weights, 0, group_x, 1, matrix.inputs};
      const Sink sink{bias,
                      {y.data + group * outputs + start, y.stride},
                      least(column + width - kLanes, last) - start,
                      outputs,
                      matrix.relu};
      width == kPanel ? run_panel<kPanelVectors>(strip, sink, tiling, next)
                      : run_panel<1>(strip, sink, tiling, next);
      weights = next;
      bias += width;
    }
  }
}

// With only one output, a vector's lanes run over the inputs instead.
template <class Weight>
void multiply_thin(const Matrix& matrix, Rows<const float> x, Rows<float> y, int rows) {
  const int padded = (matrix.inputs + kLanes - 1) / kLanes * kLanes;
  for (ptrdiff_t group = 0; group < matrix.groups; ++group) {
    const Weight* weights = static_cast<const Weight*>(matrix.weights) + group * padded;
    for (int row = 0; row < rows; ++row) {
      const float* inputs = x.data + row * x.stride + group * matrix.group_step;
      Vec sum{}, other{};  // Two sums, so that an addition need not wait for the last one.
      for_vectors(
          matrix.inputs, [&](int i, int count) __attribute__((always_inline)) {
            const Vec next = fused(load(inputs + i, count), load(weights + i), other);
            other = sum;
            sum = next;
          });
      const float total = sum_of_lanes(sum + other) + matrix.bias[group];
      y.data[row * y.stride + group] = matrix.relu && total < 0 ? 0 : total;
    }
  }
}

void multiply(const Matrix& matrix, Rows<const float> x, Rows<float> y, int rows) {
  if (matrix.outputs == 1) {
    return (matrix.half ? multiply_thin<Half> : multiply_thin<float>)(matrix, x, y, rows);
  }
  (matrix.half ? multiply_as<Half> : multiply_as<float>)(matrix, x, y, rows);
}

}  // namespace
}  // namespace anr::cpu
