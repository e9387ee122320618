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

}  // namespace
}  // namespace anr::cpu
