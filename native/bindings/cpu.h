// The cpu back end. See cpu/model.hpp and cpu/slots.hpp.
#pragma once
#include "bindings/slots.h"

typedef struct shim_cpu_model shim_cpu_model;

// The instruction sets that this machine can run, fastest first, and NULL beyond the last.
SHIM_API const char* shim_cpu_isa(int32_t index);

// Packs a plan file, which it does not keep, for the instruction set that ANR_CPU_ISA allows.
// `weight_bits` is 32, 16 or 8.
SHIM_API shim_cpu_model* shim_cpu_model_create(const void* plan, size_t size, int32_t weight_bits);
SHIM_API const char* shim_cpu_model_isa(const shim_cpu_model* model);
// Slots that run the model keep its weights alive.
SHIM_API void shim_cpu_model_destroy(shim_cpu_model* model);

// `probe`, unless NULL, is shown every tensor of every frame.
SHIM_API shim_slots* shim_cpu_slots_create(const shim_slots_view* view, const shim_cpu_model* model,
                                           int32_t threads,
                                           void (*probe)(const char*, const float*, int32_t));
// These two give SHIM_FAILED, and change nothing, if the model does not fit the slots.
SHIM_API shim_status shim_cpu_slots_check_swap(const shim_slots* slots,
                                               const shim_cpu_model* model);
SHIM_API shim_status shim_cpu_slots_swap(shim_slots* slots, const shim_cpu_model* model);
