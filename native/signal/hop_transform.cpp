#include "signal/hop_transform.hpp"

#include <algorithm>

#include "signal/shared_table.hpp"

namespace anr {

HopTransform::HopTransform(int hop) : hop_(hop), fft_(hop == kHop ? 0 : 2 * hop) {
  if (hop == kHop) {
    tuned_ = shared_table<Stft>(hop, [] { return Stft(); });
    return;
  }
  const int size = 2 * hop;
  for (int n = 0; n < size; ++n) {
    const double sine = std::sin(kPi * (n + 0.5) / size);
    window_.push_back(float(std::sin(kPi / 2 * sine * sine)));
  }
}

void HopTransform::analyse(const float* previous_hop, const float* hop, float* re,
                           float* im) noexcept {
  if (tuned_) {
    Spectrum spectrum;
    tuned_->analyse(previous_hop, hop, spectrum);
    std::copy_n(spectrum.re, kBins, re);
    std::copy_n(spectrum.im, kBins, im);
    return;
  }
  const float scale = 0.5f / float(hop_);
  for (int n = 0; n < hop_; ++n) {
    fft_.points()[n] = previous_hop[n] * window_[n] * scale;
    fft_.points()[hop_ + n] = hop[n] * window_[hop_ + n] * scale;
  }
  fft_.transform();
  for (int k = 0; k <= hop_; ++k) re[k] = fft_.points()[k].real(), im[k] = fft_.points()[k].imag();
}

void HopTransform::synthesise(const float* re, const float* im, float* tail,
                              float* output) noexcept {
  if (tuned_) {
    Spectrum spectrum;
    std::copy_n(re, kBins, spectrum.re);
    std::copy_n(im, kBins, spectrum.im);
    tuned_->synthesise(spectrum, tail, output);
    return;
  }
  // For a real signal, the forward transform of the conjugate spectrum is the inverse.
  for (int k = 0; k <= hop_; ++k) fft_.points()[k] = {re[k], -im[k]};
  for (int k = 1; k < hop_; ++k) fft_.points()[2 * hop_ - k] = {re[k], im[k]};
  fft_.transform();
  for (int n = 0; n < hop_; ++n) {
    output[n] = tail[n] + fft_.points()[n].real() * window_[n];
    tail[n] = fft_.points()[hop_ + n].real() * window_[hop_ + n];
  }
}

}  // namespace anr
