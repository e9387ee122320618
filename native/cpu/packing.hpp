// Lays a plan's weights out as cpu/kernels.hpp describes.
#pragma once
#include <optional>

#include "core/plan.hpp"
#include "cpu/kernels.hpp"
#include "cpu/memory.hpp"

namespace anr::cpu {

enum class Precision { kFp32, kFp16, kInt8 };

// The outputs of both are [gate][unit].
struct Int8Gru {
  Matrix input, recurrent;
};

class Packer {
 public:
  Packer(Arena& arena, const Kernels& kernels, Precision precision)
      : arena_(arena),
        lanes_(kernels.lanes),
        half_(precision == Precision::kFp16),
        int8_(precision == Precision::kInt8 ? kernels.int8 : nullptr) {}

  Matrix linear(const Dispatch& d);
  Gru gru(const Dispatch& d);
  // A GRU's two matrices in 8 bits, or nothing if it is to be packed by gru().
  std::optional<Int8Gru> int8_gru(const Dispatch& d);
  // Its inputs are in the order [row of the kernel][frame][channel of the group]. Convolutions use
  // each weight many times a hop, so they would gain nothing from halves.
  Matrix convolution(const Dispatch& d);
  // An upsampling, or a convolution whose taps are in the order [frame][row of the kernel].
  Depthwise depthwise(const Dispatch& d);

 private:
  template <class Weight, class Source>
  Matrix matrix(const Dispatch& d, int inputs, int outputs, Source weight_of);
  bool takes_int8(int inputs, int outputs) const;
  template <class Source>
  Matrix int8_matrix(const Dispatch& d, int inputs, int outputs, const Tensor& tensor,
                     int first_bias, Source weight_of);
  template <class Weight>
  Gru gru_as(const Dispatch& d);

  Arena& arena_;
  const int lanes_;
  const bool half_;
  const Int8Kernels* const int8_;  // Null at any other precision.
};

}  // namespace anr::cpu
