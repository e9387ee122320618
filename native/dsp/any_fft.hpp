// The forward Fourier transform of any number of complex points. dsp/stft.hpp has a faster one for
// the plan's size alone. A size with a large prime factor is slow.
//
// It works in doubles, as some networks magnify even the rounding of a transform in floats.
#pragma once
#include <complex>
#include <vector>

namespace anr {

class AnyFft {
 public:
  using Complex = std::complex<double>;

  explicit AnyFft(int size);

  // Fill these, call transform(), and ask for them again to read the result.
  Complex* points() noexcept { return points_.data(); }
  void transform() noexcept;

 private:
  void pass_of_four(int stride) noexcept;
  void pass(int radix, int stride) noexcept;

  int size_;
  std::vector<Complex> turns_, points_, spare_;
};

}  // namespace anr
