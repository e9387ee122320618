// Notices the kinds of input that DeepFilterNet3 fails on. docs/safeguards.md has the method.
//
// This does the same as native/dsp/safeguards.cpp, which explains the constants. Each tracker takes
// the frames of a slot in order and needs none of the others, so different warps can run them. All
// zeros is a tracker that has seen nothing.
#pragma once
#include "fft.cuh"

namespace anr {

constexpr float kMinBandPower = 1e-10f, kSilentLevel = 1e-7f, kMaxPeak = 1.5f;
constexpr int kOffsetBins = 8, kOnsetFrames = 2, kFirstFrames = 10;

// What the trackers need to know of one frame, besides the power of its bands.
struct Measures {
  float mean;
  float wander;   // The power with which the lowest frequencies move about the mean.
  float level;    // The RMS about the mean. It is 0 only in digital silence, which trackers skip.
  float top;      // The mean power of the highest bins.
  int overloads;  // Whether a sample of the newest hop is above kMaxPeak.
};

// What is to be done about one hop.
struct alignas(16) Remedy {
  float offset;    // To be taken out of the spectra, unless it is 0.
  float gain;      // The features are made as if the stream had been scaled by this.
  float floor;     // Under a band's power.
  unsigned empty;  // A bit for each band whose features are to be those of noise.

  __device__ static Remedy none() { return {0, 1, kMinBandPower, 0}; }
  __device__ bool acts() const { return offset != 0 || gain < 1 || empty; }
};

// One bin of the spectrum of a constant 1. It is 0 from kOffsetBins on.
__device__ __forceinline__ float2 spectrum_of_one(int bin) {
  constexpr float2 kOne[kOffsetBins] = {{6.02194701e-1f, 0},
                                        {-2.56811208e-1f, -8.404157e-4f},
                                        {-5.17720632e-2f, -3.388522e-4f},
                                        {6.86568624e-3f, 6.740588e-5f},
                                        {6.79276719e-4f, 8.89222e-6f},
                                        {-5.3624368e-5f, -8.77505e-7f},
                                        {-3.5224693e-6f, -6.91724e-8f},
                                        {1.98143126e-7f, 4.53975e-9f}};
  float2 found = {0, 0};
#pragma unroll
  for (int i = 0; i < kOffsetBins; ++i) found = bin == i ? kOne[i] : found;
  return found;
}

// A bin without a DC offset, given that bin of `spectrum_of_one`. Digital silence has none.
__device__ __forceinline__ float2 centred(float2 value, float offset, float2 one) {
  return offset != 0 && value.x != 0 ? value - offset * one : value;
}

// The sum over each group of kLanes neighbouring lanes. Whole warps call it.
template <int kLanes>
__device__ __forceinline__ float sum_of_lanes(float value) {
#pragma unroll
  for (int apart = kLanes / 2; apart > 0; apart /= 2) {
    value += __shfl_xor_sync(kAllLanes, value, apart);
  }
  return value;
}

// One whole warp calls this, and its first lane gets the result.
__device__ __forceinline__ Measures measure(const float2* spectrum, bool overloads) {
  constexpr int kTopBin = kHop - kWarp;
  const int lane = threadIdx.x % kWarp;
  const float mean = spectrum[0].x * (1 / spectrum_of_one(0).x);
  const float low = power(spectrum[lane] - mean * spectrum_of_one(lane));
  const float top = power(spectrum[kTopBin + lane]) + (lane ? 0 : power(spectrum[kHop]));
  float all = low + top;
#pragma unroll
  for (int first = kWarp; first < kTopBin; first += kWarp) all += power(spectrum[first + lane]);
  const float level = 2 * sqrtf(sum_of_lanes<kWarp>(all));
  const bool heard = fmaxf(level, fabsf(mean)) > kSilentLevel;
  return {mean, 4 * sum_of_lanes<kOffsetBins>(low), heard ? fmaxf(level, kSilentLevel) : 0,
          sum_of_lanes<kWarp>(top) * (1.0f / (kBins - kTopBin)), overloads};
}

struct alignas(16) Offset {
  float mean, variance, weight;
  unsigned short heard, found;

  __device__ float value() const { return found ? mean : 0; }

  __device__ void follow(const Measures& frame) {
    constexpr float kMemory = 0.99f, kLeast = 2e-4f;
    constexpr float kJump = 5, kFirstMargin = 11, kLastingMargin = 0.06f;
    const float change = frame.mean - mean;
    heard = min(int(heard), kFirstFrames) + 1;
    if (heard <= kOnsetFrames) return;
    if (weight > 0 && change * change > kJump * kJump * (variance + frame.wander)) {
      weight = 0;
    } else {
      weight = kMemory * weight + 1;
      const float step = __fdividef(1, weight), margin = kFirstMargin * step + kLastingMargin;
      mean += change * step;
      variance += (change * (frame.mean - mean) + frame.wander - variance) * step;
      found |= mean * mean > fmaxf(margin * margin * variance, kLeast * kLeast);
    }
  }
};

struct alignas(16) Overload {
  float held_gain, loudest;
  int credit, heard;

  __device__ float gain() const { return credit ? held_gain : 1; }
  __device__ float floor() const {
    constexpr int kCreditOfClick = 32;
    return __fdividef(kMinBandPower, credit > kCreditOfClick ? held_gain * held_gain : 1);
  }

  __device__ void follow(const Measures& frame) {
    constexpr float kNoiseLevel = 0.01258925f, kLateLevel = 3;
    constexpr float kCeiling = 0.2511886f, kTooLow = 0.005623413f, kFading = 0.998f, kLoud = 0.1f;
    constexpr int kNoiseFrames = 3, kCreditStep = 8, kRelease = 100, kMaxCredit = 1000;
    heard = min(heard, kFirstFrames) + 1;
    if (credit == 0 && (!frame.overloads || (heard > kFirstFrames && frame.level < kLateLevel))) {
      return;
    }
    const float level = frame.level;
    if (credit == 0) held_gain = 1, loudest = 0;
    loudest = fmaxf(level, loudest * kFading);
    held_gain = fmaxf(held_gain, __fdividef(kTooLow, level));
    credit += frame.overloads ? kCreditStep : level > kLoud ? -1 : -kRelease;
    credit = min(max(credit, 0), kMaxCredit);
    const float ceiling = heard <= kNoiseFrames ? kNoiseLevel : kCeiling;
    held_gain = fminf(fminf(held_gain, __fdividef(ceiling, loudest)), 1);
  }
};

// Whether one band is empty. A whole warp follows a frame, each lane with the band of its number.
struct alignas(8) Emptiness {
  int doubts;
  unsigned short heard, empty;

  __device__ void follow(float band_power, float top) {
    constexpr float kCliff = 3162.278f, kFaintCliff = 63.09573f, kFaint = 1.995262e-13f;
    constexpr float kLeastEdge = 1.6e-11f;
    constexpr int kFirstCliff = 14, kFirstFaint = 25;
    constexpr int kDoubtsAtFirst = 2, kDoubtsToEmpty = 15, kDoubtsToUse = 5;
    const int band = threadIdx.x % kWarp;
    const bool last = band == kBands - 1;
    const float own = last ? top : band_power;
    const bool faint = band >= kFirstFaint && own < kFaint;
    const float raised = own * (faint ? kFaintCliff : kCliff);
    const auto lower = [&](unsigned bands) {
      return __shfl_sync(kAllLanes, band_power, (band - bands) % kWarp);
    };
    const float below = fminf(lower(2), 10 * lower(5));
    const bool falls = band >= kFirstCliff && below > fmaxf(raised, kLeastEdge) && (faint || !last);
    const unsigned cliffs = __ballot_sync(kAllLanes, falls);
    const int cliff = __ffs(cliffs) - 1;
    const float edge = __shfl_sync(kAllLanes, below, cliff % unsigned(kWarp));
    const int vote = cliffs && band >= cliff && raised < edge ? 1 : -(own > kMinBandPower);
    heard = min(int(heard), kFirstFrames) + 1;
    doubts = max(doubts + (empty ? -vote : vote), 0);
    const int later = empty ? kDoubtsToUse : kDoubtsToEmpty;
    if (doubts >= (heard <= kFirstFrames ? kDoubtsAtFirst : later)) empty ^= 1, doubts = 0;
  }
};

constexpr int kLongPause = 500, kLeakPeriod = 16;

// Counts the hops in which nothing rises above the steady noise.
struct Pause {
  int hops;

  __device__ bool leaks() const { return hops == kLongPause + kLeakPeriod; }
  // The share of their state that the GRUs keep before the next hop.
  __device__ float retention() const { return leaks() ? 0.95f : 1; }

  // A whole warp calls this for every row, each lane with the feature of one band, or 0 if that
  // band is empty.
  __device__ void follow(float feature, bool heard) {
    constexpr int kGroupBands = 8, kRiseWeight = 25;
    constexpr float kMinRise = 0.15f;
    const bool rises =
        __ballot_sync(kAllLanes, sum_of_lanes<kGroupBands>(feature) > kGroupBands * kMinRise);
    if (leaks()) hops = kLongPause;
    if (heard) hops = rises ? max(hops - kRiseWeight, 0) : hops + 1;
  }
};

__device__ __forceinline__ unsigned random_bits(unsigned hop, int feature) {
  unsigned bits = (hop % 65536 * 128 + feature) * 0x9E3779B1u;
  bits = (bits ^ bits >> 15) * 0x85EBCA77u;
  return bits ^ bits >> 15;
}

// The features of faint, steady noise, which take the place of those of an empty band.
__device__ __forceinline__ float noise_in_band(int hop, int band, int width) {
  const float chance = (random_bits(hop, kFilterBins + band) >> 16) * (1.0f / 32768) - 1;
  return 0.1f + 0.375f * chance * rsqrtf(width);
}

__device__ __forceinline__ float2 noise_in_bin(int hop, int bin) {
  const unsigned bits = random_bits(hop, bin);
  return {bits >> 16 & 1 ? 0.013f : -0.013f, bits >> 17 & 1 ? 0.013f : -0.013f};
}

}  // namespace anr
