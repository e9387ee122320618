// The 960 real samples are taken as 480 complex ones. Those are divided among four vector lanes,
// which each run a 120-point Stockham transform, and one last butterfly joins the lanes.
#include "dsp/stft.hpp"

#include <algorithm>
#include <cmath>

#include "dsp/four.hpp"

namespace anr {
namespace {

using namespace four;
constexpr int kPoints = kHop / 4;

Four reversed(Four v) { return Four{v[3], v[2], v[1], v[0]}; }
Complex times_minus_i(Complex a) { return {a.im, -a.re}; }

inline void butterfly(Complex (&x)[2]) {
  const Complex sum = x[0] + x[1];
  x[1] = x[0] - x[1];
  x[0] = sum;
}

inline void butterfly(Complex (&x)[3]) {
  const Complex sum = x[1] + x[2], even = x[0] - sum * 0.5f;
  const Complex odd = times_minus_i(x[1] - x[2]) * 0.866025404f;
  x[0] = x[0] + sum;
  x[1] = even + odd;
  x[2] = even - odd;
}

inline void butterfly(Complex (&x)[4]) {
  const Complex a = x[0] + x[2], b = x[0] - x[2], c = x[1] + x[3], d = times_minus_i(x[1] - x[3]);
  x[0] = a + c;
  x[1] = b + d;
  x[2] = a - c;
  x[3] = b - d;
}

inline void butterfly(Complex (&x)[5]) {
  constexpr float kCos72 = 0.309016994f, kCos144 = -0.809016994f;
  constexpr float kSin72 = 0.951056516f, kSin144 = 0.587785252f;
  const Complex a = x[1] + x[4], b = x[2] + x[3];
  const Complex c = times_minus_i(x[1] - x[4]), d = times_minus_i(x[2] - x[3]);
  const Complex even1 = x[0] + a * kCos72 + b * kCos144, odd1 = c * kSin72 + d * kSin144;
  const Complex even2 = x[0] + a * kCos144 + b * kCos72, odd2 = c * kSin144 - d * kSin72;
  x[0] = x[0] + a + b;
  x[1] = even1 + odd1;
  x[2] = even2 + odd2;
  x[3] = even2 - odd2;
  x[4] = even1 - odd1;
}

// One pass, after passes whose radices multiply to `kDone`.
template <int kRadix, int kDone>
void pass(const Complex* from, Complex* to, const float* turn_re, const float* turn_im) {
  constexpr int kLeft = kPoints / kDone / kRadix, kTurn = kWindow / (kLeft * kRadix);
  for (int p = 0; p < kLeft; ++p) {
    for (int q = 0; q < kDone; ++q) {
      Complex x[kRadix];
      for (int j = 0; j < kRadix; ++j) x[j] = from[q + kDone * (p + kLeft * j)];
      butterfly(x);
      for (int j = 0; j < kRadix; ++j) {
        const int turn = kTurn * p * j;
        to[q + kDone * (kRadix * p + j)] =
            j == 0 || kLeft == 1 ? x[j] : times(x[j], turn_re[turn], turn_im[turn]);
      }
    }
  }
}

// The conjugates of points 480 - k down to 477 - k.
Complex mirrored(const float* re, const float* im, int k) {
  return {reversed(load(re + kHop - 3 - k)), -reversed(load(im + kHop - 3 - k))};
}

}  // namespace

Stft::Stft() noexcept {
  for (int n = 0; n < kWindow; ++n) {
    const double sine = std::sin(kPi * (n + 0.5) / kWindow);
    window_[n] = float(std::sin(kPi / 2 * sine * sine));
    turn_re_[n] = float(std::cos(2 * kPi * n / kWindow));
    turn_im_[n] = float(-std::sin(2 * kPi * n / kWindow));
  }
  for (int n = 0; n < kHop; ++n) {
    lane_re_[n] = turn_re_[2 * (n / 4) * (n % 4)];
    lane_im_[n] = turn_im_[2 * (n / 4) * (n % 4)];
  }
}

void Stft::transform(float* re, float* im) const noexcept {
  Complex a[kPoints], b[kPoints];
  for (int n = 0; n < kPoints; ++n) a[n] = {load(re + 4 * n), load(im + 4 * n)};
  pass<5, 1>(a, b, turn_re_, turn_im_);
  pass<4, 5>(b, a, turn_re_, turn_im_);
  pass<3, 20>(a, b, turn_re_, turn_im_);
  pass<2, 60>(b, a, turn_re_, turn_im_);
  for (int k = 0; k < kPoints; k += 4) {
    Complex y[4], x[4];
    for (int j = 0; j < 4; ++j) {
      y[j] = times(a[k + j], load(lane_re_ + 4 * (k + j)), load(lane_im_ + 4 * (k + j)));
    }
    for (int lane = 0; lane < 4; ++lane) {
      x[lane] = {Four{y[0].re[lane], y[1].re[lane], y[2].re[lane], y[3].re[lane]},
                 Four{y[0].im[lane], y[1].im[lane], y[2].im[lane], y[3].im[lane]}};
    }
    butterfly(x);
    for (int j = 0; j < 4; ++j) {
      store(re + k + kPoints * j, x[j].re);
      store(im + k + kPoints * j, x[j].im);
    }
  }
}

void Stft::analyse(const float* previous_hop, const float* hop, Spectrum& spectrum) const noexcept {
  constexpr int kHalf = kHop / 2;
  float re[kBins], im[kBins];
  for (int n = 0; n < kHalf; ++n) {
    re[n] = previous_hop[2 * n] * window_[2 * n];
    im[n] = previous_hop[2 * n + 1] * window_[2 * n + 1];
    re[kHalf + n] = hop[2 * n] * window_[kHop + 2 * n];
    im[kHalf + n] = hop[2 * n + 1] * window_[kHop + 2 * n + 1];
  }
  transform(re, im);
  re[kHop] = re[0];
  im[kHop] = im[0];
  for (int k = 0; k < kHop; k += 4) {
    const Complex z{load(re + k), load(im + k)}, mirror = mirrored(re, im, k);
    const Complex odd = times(times_minus_i(z - mirror), load(turn_re_ + k), load(turn_im_ + k));
    const Complex bins = (z + mirror + odd) * (0.5f / kWindow);
    store(spectrum.re + k, bins.re);
    store(spectrum.im + k, bins.im);
  }
  std::fill(spectrum.re + kHop, spectrum.re + Spectrum::kPadded, 0.0f);
  std::fill(spectrum.im + kHop, spectrum.im + Spectrum::kPadded, 0.0f);
  spectrum.re[kHop] = (re[0] - im[0]) / kWindow;
}

void Stft::synthesise(const Spectrum& spectrum, float* tail, float* output) const noexcept {
  constexpr int kHalf = kHop / 2;
  float re[kHop], im[kHop];
  for (int k = 0; k < kHop; k += 4) {
    const Complex bins{load(spectrum.re + k), load(spectrum.im + k)};
    const Complex mirror = mirrored(spectrum.re, spectrum.im, k);
    const Complex odd =
        times(times_minus_i(bins - mirror), load(turn_re_ + k), -load(turn_im_ + k));
    const Complex z = bins + mirror - odd;
    store(re + k, z.re);
    store(im + k, z.im);
  }
  re[0] = spectrum.re[0] + spectrum.re[kHop];
  im[0] = spectrum.re[0] - spectrum.re[kHop];
  transform(im, re);  // Exchanging the parts inverts the transform.
  for (int n = 0; n < kHalf; ++n) {
    output[2 * n] = tail[2 * n] + re[n] * window_[2 * n];
    output[2 * n + 1] = tail[2 * n + 1] + im[n] * window_[2 * n + 1];
  }
  for (int n = 0; n < kHalf; ++n) {
    tail[2 * n] = re[kHalf + n] * window_[kHop + 2 * n];
    tail[2 * n + 1] = im[kHalf + n] * window_[kHop + 2 * n + 1];
  }
}

}  // namespace anr
