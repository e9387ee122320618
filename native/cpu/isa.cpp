#include "cpu/isa.hpp"

#include <cstdlib>
#include <cstring>
#include <string>

#include "core/error.hpp"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "core/os.hpp"

namespace anr::cpu {
namespace {

struct Usable {
  Kernels kernels[3] = {};
  int count = 0;

  Usable() noexcept {
#if defined(__x86_64__)
    // The built-in also checks that the system saves the registers. F16C is read from CPUID, since
    // the built-in of some compilers does not know it.
    __builtin_cpu_init();
    unsigned eax, ebx, ecx, edx;
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                      __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
    if (avx2 && __builtin_cpu_supports("avx512f")) {
      kernels[count++] = kAvx512Kernels;
      if (__builtin_cpu_supports("avx512vnni")) kernels[0].int8 = &kAvx512VnniInt8;
    }
    if (avx2) kernels[count++] = kAvx2Kernels;
#elif defined(__aarch64__)
    kernels[count++] = kNeonKernels;
#if defined(__ARM_FEATURE_DOTPROD)
    kernels[0].int8 = &kNeonDotInt8;
#else
    if (os::has_arm_dot_products()) kernels[0].int8 = &kNeonDotInt8;
#endif
#endif
    kernels[count++] = kPortableKernels;
  }
};

}  // namespace

const Kernels* usable_kernels(int index) noexcept {
  static const Usable usable;
  return index >= 0 && index < usable.count ? &usable.kernels[index] : nullptr;
}

const Kernels& chosen_kernels() {
  const char* wanted = std::getenv("ANR_CPU_ISA");
  if (!wanted || !*wanted) return *usable_kernels(0);
  std::string choices;
  for (int index = 0; const Kernels* kernels = usable_kernels(index); ++index) {
    if (std::strcmp(kernels->name, wanted) == 0) return *kernels;
    choices += (index ? ", " : "") + std::string(kernels->name);
  }
  throw Error("ANR_CPU_ISA asks for '" + std::string(wanted).substr(0, 40) +
              "', which this processor cannot run; unset it or choose from " + choices);
}

}  // namespace anr::cpu
