// Slots around a streaming ONNX denoiser on the CPU. See dsp/frame_slots.hpp.
#pragma once
#include "bindings/slots.h"
#include "dsp/frame_types.h"

SHIM_API shim_slots* shim_frame_slots_create(const shim_slots_view* view,
                                             const shim_frame_network* network);
