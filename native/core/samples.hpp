// The check that keeps NaN, infinities and values that would overflow out of a stream's state.
#pragma once
#include <algorithm>
#include <cmath>

#include "core/types.h"

namespace anr {

inline bool is_bad_sample(float sample) noexcept {
  return !(std::fabs(sample) <= static_cast<float>(SHIM_MAX_SAMPLE));
}

// For audio that cannot be refused, as it comes from a device, a host or an earlier processor.
inline float made_safe(float sample) noexcept { return is_bad_sample(sample) ? 0.0f : sample; }

// The index of the first bad sample, or -1.
inline int64_t find_bad_sample(const float* samples, int64_t count) noexcept {
  constexpr int64_t kRun = 1024;  // A run is checked without branches, so that it vectorises.
  for (int64_t start = 0; start < count; start += kRun) {
    const int64_t end = std::min(count, start + kRun);
    int bad = 0;
    for (int64_t i = start; i < end; ++i) bad |= is_bad_sample(samples[i]);
    if (bad) return std::find_if(samples + start, samples + end, is_bad_sample) - samples;
  }
  return -1;
}

}  // namespace anr
