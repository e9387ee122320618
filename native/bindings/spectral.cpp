#include "bindings/spectral.h"

#include "core/guard.hpp"
#include "dsp/spectral_slots.hpp"

shim_slots* shim_spectral_slots_create(const shim_slots_view* view, int32_t threads) {
  return anr::guard([&] { return new anr::SpectralSlots(*view, threads); });
}
