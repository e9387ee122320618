#include "bindings/frames.h"

#include "core/guard.hpp"
#include "dsp/frame_slots.hpp"

shim_slots* shim_frame_slots_create(const shim_slots_view* view,
                                    const shim_frame_network* network) {
  return anr::guard([&] { return new anr::FrameSlots(*view, *network); });
}
