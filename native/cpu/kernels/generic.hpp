// The primitives in the compiler's own vectors, for any processor. Needs kLanes.
#pragma once
#include "cpu/kernels.hpp"

namespace anr::cpu {
namespace {

using Vec = float __attribute__((vector_size(4 * kLanes)));

inline Vec splat(float value) { return value - Vec{}; }
inline Vec fused(Vec a, Vec b, Vec c) { return a * b + c; }
inline Vec minimum(Vec a, Vec b) { return a < b ? a : b; }
inline Vec maximum(Vec a, Vec b) { return a > b ? a : b; }
inline void hold(Vec&) {}

inline Vec load(const Half* from) {
  using Wide = uint32_t __attribute__((vector_size(4 * kLanes)));
  typedef Half Narrow __attribute__((vector_size(2 * kLanes), aligned(2)));
  const Wide bits = __builtin_convertvector(*reinterpret_cast<const Narrow*>(from), Wide);
  // Moving the exponent converts a normal half. A subnormal one becomes (2^-14 + value) / 2, so
  // its value is 2 * moved - 2^-14. That is below `moved` only for subnormals, hence the minimum.
  const Vec moved = Vec(((bits & 0x7FFF) << 13) + (112 << 23));
  return Vec(Wide(minimum(moved, moved + moved - 0x1p-14f)) | (bits & 0x8000) << 16);
}

using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
constexpr int kInputOffset = 0;

inline Ints dot(Ints sums, Ints inputs, Ints weights) {
  using Shorts = int16_t __attribute__((vector_size(4 * kLanes)));
  using UnsignedShorts = uint16_t __attribute__((vector_size(4 * kLanes)));
  using UnsignedInts = uint32_t __attribute__((vector_size(4 * kLanes)));
  const Shorts low =
      (Shorts(UnsignedShorts(inputs) << 8) >> 8) * (Shorts(UnsignedShorts(weights) << 8) >> 8);
  const Shorts pairs = low + (Shorts(inputs) >> 8) * (Shorts(weights) >> 8);
  return sums + (Ints(UnsignedInts(pairs) << 16) >> 16) + (Ints(pairs) >> 16);
}

inline void store_bytes(int8_t* to, Ints values) {
  using Bytes = int8_t __attribute__((vector_size(kLanes)));
  const Bytes bytes = __builtin_convertvector(values, Bytes);
  __builtin_memcpy(to, &bytes, sizeof bytes);
}

}  // namespace
}  // namespace anr::cpu
