// Slots: what every back end offers. See core/slots.hpp for the contract.
#pragma once
#include "bindings/base.h"
#include "core/slot_types.h"

typedef struct shim_slots shim_slots;

// Slots whose work is done by `run`, on the submitting thread.
SHIM_API shim_slots* shim_callback_slots_create(const shim_slots_view* view,
                                                shim_status (*run)(int32_t bank));

// Submits the bank and waits for it.
SHIM_API shim_status shim_slots_run(shim_slots* slots, int32_t bank);
// Why the slots last gave SHIM_FAILED.
SHIM_API const char* shim_slots_failure(const shim_slots* slots);
SHIM_API void shim_slots_destroy(shim_slots* slots);
