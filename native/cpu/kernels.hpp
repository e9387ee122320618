// The table of kernels that each instruction set fills in, and the layouts they work on.
//
// Within one table, a row's result never depends on how many rows are computed with it. That is why
// threads, chunks and a slot's neighbours never change a bit.
//
// Files built with other instruction sets include this one, so it holds no code.
#pragma once
#include <cstddef>
#include <cstdint>

namespace anr::cpu {

using Half = uint16_t;  // The bits of an IEEE binary16.

// The most frames that go through the network together.
constexpr int kMaxFrames = 48;

// Row r starts at data[r * stride].
template <class T>
struct Rows {
  T* data;
  ptrdiff_t stride;
};

// A grouped matrix for y = x·W + bias.
//
// A group's outputs are cut into vectors; the last is moved back so that it ends with the group, or
// padded if it is the only one. Two vectors make a panel, and the last panel may have one.
// With a single output it is only weights[group][input, padded to whole vectors] and bias[group].
//
// In 8 bits, a panel has up to Int8Kernels::panel_vectors vectors, the inputs are padded to a
// multiple of four, and the weights are [group][panel][input / 4][vector][lane][input % 4].
constexpr int kPanelVectors = 2;
struct Matrix {
  const void* weights;  // [group][panel][input][vector][lane], Half or float
  const float* bias;    // [group][vector][lane]
  int groups;
  int inputs, outputs;  // Both are those of one group.
  int group_step;       // From one group's inputs to the next one's, within a row of x.
  bool half, relu;
  // These two are null unless the weights have 8 bits, and are laid out like the bias.
  const float* scales = nullptr;    // What a step of 1 in an output's weights is worth.
  const int32_t* starts = nullptr;  // Sums start here, which cancels Int8Kernels::input_offset.
};

// No weight or input of 8 bits is larger than this. Nor, before rounding, is the sum of the weights
// of inputs 2n and 2n + 1, so that their products with unsigned bytes add up within 16 bits.
constexpr int kInt8Limit = 127;
// A group's inputs are rounded into a buffer on the stack, which holds two rows of this many.
constexpr int kMaxInt8Inputs = 6144;

// Products in 8 bits have their own table, as they need other extensions of the processor.
struct Int8Kernels {
  const char* name;
  int lanes, panel_vectors;
  int input_offset;  // It is added to each input, where the instruction takes unsigned bytes.
  void (*multiply)(const Matrix&, Rows<const float> x, Rows<float> y, int rows);
};

// A GRU's units are cut into blocks as wide as a panel, and a block has a panel for each of the
// gates z, r and n. The recurrent panels are split after the block's own units: see
// kernels/gru.hpp.
struct Gru {
  // Each gate has its own array, as a processor reads three runs of memory faster than one.
  struct Part {
    const void* weights;  // Half or float
    ptrdiff_t gate_step;
  };
  Part input;  // [gate][block][input][vector][lane]
  Part lower;  // [gate][block][unit, up to the block's last][vector][lane]
  Part upper;  // [gate][block, last first][unit after the block, last first][vector][lane]
  const float *input_bias, *recurrent_bias;  // [block][gate][vector][lane]
  int inputs;
  int units;  // Padded to whole blocks.
  bool half;
};

// Which part of the recurrent product of a state has been worked out ahead.
enum class Carry : uint32_t { kNothing, kLower, kUpper };

// Each output row is a sum of source rows times weight rows, channel by channel.
struct Depthwise {
  struct Tap {
    int32_t source, weight;  // Offsets, in floats, of the two rows.
  };
  const Tap* taps;  // [row][tap]
  const float *weights, *bias;
  int rows, tap_count, channels;
  bool relu;
};
constexpr int kMaxDepthwiseTaps = 6;

struct Kernels {
  const char* name;
  int lanes;
  const Int8Kernels* int8;

  void (*multiply)(const Matrix&, Rows<const float> x, Rows<float> y, int rows);

  // The input's share of the gates, as [block][gate][vector][lane].
  void (*gru_gates)(const Gru&, Rows<const float> x, Rows<float> gates, int rows);
  // One step of at most kMaxFrames streams, whose rows all lie `stride` apart.
  void (*gru_step_many)(const Gru&, const float* gates, const float* before, float* after,
                        ptrdiff_t stride, int rows);
  // The gates and steps for consecutive frames of one stream. Frame r has its gates at the start of
  // its row of `work` and leaves its state right after them; `before`, within the same array, is
  // the state to start from. `carried` holds the part of the recurrent product that is worked out
  // ahead. `carry` says which part that is before the call, and the result says which after it.
  Carry (*gru_sequence)(const Gru&, Rows<const float> x, Rows<float> work, int rows,
                        const float* before, float* carried, Carry carry);
  // Steps `state` in place, from the input's and the state's shares of the gates as [gate][unit].
  void (*gru_update)(const float* gates, const float* recurrent, float* state, int units);

  // Tap t reads from sources[t]. `addend`, unless null, is added after the activation.
  void (*depthwise)(const Depthwise&, const float* const* sources, const float* addend, float* y);
  // sums[i + 1] becomes sums[i] + x[i], for all i below `count` at once.
  void (*shift_add)(float* sums, const float* x, int count);
  void (*add)(const float* a, const float* b, float* y, int count);
  void (*relu)(float* values, int count);
  void (*sigmoid)(float* values, int count);
  void (*tanh)(float* values, int count);
};

}  // namespace anr::cpu
