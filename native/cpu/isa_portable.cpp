// The kernels for any processor.
#include "cpu/isa.hpp"

namespace anr::cpu {
namespace {
constexpr int kLanes = 4;
constexpr int kTileRows = 6;
constexpr int kInt8Rows = 4, kInt8Vectors = 2;
}  // namespace
}  // namespace anr::cpu

#include "cpu/kernels/generic.hpp"
// The kernels come after the primitives.
#include "cpu/kernels/all.hpp"
#include "cpu/kernels/int8_product.hpp"

const anr::cpu::Int8Kernels anr::cpu::kPortableInt8 = int8_kernels_named("portable");
const anr::cpu::Kernels anr::cpu::kPortableKernels = kernels_named("portable", kPortableInt8);
