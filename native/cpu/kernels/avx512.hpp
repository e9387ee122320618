// The primitives for AVX-512F.
#pragma once
#include <immintrin.h>

#include "cpu/kernels.hpp"

namespace anr::cpu {
namespace {

constexpr int kLanes = 16;
[[maybe_unused]] constexpr int kTileRows = 8;
using Vec = float __attribute__((vector_size(4 * kLanes)));

// The same instructions as the unmasked forms, about which GCC 12 warns falsely.
constexpr __mmask16 kAll = 0xFFFF;

inline Vec splat(float value) { return _mm512_set1_ps(value); }
inline Vec fused(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a, b, c); }
inline Vec minimum(Vec a, Vec b) { return _mm512_maskz_min_ps(kAll, a, b); }
inline Vec maximum(Vec a, Vec b) { return _mm512_maskz_max_ps(kAll, a, b); }
inline void hold(Vec& value) { asm("" : "+v"(value)); }
inline Vec load(const Half* from) {
  return _mm512_maskz_cvtph_ps(kAll, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
}

}  // namespace
}  // namespace anr::cpu
