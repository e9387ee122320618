// The products in 8 bits for AVX-512 with VNNI.
#if defined(__x86_64__)
#include "cpu/isa.hpp"
#include "cpu/kernels/avx512.hpp"

namespace anr::cpu {
namespace {

using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
constexpr int kInt8Rows = 6, kInt8Vectors = 4, kInputOffset = 128;

// With the intrinsic, GCC 12 copies every sum to another register and back.
inline Ints dot(Ints sums, Ints inputs, Ints weights) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
  return sums;
}
inline void store_bytes(int8_t* to, Ints values) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                   _mm512_maskz_cvtepi32_epi8(kAll, __m512i(values)));
}

}  // namespace
}  // namespace anr::cpu

#include "cpu/kernels/int8_product.hpp"

const anr::cpu::Int8Kernels anr::cpu::kAvx512VnniInt8 = int8_kernels_named("avx512-vnni");
#endif
