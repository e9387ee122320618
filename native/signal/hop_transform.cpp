#include "signal/hop_transform.hpp"

#include <algorithm>

#include "signal/shared_table.hpp"

namespace anr {

HopTransform::HopTransform(int hop) : hop_(hop) {
  if (hop == kHop) {
    tuned_ = shared_table<Stft>(hop, [] { return Stft(); });
    return;
  }
  const int size = 2 * hop;
  for (int n = 0; n < size; ++n) {
    const double sine = std::sin(kPi * (n + 0.5) / size);
    window_.push_back(float(std::sin(kPi / 2 * sine * sine)));
    turns_.emplace_back(std::polar(1.0, -2 * kPi * n / size));
  }
  points_ = bins_ = butterfly_ = std::vector<Complex>(size);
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
    points_[n] = previous_hop[n] * window_[n] * scale;
    points_[hop_ + n] = hop[n] * window_[hop_ + n] * scale;
  }
  transform(points_.data(), bins_.data(), 2 * hop_, 1);
  for (int k = 0; k <= hop_; ++k) re[k] = bins_[k].real(), im[k] = bins_[k].imag();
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
  for (int k = 0; k <= hop_; ++k) bins_[k] = {re[k], -im[k]};
  for (int k = 1; k < hop_; ++k) bins_[2 * hop_ - k] = {re[k], im[k]};
  transform(bins_.data(), points_.data(), 2 * hop_, 1);
  for (int n = 0; n < hop_; ++n) {
    output[n] = tail[n] + points_[n].real() * window_[n];
    tail[n] = points_[hop_ + n].real() * window_[hop_ + n];
  }
}

// The points are dealt into `radix` shorter transforms, whose results are then joined.
void HopTransform::transform(const Complex* from, Complex* to, int count, int stride) noexcept {
  if (count == 1) {
    *to = *from;
    return;
  }
  int radix = 2;
  while (count % radix) ++radix;
  const int part = count / radix, size = 2 * hop_;
  for (int j = 0; j < radix; ++j) transform(from + j * stride, to + j * part, part, stride * radix);
  for (int k = 0; k < part; ++k) {
    for (int j = 0; j < radix; ++j) butterfly_[j] = to[k + j * part];
    for (int bin = k; bin < count; bin += part) {
      to[bin] = butterfly_[0];
      for (int j = 1, turn = 0; j < radix; ++j) {
        turn += bin * stride;
        if (turn >= size) turn -= size;
        to[bin] += butterfly_[j] * turns_[turn];
      }
    }
  }
}

}  // namespace anr
