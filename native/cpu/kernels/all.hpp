// The kernels, written once. A file for an instruction set defines these in an unnamed namespace
// within anr::cpu, includes this header, and publishes kernels_named():
//
//   kLanes, Vec          the vector of floats
//   kTileRows            the most rows of a product whose two vectors of sums fit in registers
//   splat, fused, minimum, maximum, load(const Half*)
//   hold                 keeps a value in a register where the compiler would load it for each use
//
// Such a file must call no inline function that other files share, std::min included: the linker
// could keep its copy, with instructions that the machine lacks, for everyone.
#pragma once
#include "cpu/kernels/elementwise.hpp"
#include "cpu/kernels/gru.hpp"
#include "cpu/kernels/product.hpp"

namespace anr::cpu {
namespace {

constexpr Kernels kernels_named(const char* name, const Int8Kernels& int8) {
  return {name,       kLanes,    &int8,     multiply, gru_gates,   gru_step_many,  gru_sequence,
          gru_update, depthwise, shift_add, add,      apply<relu>, apply<sigmoid>, apply<tanh>};
}

}  // namespace
}  // namespace anr::cpu
