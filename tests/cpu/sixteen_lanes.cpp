// The kernels with the width and tiles of AVX-512, in vectors that any processor can run.
#include "cpu/kernels.hpp"

namespace anr::cpu {
extern const Kernels kSixteenLaneKernels;
extern const Int8Kernels kSixteenLaneInt8;
namespace {
constexpr int kLanes = 16;
constexpr int kTileRows = 8;
constexpr int kInt8Rows = 6, kInt8Vectors = 4;
}  // namespace
}  // namespace anr::cpu

#include "cpu/kernels/generic.hpp"
// The kernels come after the primitives.
#include "cpu/kernels/all.hpp"
#include "cpu/kernels/int8_product.hpp"

const anr::cpu::Int8Kernels anr::cpu::kSixteenLaneInt8 = int8_kernels_named("sixteen");
const anr::cpu::Kernels anr::cpu::kSixteenLaneKernels = kernels_named("sixteen", kSixteenLaneInt8);
