// The sample formats on the wire. `stride` is the number of samples from one frame to the next.
#pragma once
#include "serve/types.h"

namespace anr {

int sample_bytes(shim_encoding encoding) noexcept;

void decode(shim_encoding encoding, const uint8_t* bytes, int stride, float* samples,
            int count) noexcept;
// Integers are rounded and clipped, as Stream's are.
void encode(shim_encoding encoding, const float* samples, uint8_t* bytes, int stride,
            int count) noexcept;

}  // namespace anr
