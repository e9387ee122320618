#pragma once

namespace anr {

// Generated code uses the names that anr/model/plan.py gives these.
enum Activation { NONE, RELU, SIGMOID, TANH };

// The fast exponential and division leave an absolute error of a few 1e-7.
__device__ __forceinline__ float sigmoid(float x) { return __fdividef(1, 1 + __expf(-x)); }

template <Activation kActivation>
__device__ __forceinline__ float activate(float x) {
  static_assert(kActivation <= TANH, "this activation has no formula yet");
  if (kActivation == RELU) return fmaxf(x, 0);
  if (kActivation == SIGMOID) return sigmoid(x);
  if (kActivation == TANH) return 2 * sigmoid(2 * x) - 1;
  return x;
}

}  // namespace anr
