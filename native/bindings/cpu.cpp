#include "bindings/cpu.h"

#include "core/guard.hpp"
#include "cpu/slots.hpp"

using namespace anr;

struct shim_cpu_model {
  std::shared_ptr<const cpu::Model> shared;
};

const char* shim_cpu_isa(int32_t index) {
  const cpu::Kernels* kernels = cpu::usable_kernels(index);
  return kernels ? kernels->name : nullptr;
}

shim_cpu_model* shim_cpu_model_create(const void* plan, size_t size, int32_t weight_bits) {
  const auto precision = weight_bits == 8    ? cpu::Precision::kInt8
                         : weight_bits == 16 ? cpu::Precision::kFp16
                                             : cpu::Precision::kFp32;
  return guard([&] {
    return new shim_cpu_model{std::make_shared<const cpu::Model>(Plan(plan, size), precision)};
  });
}

const char* shim_cpu_model_isa(const shim_cpu_model* model) { return model->shared->isa_name; }
void shim_cpu_model_destroy(shim_cpu_model* model) { delete model; }

shim_slots* shim_cpu_slots_create(const shim_slots_view* view, const shim_cpu_model* model,
                                  int32_t threads, cpu::Probe probe) {
  return guard([&] { return new cpu::Slots(*view, model->shared, threads, probe); });
}

shim_status shim_cpu_slots_check_swap(const shim_slots* slots, const shim_cpu_model* model) {
  const auto check = [&] {
    static_cast<const cpu::Slots*>(slots)->check_swap(*model->shared);
    return SHIM_OK;
  };
  return guard(check, SHIM_FAILED);
}

shim_status shim_cpu_slots_swap(shim_slots* slots, const shim_cpu_model* model) {
  const auto swap = [&] {
    static_cast<cpu::Slots*>(slots)->swap(model->shared);
    return SHIM_OK;
  };
  return guard(swap, SHIM_FAILED);
}
