#include "cpu/layers.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/error.hpp"

namespace anr::cpu {
namespace {

using Activate = void (*)(float*, int);

// The kernel that applies an activation in place, or null if there is nothing to apply.
Activate activation_kernel(Activation activation, const Kernels& kernels, bool relu_is_done) {
  switch (activation) {
    case Activation::kNone:
      return nullptr;
    case Activation::kRelu:
      return relu_is_done ? nullptr : kernels.relu;
    case Activation::kSigmoid:
      return kernels.sigmoid;
    case Activation::kTanh:
      return kernels.tanh;
  }
  throw Error("the cpu back end does not know a layer's activation");
}

// What all layers share: the kernels, and the activation that their own kernel leaves undone.
class Base : public Layer {
 protected:
  Base(const Dispatch& d, const Kernels& kernels, bool kernel_does_relu)
      : kernels_(kernels),
        output_size_(d.output->size),
        activation_(activation_kernel(d.activation, kernels, kernel_does_relu)) {}

  void activate(float* values) const {
    if (activation_) activation_(values, output_size_);
  }

  void multiply(const Matrix& matrix, Rows<const float> x, Rows<float> y, int rows) const {
    (matrix.scales ? kernels_.int8->multiply : kernels_.multiply)(matrix, x, y, rows);
  }

  const Kernels& kernels_;
  const int output_size_;

 private:
  const Activate activation_;
};

// A convolution as one product. Unless it is pointwise, it keeps its input as a window
// [group][padded row][frame][channel], in which all that an output row needs is one run.
class Convolution final : public Base {
 public:
  Convolution(const Dispatch& d, const Kernels& kernels, Packer& packer)
      : Base(d, kernels, true),
        matrix_(packer.convolution(d)),
        rows_(d.input->rows()),
        out_rows_(d.output->rows()),
        stride_(d.stride),
        channels_(d.weight->shape[1]),
        row_size_(d.weight->shape[2] * channels_),
        padding_(d.weight->shape[3] / 2 * row_size_) {
    if (matrix_.inputs == channels_) return;
    const int64_t window = (int64_t(rows_) * row_size_ + 2 * padding_) * d.groups;
    require(window <= Plan::kMaxWorkingValues, "the plan is too large: a kernel is too wide");
    (d.state ? state_size : work_size) = int(window);
    matrix_.group_step = int(window) / d.groups;
  }

  void run(const Frames& frames, int frame, int) const noexcept override {
    Rows<const float> x{frames.at(input, frame), ptrdiff_t(stride_) * channels_ * matrix_.groups};
    if (state_size || work_size) {
      float* window = state_size ? frames.states[frame] + state_offset : frames.at(work, frame);
      for (int group = 0; group < matrix_.groups; ++group) {
        slide(window + group * matrix_.group_step, x.data + group * channels_);
      }
      x = {window, ptrdiff_t(stride_) * row_size_};
    }
    float* y = frames.at(output, frame);
    multiply(matrix_, x, {y, matrix_.groups * matrix_.outputs}, out_rows_);
    activate(y);
  }

 private:
  // Drops a group's oldest frame and takes in the newest.
  void slide(float* window, const float* x) const {
    float *const begin = window + padding_, *const end = begin + rows_ * row_size_;
    std::fill(window, begin, 0.0f);
    std::fill_n(end, padding_, 0.0f);
    if (state_size) std::copy(begin + channels_, end, begin);
    float* newest = begin + row_size_ - channels_;
    const int x_stride = channels_ * matrix_.groups;
    if (channels_ >= kLineFloats) {
      for (int row = 0; row < rows_; ++row) {
        std::copy_n(x + row * x_stride, channels_, newest + row * row_size_);
      }
      return;
    }
    for (int c = 0; c < channels_; ++c) {
      for (int row = 0; row < rows_; ++row) newest[row * row_size_ + c] = x[row * x_stride + c];
    }
  }

  Matrix matrix_;
  const int rows_, out_rows_, stride_;
  const int channels_;            // The input channels of one group.
  const int row_size_, padding_;  // Both count floats of the window.
};

// Its state is its past inputs, oldest first.
class DepthwiseLayer final : public Base {
 public:
  DepthwiseLayer(const Node& node, const Kernels& kernels, Packer& packer)
      : Base(*node.dispatch, kernels, true),
        layer_(packer.depthwise(*node.dispatch)),
        input_size_(node.dispatch->input->size),
        past_frames_(node.dispatch->state ? node.dispatch->state->shape[0] : 0),
        adds_(node.addend) {
    state_size = past_frames_ * input_size_;
  }

  void run(const Frames& frames, int frame, int) const noexcept override {
    const float* x = frames.at(input, frame);
    float *past = frames.states[frame] + state_offset, *y = frames.at(output, frame);
    const float* sources[kMaxDepthwiseTaps];
    const int width = layer_.tap_count / (past_frames_ + 1);
    for (int age = 0; age <= past_frames_; ++age) {
      std::fill_n(sources + age * width, width, age < past_frames_ ? past + age * input_size_ : x);
    }
    kernels_.depthwise(layer_, sources, adds_ ? frames.at(addend, frame) : nullptr, y);
    activate(y);
    if (past_frames_) {
      std::copy_n(x, input_size_, std::copy(past + input_size_, past + state_size, past));
    }
  }

 private:
  const Depthwise layer_;
  const int input_size_, past_frames_;
  const bool adds_;
};

// Its state has the layout of its input. Each hop every sum moves on by one tap and takes in that
// tap's value; a channel's last tap is then its output, and is cleared to start the next channel.
class TapSum final : public Base {
 public:
  TapSum(const Dispatch& d, const Kernels& kernels)
      : Base(d, kernels, false), taps_(d.input->size / output_size_) {
    state_size = d.input->size + 1;
  }

  void run(const Frames& frames, int frame, int) const noexcept override {
    float *sums = frames.states[frame] + state_offset, *y = frames.at(output, frame);
    kernels_.shift_add(sums, frames.at(input, frame), state_size - 1);
    for (int i = 0; i < output_size_; ++i) y[i] = std::exchange(*(sums += taps_), 0.0f);
    activate(y);
  }

 private:
  const int taps_;
};

class Addition final : public Base {
 public:
  Addition(const Dispatch& d, const Kernels& kernels) : Base(d, kernels, false) {}

  void run(const Frames& frames, int first, int count) const noexcept override {
    for (int frame = first; frame < first + count; ++frame) {
      float* y = frames.at(output, frame);
      kernels_.add(frames.at(input, frame), frames.at(addend, frame), y, output_size_);
      activate(y);
    }
  }
};

class Linear final : public Base {
 public:
  Linear(const Dispatch& d, const Kernels& kernels, Packer& packer)
      : Base(d, kernels, true), matrix_(packer.linear(d)) {}

  void run(const Frames& frames, int, int count) const noexcept override {
    const ptrdiff_t stride = frames.records.stride;
    multiply(matrix_, {frames.at(input, 0), stride}, {frames.at(output, 0), stride}, count);
    for (int frame = 0; frame < count; ++frame) activate(frames.at(output, frame));
  }

 private:
  const Matrix matrix_;
};

// A frame's work holds the gates, then the units after and before the step. A stream's state holds
// the units, the carried product, and a Note of what that is.
class GruLayer final : public Base {
 public:
  GruLayer(const Dispatch& d, const Kernels& kernels, Packer& packer)
      : Base(d, kernels, false), gru_(packer.gru(d)) {
    work_size = 5 * gru_.units;
    state_size = 4 * gru_.units + sizeof(Note) / sizeof(float);
  }

  void run(const Frames& frames, int, int count) const noexcept override {
    if (std::count(frames.states, frames.states + count, frames.states[0]) == count) {
      for (int first = 0, end = 1; first < count; first = end++) {
        while (end < count && frames.retentions[end] == 1) ++end;
        run_stream(frames, first, end - first);
      }
    } else {
      const ptrdiff_t stride = frames.records.stride;
      kernels_.gru_gates(gru_, {frames.at(input, 0), stride}, {frames.at(work, 0), stride}, count);
      for (int turn = 0, first = 0; turn < frames.turns; first = frames.turn_ends[turn++]) {
        run_turn(frames, first, frames.turn_ends[turn] - first);
      }
    }
    for (int frame = 0; frame < count; ++frame) {
      std::copy_n(after(frames.at(work, frame)), output_size_, frames.at(output, frame));
    }
  }

 private:
  struct Note {
    Carry carry;
    uint32_t layer;  // A product that other weights made, before a swap, is of no use.
  };

  float* after(float* row) const { return row + 3 * gru_.units; }
  float* before(float* row) const { return row + 4 * gru_.units; }

  void keep(float* state, float* row, Carry carry) const {
    const Note note{carry, identity_};
    std::copy_n(after(row), gru_.units, state);
    std::memcpy(state + 4 * gru_.units, &note, sizeof note);
  }

  void recall(const Frames& frames, int frame) const {
    const float *state = frames.states[frame] + state_offset, share = frames.retentions[frame];
    float* units = before(frames.at(work, frame));
    for (int i = 0; i < gru_.units; ++i) units[i] = share * state[i];
  }

  // Only the first of these frames may lose part of the state.
  void run_stream(const Frames& frames, int first, int count) const {
    const Rows<const float> x{frames.at(input, first), frames.records.stride};
    const Rows<float> rows{frames.at(work, first), x.stride};
    float* state = frames.states[first] + state_offset;
    Note note;
    std::memcpy(&note, state + 4 * gru_.units, sizeof note);
    recall(frames, first);
    const bool carries = note.layer == identity_ && frames.retentions[first] == 1;
    const Carry carry =
        kernels_.gru_sequence(gru_, x, rows, count, before(rows.data), state + gru_.units,
                              carries ? note.carry : Carry::kNothing);
    keep(state, rows.data + (count - 1) * rows.stride, carry);
  }

  void run_turn(const Frames& frames, int first, int count) const {
    for (int frame = first; frame < first + count; ++frame) recall(frames, frame);
    float* row = frames.at(work, first);
    kernels_.gru_step_many(gru_, row, before(row), after(row), frames.records.stride, count);
    for (int frame = first; frame < first + count; ++frame) {
      keep(frames.states[frame] + state_offset, frames.at(work, frame), Carry::kNothing);
    }
  }

  static inline std::atomic<uint32_t> layers_made_{0};
  const uint32_t identity_ = ++layers_made_;
  const Gru gru_;
};

// A frame's work holds the input's and the state's shares of the gates. A stream's state is the
// units, which stay floats: only the copy that goes into a product is rounded.
class Int8GruLayer final : public Base {
 public:
  Int8GruLayer(const Dispatch& d, const Kernels& kernels, const Int8Gru& gru)
      : Base(d, kernels, false), gru_(gru) {
    work_size = 6 * output_size_;
    state_size = output_size_;
  }

  void run(const Frames& frames, int, int count) const noexcept override {
    const ptrdiff_t stride = frames.records.stride;
    multiply(gru_.input, {frames.at(input, 0), stride}, {frames.at(work, 0), stride}, count);
    for (int turn = 0, first = 0; turn < frames.turns; first = frames.turn_ends[turn++]) {
      run_turn(frames, first, frames.turn_ends[turn]);
    }
  }

 private:
  // The states are gathered in the frames' outputs, and stepped there.
  void run_turn(const Frames& frames, int first, int end) const {
    const int units = output_size_;
    for (int frame = first; frame < end; ++frame) {
      const float *state = frames.states[frame] + state_offset, share = frames.retentions[frame];
      float* y = frames.at(output, frame);
      for (int i = 0; i < units; ++i) y[i] = share * state[i];
    }
    const ptrdiff_t stride = frames.records.stride;
    multiply(gru_.recurrent, {frames.at(output, first), stride},
             {frames.at(work, first) + 3 * units, stride}, end - first);
    for (int frame = first; frame < end; ++frame) {
      float *gates = frames.at(work, frame), *y = frames.at(output, frame);
      kernels_.gru_update(gates, gates + 3 * units, y, units);
      std::copy_n(y, units, frames.states[frame] + state_offset);
    }
  }

  const Int8Gru gru_;
};

}  // namespace

std::unique_ptr<Layer> make_layer(const Node& node, const Kernels& kernels, Packer& packer) {
  const Dispatch& d = *node.dispatch;
  switch (d.op) {  // With no default, the compiler reports an operation that is left out.
    case Op::kConv:
      if (is_depthwise(d)) return std::make_unique<DepthwiseLayer>(node, kernels, packer);
      return std::make_unique<Convolution>(d, kernels, packer);
    case Op::kUpsample:
      return std::make_unique<DepthwiseLayer>(node, kernels, packer);
    case Op::kLinear:
      return std::make_unique<Linear>(d, kernels, packer);
    case Op::kGru:
      if (const auto gru = packer.int8_gru(d))
        return std::make_unique<Int8GruLayer>(d, kernels, *gru);
      return std::make_unique<GruLayer>(d, kernels, packer);
    case Op::kAdd:
      return std::make_unique<Addition>(d, kernels);
    case Op::kTapSum:
      return std::make_unique<TapSum>(d, kernels);
  }
  throw Error("the cpu back end does not know a layer's operation");
}

}  // namespace anr::cpu
