// The primitives for 64-bit Arm.
#pragma once
#include <arm_neon.h>

#include "cpu/kernels.hpp"

namespace anr::cpu {
namespace {

constexpr int kLanes = 4;
[[maybe_unused]] constexpr int kTileRows = 8;
using Vec = float __attribute__((vector_size(4 * kLanes)));

inline Vec splat(float value) { return vdupq_n_f32(value); }
inline Vec fused(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }
inline Vec minimum(Vec a, Vec b) { return vminnmq_f32(a, b); }
inline Vec maximum(Vec a, Vec b) { return vmaxnmq_f32(a, b); }
inline void hold(Vec&) {}
inline Vec load(const Half* from) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from))); }

using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
constexpr int kInt8Rows = 4, kInt8Vectors = 4, kInputOffset = 0;

inline Ints dot(Ints sums, Ints inputs, Ints weights) {
  const int8x16_t a = int8x16_t(inputs), b = int8x16_t(weights);
#if defined(__ARM_FEATURE_DOTPROD)
  return vdotq_s32(sums, a, b);
#else
  const int16x8_t low = vmull_s8(vget_low_s8(a), vget_low_s8(b));
  return vpadalq_s16(sums, vpaddq_s16(low, vmull_high_s8(a, b)));
#endif
}
inline void store_bytes(int8_t* to, Ints values) {
  const int16x4_t shorts = vmovn_s32(values);
  const int8x8_t bytes = vmovn_s16(vcombine_s16(shorts, shorts));
  __builtin_memcpy(to, &bytes, kLanes);
}

}  // namespace
}  // namespace anr::cpu
