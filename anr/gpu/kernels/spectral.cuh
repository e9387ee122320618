// The arithmetic between the transform and the network: features before it, the filter after it.
#pragma once
#include "fft.cuh"

namespace anr {

__device__ __forceinline__ bool is_bad_sample(float sample) {
  return !(fabsf(sample) <= kMaxSample);
}

__device__ __forceinline__ int band_of(int bin) {
  int found = 0;
  for_each_band([&](int band, int first, int) { found = bin >= first ? band : found; });
  return found;
}

// Writes the level of each band in dB. Every thread of the block calls it; it has no barrier.
__device__ inline void band_levels(const float2* spectrum, float* levels) {
  constexpr int kLanes = 8;  // This many threads sum one band.
  for (int i = threadIdx.x; i < kBands * kLanes; i += blockDim.x) {
    int start = 0, width = 0;
    for_each_band([&](int band, int first, int bins) {
      if (band == i / kLanes) start = first, width = bins;
    });
    float sum = 0;
    for (int bin = i % kLanes; bin < width; bin += kLanes) sum += power(spectrum[start + bin]);
#pragma unroll
    for (int half = kLanes / 2; half > 0; half /= 2) sum += __shfl_xor_sync(kAllLanes, sum, half);
    if (i % kLanes == 0) levels[i / kLanes] = 10 * log10f(1e-10f + sum / width);
  }
}

__device__ __forceinline__ float initial_mean_level(int band) {
  return -60 - 30.0f * band / (kBands - 1);
}

__device__ __forceinline__ float initial_mean_magnitude(int bin) {
  return 1e-3f - 9e-4f * bin / (kFilterBins - 1);
}

__device__ __forceinline__ float follow(float mean, float value) {
  return mean + (1 - kNormDecay) * (value - mean);
}

// Advances a band's running mean and returns its feature.
__device__ __forceinline__ float level_feature(float level, float& mean) {
  mean = follow(mean, level);
  return (level - mean) * (1.0f / 40);
}

// Advances a bin's running mean and returns its feature. The floor keeps long digital silence from
// ending in 0/0.
__device__ __forceinline__ float2 bin_feature(float2 bin, float& mean) {
  mean = fmaxf(follow(mean, sqrtf(power(bin))), 1e-20f);
  return rsqrtf(mean) * bin;
}

// One low bin of the clean spectrum. `noisy(tap)` is that bin of a noisy frame, oldest first.
template <class Noisy>
__device__ __forceinline__ float2 deep_filter(const float2* taps, Noisy noisy) {
  float2 sum = {0, 0};
#pragma unroll
  for (int tap = 0; tap < kFilterTaps; ++tap) sum = sum + taps[tap] * noisy(tap);
  return sum;
}

// Applies the post-filter, unless its strength is 0, and then the attenuation limit.
__device__ __forceinline__ float2 finish_bin(float2 clean, float2 noisy, float post_filter,
                                             float dry) {
  if (post_filter != 0) {
    const float ratio = sqrtf(power(clean)) / (sqrtf(power(noisy)) + 1e-12f);
    const float sine = sinpif(0.5f * fminf(fmaxf(ratio, 1e-12f), 1));
    clean = (1 + post_filter) / (1 + post_filter / (sine * sine)) * clean;
  }
  return (1 - dry) * clean + dry * noisy;
}

__device__ __forceinline__ float lsnr_in_db(float unit) {
  return kMinLsnr + (kMaxLsnr - kMinLsnr) * unit;
}

}  // namespace anr
