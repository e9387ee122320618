// The kernels for 64-bit Arm.
#if defined(__aarch64__)
#include "cpu/isa.hpp"
#include "cpu/kernels/neon.hpp"
// The kernels come after the primitives.
#include "cpu/kernels/all.hpp"
#include "cpu/kernels/int8_product.hpp"

const anr::cpu::Int8Kernels anr::cpu::kNeonInt8 = int8_kernels_named("neon");
const anr::cpu::Kernels anr::cpu::kNeonKernels = kernels_named("neon", kNeonInt8);
#endif
