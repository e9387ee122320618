// Follows the mean of one channel, and calls it a DC offset once chance cannot explain it.
#pragma once
#include <algorithm>

namespace anr {

// A frame whose RMS is no more than this is digital silence, which teaches a tracker nothing.
constexpr float kSilentLevel = 1e-7f;

class Offset {
 public:
  // It is exactly 0 until an offset has been found.
  float value() const noexcept { return found_ ? mean_ : 0; }

  // Takes the mean of a frame that is not silent, and the power with which the frame's frequencies
  // below 400 Hz move about that mean.
  void follow(float mean, float wander) noexcept {
    if (heard_ < kOnsetFrames) return void(++heard_);
    const float change = mean - mean_;
    if (weight_ > 0 && change * change > kJump * kJump * (variance_ + wander)) {
      weight_ = 0;  // The average starts again.
      return;
    }
    weight_ = kMemory * weight_ + 1;
    const float step = 1 / weight_, margin = kFirstMargin * step + kLastingMargin;
    mean_ += change * step;
    variance_ += (change * (mean - mean_) + wander - variance_) * step;
    found_ |= mean_ * mean_ > std::max(margin * margin * variance_, kLeast * kLeast);
  }

  // The first frames of a stream hold the step from the silence before it.
  static constexpr int kOnsetFrames = 2;

 private:
  static constexpr float kMemory = 0.99f;
  static constexpr float kLeast = 2e-4f;  // A smaller offset does the model no harm.
  // These three count standard deviations. Rumble averages out only slowly, hence the wide margin.
  static constexpr float kJump = 5, kFirstMargin = 11, kLastingMargin = 0.06f;

  float mean_ = 0, variance_ = 0, weight_ = 0;
  int heard_ = 0;
  bool found_ = false;
};

}  // namespace anr
