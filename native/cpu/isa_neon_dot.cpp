// The products in 8 bits for Arm processors that have the dot product instructions.
#if defined(__aarch64__)
#include "cpu/isa.hpp"
#include "cpu/kernels/neon.hpp"
// The kernels come after the primitives.
#include "cpu/kernels/int8_product.hpp"

const anr::cpu::Int8Kernels anr::cpu::kNeonDotInt8 = int8_kernels_named("neon-dot");
#endif
