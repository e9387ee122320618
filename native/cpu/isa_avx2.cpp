// The kernels for AVX2 with FMA and F16C.
#if defined(__x86_64__)
#include <immintrin.h>

#include "cpu/isa.hpp"

namespace anr::cpu {
namespace {

constexpr int kLanes = 8;
constexpr int kTileRows = 6;
using Vec = float __attribute__((vector_size(4 * kLanes)));

inline Vec splat(float value) { return _mm256_set1_ps(value); }
inline Vec fused(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
inline Vec minimum(Vec a, Vec b) { return _mm256_min_ps(a, b); }
inline Vec maximum(Vec a, Vec b) { return _mm256_max_ps(a, b); }
inline void hold(Vec& value) { asm("" : "+x"(value)); }
inline Vec load(const Half* from) {
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
}

using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
constexpr int kInt8Rows = 4, kInt8Vectors = 2, kInputOffset = 128;

// The sums of two products would saturate at 16 bits, but for the limit on pairs of weights.
inline Ints dot(Ints sums, Ints inputs, Ints weights) {
  const __m256i pairs = _mm256_maddubs_epi16(__m256i(inputs), __m256i(weights));
  return sums + Ints(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
}
inline void store_bytes(int8_t* to, Ints values) {
  const __m256i fours = _mm256_shuffle_epi8(__m256i(values), _mm256_set1_epi32(0x0C080400));
  const __m128i low = _mm256_castsi256_si128(fours), high = _mm256_extracti128_si256(fours, 1);
  _mm_storel_epi64(reinterpret_cast<__m128i*>(to), _mm_unpacklo_epi32(low, high));
}

}  // namespace
}  // namespace anr::cpu

#include "cpu/kernels/all.hpp"
#include "cpu/kernels/int8_product.hpp"

const anr::cpu::Int8Kernels anr::cpu::kAvx2Int8 = int8_kernels_named("avx2");
const anr::cpu::Kernels anr::cpu::kAvx2Kernels = kernels_named("avx2", kAvx2Int8);
#endif
