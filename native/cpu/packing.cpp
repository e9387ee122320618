#include "cpu/packing.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "core/error.hpp"

namespace anr::cpu {
namespace {

void put(float& to, float weight) { to = weight; }

// Rounds to the nearest half, ties to even.
void put(Half& to, float weight) {
  const float size = std::fabs(weight);
  if (size > 65504) throw Error("a weight of this model is too large for fp16; use fp32");
  uint32_t bits;
  std::memcpy(&bits, &size, sizeof bits);
  // The processor does the rounding: we add a power of two whose last bit is worth the half's.
  const uint32_t exponent = std::max(bits >> 23, 113u);
  uint32_t sum_bits = (exponent + 13) << 23;
  float sum;
  std::memcpy(&sum, &sum_bits, sizeof sum);
  sum += size;
  std::memcpy(&sum_bits, &sum, sizeof sum);
  to = Half(((exponent - 113) << 10) + (sum_bits & 0xFFF) + (std::signbit(weight) << 15));
}

}  // namespace

template <class Weight, class Source>
Matrix Packer::matrix(const Dispatch& d, int inputs, int outputs, Source weight_of) {
  const bool thin = outputs == 1;
  const int columns = thin ? 1 : round_up(outputs, lanes_), last = std::max(outputs - lanes_, 0);
  const size_t depth = thin ? round_up(inputs, lanes_) : inputs;
  float* bias = arena_.take<float>(size_t(d.groups) * columns);
  Weight* weights = arena_.take<Weight>(size_t(d.groups) * columns * depth);
  for (int group = 0; group < d.groups; ++group) {
    for (int column = 0; column < columns; ++column) {
      const int output = std::min(column / lanes_ * lanes_, last) + column % lanes_;
      if (output >= outputs) break;
      const int within = column % (kPanelVectors * lanes_), panel = column - within;
      const size_t width = std::min(kPanelVectors * lanes_, columns - panel);
      Weight* to = weights + (size_t(group) * columns + panel) * depth + within;
      for (int input = 0; input < inputs; ++input) {
        put(to[input * width], (*d.weight)[weight_of(group, input, output)]);
      }
      if (d.bias) bias[group * columns + column] = (*d.bias)[group * outputs + output];
    }
  }
  const bool half = std::is_same_v<Weight, Half>, relu = d.activation == Activation::kRelu;
  return {weights, bias, d.groups, inputs, outputs, inputs, half, relu};
}

// With fewer inputs or outputs, rounding the inputs takes longer than the product saves.
bool Packer::takes_int8(int inputs, int outputs) const {
  return int8_ && inputs >= 32 && inputs <= kMaxInt8Inputs && outputs >= 16;
}

// Each output's weights are scaled by the largest of them, or of their pairs: see kInt8Limit.
template <class Source>
Matrix Packer::int8_matrix(const Dispatch& d, int inputs, int outputs, const Tensor& tensor,
                           int first_bias, Source weight_of) {
  const int lanes = int8_->lanes, panel_width = int8_->panel_vectors * lanes;
  const int columns = round_up(outputs, lanes), last = outputs - lanes;
  const size_t depth = round_up(inputs, 4), all_columns = size_t(d.groups) * columns;
  float *bias = arena_.take<float>(all_columns), *scales = arena_.take<float>(all_columns);
  int32_t* starts = arena_.take<int32_t>(all_columns);
  int8_t* weights = arena_.take<int8_t>(all_columns * depth);
  for (size_t index = 0; index < all_columns; ++index) {
    const int group = int(index / columns), column = int(index % columns);
    const int output = std::min(column / lanes * lanes, last) + column % lanes;
    const int within = column % panel_width;
    const size_t width = std::min(panel_width, columns - (column - within));
    const auto weight = [&](int input) { return tensor[weight_of(group, input, output)]; };
    double most = 0;
    for (int input = 0; input < inputs; input += 2) {
      const double even = weight(input), odd = input + 1 < inputs ? weight(input + 1) : 0;
      most = std::max({most, std::fabs(even), std::fabs(odd), std::fabs(even + odd)});
    }
    const double factor = most > 0 ? kInt8Limit / most : 0;
    int8_t* to = weights + (index - within) * depth + 4 * within;
    int sum = 0;
    for (int input = 0; input < inputs; ++input) {
      sum += to[input / 4 * 4 * width + input % 4] = int8_t(std::lrint(weight(input) * factor));
    }
    starts[index] = -int8_->input_offset * sum;
    scales[index] = float(most / kInt8Limit);
    if (d.bias) bias[index] = (*d.bias)[first_bias + group * outputs + output];
  }
  const bool relu = d.activation == Activation::kRelu;
  return {weights, bias, d.groups, inputs, outputs, inputs, false, relu, scales, starts};
}

Matrix Packer::linear(const Dispatch& d) {
  const int inputs = d.weight->shape[1], outputs = d.weight->shape[2];
  const auto weight_of = [&](int group, int input, int output) {
    return (group * inputs + input) * outputs + output;
  };
  if (takes_int8(inputs, outputs)) return int8_matrix(d, inputs, outputs, *d.weight, 0, weight_of);
  return half_ ? matrix<Half>(d, inputs, outputs, weight_of)
               : matrix<float>(d, inputs, outputs, weight_of);
}

Matrix Packer::convolution(const Dispatch& d) {
  const int outputs = d.weight->shape[0] / d.groups, channels = d.weight->shape[1];
  const int frames = d.weight->shape[2], width = d.weight->shape[3];
  const int inputs = width * frames * channels;
  const auto weight_of = [&](int group, int input, int out) {
    const int channel = input % channels, frame = input / channels % frames;
    const int row = input / channels / frames;
    return (((group * outputs + out) * channels + channel) * frames + frame) * width + row;
  };
  if (takes_int8(inputs, outputs)) return int8_matrix(d, inputs, outputs, *d.weight, 0, weight_of);
  return matrix<float>(d, inputs, outputs, weight_of);
}

template <class Weight>
Gru Packer::gru_as(const Dispatch& d) {
  const int units = d.output->size, inputs = d.input->size;
  const int block = kPanelVectors * lanes_, padded = round_up(units, block);
  const ptrdiff_t blocks = padded / block;
  // Where the panel of a triangle's nth block starts, if the first block's is empty.
  const auto triangle = [&](ptrdiff_t n) { return n * (n - 1) / 2 * block * block; };
  const ptrdiff_t input_step = ptrdiff_t(padded) * inputs;
  const ptrdiff_t lower_step = triangle(blocks + 1), upper_step = triangle(blocks);
  float* input_bias = arena_.take<float>(3 * padded);
  float* recurrent_bias = arena_.take<float>(3 * padded);
  Weight* input = arena_.take<Weight>(3 * input_step);
  Weight* lower = arena_.take<Weight>(3 * lower_step);
  Weight* upper = arena_.take<Weight>(3 * upper_step);

  for (ptrdiff_t row = 0; row < 3 * units; ++row) {
    const ptrdiff_t gate = row / units, index = row % units / block, lane = row % units % block;
    const ptrdiff_t split = std::min<ptrdiff_t>((index + 1) * block, units);
    input_bias[(3 * index + gate) * block + lane] = (*d.bias)[row];
    recurrent_bias[(3 * index + gate) * block + lane] = (*d.bias)[3 * units + row];
    Weight* to = input + gate * input_step + index * inputs * block + lane;
    for (ptrdiff_t k = 0; k < inputs; ++k) put(to[k * block], (*d.weight)[row * inputs + k]);
    to = lower + gate * lower_step + triangle(index + 1) + lane;
    for (ptrdiff_t k = 0; k < split; ++k) put(to[k * block], (*d.recurrent)[row * units + k]);
    const ptrdiff_t start = gate * upper_step + triangle(blocks - 1 - index) + lane;
    for (ptrdiff_t k = split; k < units; ++k) {
      put(upper[start + (padded - 1 - k) * block], (*d.recurrent)[row * units + k]);
    }
  }
  return {{input, input_step},
          {lower, lower_step},
          {upper, upper_step},
          input_bias,
          recurrent_bias,
          inputs,
          padded,
          half_};
}

Gru Packer::gru(const Dispatch& d) { return half_ ? gru_as<Half>(d) : gru_as<float>(d); }

std::optional<Int8Gru> Packer::int8_gru(const Dispatch& d) {
  const int units = d.output->size, inputs = d.input->size, outputs = 3 * units;
  if (!takes_int8(inputs, outputs) || !takes_int8(units, outputs)) return std::nullopt;
  const auto pack = [&](const Tensor& tensor, int width, int first_bias) {
    return int8_matrix(d, width, outputs, tensor, first_bias,
                       [&](int, int input, int output) { return output * width + input; });
  };
  return Int8Gru{pack(*d.weight, inputs, 0), pack(*d.recurrent, units, outputs)};
}

Depthwise Packer::depthwise(const Dispatch& d) {
  const int channels = d.input->channels(), rows = d.output->rows();
  const int per_channel = d.weight->size / channels;
  // A last row of zeros is the weight of taps that fall outside the input.
  float* weights = arena_.take<float>(size_t(per_channel + 1) * channels);
  float* bias = arena_.take<float>(channels);
  for (int c = 0; c < channels; ++c) {
    for (int k = 0; k < per_channel; ++k) {
      weights[k * channels + c] = (*d.weight)[c * per_channel + k];
    }
    if (d.bias) bias[c] = (*d.bias)[c];
  }

  const auto tap = [&](int source_row, int weight_row) -> Depthwise::Tap {
    if (source_row < 0 || source_row >= d.input->rows()) return {0, per_channel * channels};
    return {source_row * channels, weight_row * channels};
  };
  const int tap_count = d.op == Op::kUpsample ? 2 : per_channel;
  auto* taps = arena_.take<Depthwise::Tap>(size_t(rows) * tap_count);
  for (int row = 0; row < rows; ++row) {
    Depthwise::Tap* of_row = taps + row * tap_count;
    if (d.op == Op::kUpsample) {
      of_row[0] = tap(row / 2, 1 + row % 2);
      of_row[1] = tap(row % 2 ? row / 2 + 1 : -1, 0);
      continue;
    }
    const int width = d.weight->shape[3];
    for (int k = 0; k < tap_count; ++k) of_row[k] = tap(row * d.stride + k % width - width / 2, k);
  }
  return {taps, weights, bias, rows, tap_count, channels, d.activation == Activation::kRelu};
}

}  // namespace anr::cpu
