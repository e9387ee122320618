// The windowed 960-point real transform and its inverse, computed by one block in shared memory.
//
// Even and odd samples form 480 complex points, and 480 = 32 * 3 * 5: fifteen 32-point transforms
// by warp shuffles, then a radix-3 and a radix-5 pass. A last pass separates the real spectrum.
//
// Every thread of the block calls each function. The block is one-dimensional and whole warps; with
// 480 threads or more, each has one point.
#pragma once
#include "constants.cuh"

namespace anr {

__device__ __forceinline__ float2 operator+(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }
__device__ __forceinline__ float2 operator-(float2 a, float2 b) { return {a.x - b.x, a.y - b.y}; }
__device__ __forceinline__ float2 operator*(float a, float2 b) { return {a * b.x, a * b.y}; }
__device__ __forceinline__ float2 operator*(float2 a, float2 b) {
  return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}
__device__ __forceinline__ float2 conjugate(float2 a) { return {a.x, -a.y}; }
__device__ __forceinline__ float power(float2 a) { return a.x * a.x + a.y * a.y; }

// Declare one `__shared__`, and call prepare() before anything else.
class Fft {
 public:
  // The kWindow samples of a frame: what forward() reads and inverse() writes.
  __device__ float* frame() { return reinterpret_cast<float*>(front_); }
  // The kBins bins of a spectrum: what forward() writes and inverse() reads.
  __device__ float2* spectrum() { return back_; }

  // Fills the tables. It has no barrier, so that it can hide the wait for the first input.
  __device__ void prepare() {
    for (int i = threadIdx.x; i < kHop; i += blockDim.x) {
      sincospif(-float(i) / kHop, &roots_[i].y, &roots_[i].x);
      const float rise = sinpif((i + 0.5f) / kWindow);
      window_[i] = sinpif(0.5f * rise * rise);
    }
  }

  // Windows frame() and transforms it, scaled by 1/960. It needs a barrier before it, and ends
  // with one.
  __device__ void forward() {
    transform([&](int n) {
      return float2{front_[n].x * window(2 * n), front_[n].y * window(2 * n + 1)};
    });
    for (int k = threadIdx.x; k <= kHop / 2; k += blockDim.x) {
      const float2 low = back_[k], high = conjugate(back_[k ? kHop - k : 0]);
      const float2 even = low + high, odd = float2{0, -1} * roots_[k] * (low - high);
      back_[k] = (0.5f / kWindow) * (even + odd);
      back_[kHop - k] = (0.5f / kWindow) * conjugate(even - odd);
    }
    __syncthreads();
  }

  // The unscaled inverse of spectrum(), windowed. The imaginary parts of the first and last bins
  // are ignored. It starts and ends with a barrier, and overwrites spectrum().
  __device__ void inverse() {
    __syncthreads();
    for (int k = threadIdx.x; k < kHop; k += blockDim.x) {
      float2 low = conjugate(back_[k]), high = back_[kHop - k];
      if (k == 0) low.y = high.y = 0;
      front_[k] = low + high + float2{0, -1} * roots_[k] * (low - high);
    }
    __syncthreads();
    transform([&](int k) { return front_[k]; });
    for (int n = threadIdx.x; n < kHop; n += blockDim.x) {
      front_[n] = {back_[n].x * window(2 * n), -back_[n].y * window(2 * n + 1)};
    }
    __syncthreads();
  }

 private:
  __device__ float window(int n) const { return window_[n < kHop ? n : kWindow - 1 - n]; }

  // e^(-2 pi i n / 960), for n below 960.
  __device__ float2 root(int n) const { return n < kHop ? roots_[n] : -1.0f * roots_[n - kHop]; }

  // The 480-point complex transform of `point(0)` ... `point(479)`, into back_.
  template <class Point>
  __device__ void transform(Point point) {
    constexpr int kRuns = kHop / kWarp;
    for (int i = threadIdx.x; i < kHop; i += blockDim.x) {
      const int run = i / kWarp, lane = i % kWarp;
      float2 value = point(kRuns * int(__brev(lane) >> 27) + run);
#pragma unroll
      for (int half = 1; half < kWarp; half *= 2) {
        const bool upper = lane & half;
        if (upper && half > 1) value = value * roots_[(lane & (half - 1)) * (kHop / half)];
        const float2 other = {__shfl_xor_sync(kAllLanes, value.x, half),
                              __shfl_xor_sync(kAllLanes, value.y, half)};
        value = upper ? other - value : other + value;
      }
      back_[i] = value;
    }
    __syncthreads();
    combine<3, kWarp>(back_, front_);
    combine<5, 3 * kWarp>(front_, back_);
  }

  // From transforms of kLength points to a kRadix-th as many that are kRadix times as long.
  template <int kRadix, int kLength>
  __device__ void combine(const float2* from, float2* to) const {
    constexpr int kLonger = kRadix * kLength, kCount = kHop / kLonger;
    for (int i = threadIdx.x; i < kHop; i += blockDim.x) {
      const int k = i % kLonger;
      const float2* part = from + i / kLonger * kLength + k % kLength;
      const float2 step = root(k * (kWindow / kLonger));
      float2 sum = part[(kRadix - 1) * kCount * kLength];
#pragma unroll
      for (int r = kRadix - 2; r >= 0; --r) sum = sum * step + part[r * kCount * kLength];
      to[i] = sum;
    }
    __syncthreads();
  }

  float2 front_[kHop];
  float2 back_[kBins];
  float2 roots_[kHop];
  float window_[kHop];  // The rising half.
};

}  // namespace anr
