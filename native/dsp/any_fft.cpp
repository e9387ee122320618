#include "dsp/any_fft.hpp"

#include <algorithm>

#include "dsp/stft.hpp"

namespace anr {
namespace {

using Complex = AnyFft::Complex;

// The operator of std::complex checks for infinities, which keeps loops from being vectorised.
Complex times(Complex a, Complex b) noexcept {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

}  // namespace

AnyFft::AnyFft(int size) : size_(size), points_(size), spare_(size) {
  for (int n = 0; n < size; ++n) turns_.emplace_back(std::polar(1.0, -2 * kPi * n / size));
}

// Stockham's algorithm. Before each pass, `stride` interleaved transforms are left to be done.
void AnyFft::transform() noexcept {
  for (int stride = 1, radix; stride < size_; stride *= radix) {
    const int left = size_ / stride;
    radix = left % 4 ? 2 : 4;
    while (left % radix) ++radix;
    radix == 4 ? pass_of_four(stride) : pass(radix, stride);
    points_.swap(spare_);
  }
}

void AnyFft::pass_of_four(int stride) noexcept {
  const int part = size_ / 4;
  for (int start = 0; start < part; start += stride) {
    const Complex* __restrict from = &points_[start];
    Complex* __restrict to = &spare_[4 * start];
    const Complex once = turns_[start], twice = turns_[2 * start], thrice = turns_[3 * start];
    for (int k = 0; k < stride; ++k) {
      const Complex a = from[k], b = from[k + part], c = from[k + 2 * part], d = from[k + 3 * part];
      const Complex turned = {b.imag() - d.imag(), d.real() - b.real()};  // -i (b - d)
      to[k] = (a + c) + (b + d);
      to[k + stride] = times((a - c) + turned, once);
      to[k + 2 * stride] = times((a + c) - (b + d), twice);
      to[k + 3 * stride] = times((a - c) - turned, thrice);
    }
  }
}

void AnyFft::pass(int radix, int stride) noexcept {
  const int part = size_ / radix;
  for (int start = 0; start < part; start += stride) {
    for (int output = 0; output < radix; ++output) {
      Complex* __restrict to = &spare_[radix * start + output * stride];
      std::fill_n(to, stride, Complex{});
      for (int term = 0, turn = output * start; term < radix; ++term) {
        const Complex* __restrict from = &points_[start + term * part];
        const Complex factor = turns_[turn];
        for (int k = 0; k < stride; ++k) to[k] += times(from[k], factor);
        turn += output * part;
        if (turn >= size_) turn -= size_;
      }
    }
  }
}

}  // namespace anr
