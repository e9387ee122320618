// The kernels for AVX-512F, which by itself cannot multiply bytes.
#if defined(__x86_64__)
#include "cpu/isa.hpp"
#include "cpu/kernels/avx512.hpp"
// The kernels come after the primitives.
#include "cpu/kernels/all.hpp"

const anr::cpu::Kernels anr::cpu::kAvx512Kernels = kernels_named("avx512", kAvx2Int8);
#endif
