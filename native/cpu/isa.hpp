// Chooses among the instruction sets that the kernels are compiled for.
#pragma once
#include "cpu/kernels.hpp"

namespace anr::cpu {

// Each exists only on its own architecture.
extern const Kernels kAvx512Kernels, kAvx2Kernels, kNeonKernels, kPortableKernels;
extern const Int8Kernels kAvx512VnniInt8, kAvx2Int8, kNeonDotInt8, kNeonInt8, kPortableInt8;

// The kernels that this machine can run, fastest first, and null beyond the last.
const Kernels* usable_kernels(int index) noexcept;

// Those that ANR_CPU_ISA names, or else the fastest. Throws if the machine cannot run them.
const Kernels& chosen_kernels();

}  // namespace anr::cpu
