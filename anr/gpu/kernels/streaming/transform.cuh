// A block's complex Fourier transform of a size that is fixed at compile time.
#pragma once

namespace anr {

template <class Real>
struct alignas(2 * sizeof(Real)) Complex {
  Real x, y;
};

__device__ inline void turn(float half_turns, float* sine, float* cosine) {
  sincospif(half_turns, sine, cosine);
}
__device__ inline void turn(double half_turns, double* sine, double* cosine) {
  sincospi(half_turns, sine, cosine);
}

// The largest factor up to 8. The sizes in use have no prime factor above 5.
constexpr int radix_of(int size, int radix = 8) {
  return size % radix == 0 ? radix : radix_of(size, radix - 1);
}

// Stockham's algorithm, in which the passes so far have made transforms of kDone points. A thread
// sums one output at a time by Horner's rule, so it needs one root of unity and no table.
//
// It starts and ends with a barrier. It returns whichever of the two buffers has the result.
template <int kSize, int kDone = 1, class Real>
__device__ __forceinline__ Complex<Real>* transform(Complex<Real>* from, Complex<Real>* to) {
  __syncthreads();
  if constexpr (kDone == kSize) {
    return from;
  } else {
    constexpr int kRadix = radix_of(kSize / kDone), kNext = kDone * kRadix;
    for (int index = threadIdx.x; index < kSize; index += blockDim.x) {
      const Complex<Real>* terms = from + index / kNext * kDone + index % kDone;
      Real sine, cosine;
      turn(Real(index % kNext) * Real(-2.0 / kNext), &sine, &cosine);
      Complex<Real> sum = terms[(kRadix - 1) * (kSize / kRadix)];
#pragma unroll
      for (int term = kRadix - 2; term >= 0; --term) {
        const Complex<Real> next = terms[term * (kSize / kRadix)];
        sum = {sum.x * cosine - sum.y * sine + next.x, sum.x * sine + sum.y * cosine + next.y};
      }
      to[index] = sum;
    }
    return transform<kSize, kNext>(to, from);
  }
}

}  // namespace anr
