// The built-in effects, and effects that call back into Python. See effects/effect.hpp.
#pragma once
#include "bindings/processor.h"
#include "effects/types.h"

// The controls are in the order of the effect's header in effects/.
SHIM_API shim_processor* shim_effect_create(const char* name, const shim_format* format,
                                            const shim_control* controls, int32_t count);

// Borrows `exchange`, which is [max_frames][channels].
SHIM_API shim_processor* shim_callback_effect_create(const shim_format* format,
                                                     const shim_control* controls, int32_t count,
                                                     int32_t latency, float* exchange,
                                                     shim_effect_callback callback);
