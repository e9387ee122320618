// A parameter that glides in a straight line to each new value, so that changing it makes no click.
#pragma once
#include <algorithm>
#include <atomic>

namespace anr {

class Ramp {
 public:
  // A change takes 10 ms.
  Ramp(float value, int sample_rate) : length_(std::max(1, sample_rate / 100)), wanted_(value) {}

  // Any thread.
  void set(float value) noexcept { wanted_.store(value, std::memory_order_relaxed); }

  // The first block after this, or after construction, starts at the value last set.
  void reset() noexcept { started_ = false; }

  // Picks up the value last set. Call it before the frames of a block.
  void begin_block() noexcept {
    const float wanted = wanted_.load(std::memory_order_relaxed);
    if (!started_) {
      value_ = target_ = wanted;
      left_ = 0;
      started_ = true;
    } else if (wanted != target_) {
      target_ = wanted;
      left_ = length_;
      step_ = (target_ - value_) / float(length_);
    }
  }

  bool steady() const noexcept { return left_ == 0; }
  float value() const noexcept { return value_; }

  // The value for the next frame.
  float next() noexcept {
    if (left_ > 0) value_ = target_ - step_ * float(--left_);
    return value_;
  }

  // What next() would give after `frames` other calls of it, and the effect of that many calls.
  float ahead(int frames) const noexcept {
    return target_ - step_ * float(std::max(left_ - 1 - frames, 0));
  }
  void skip(int frames) noexcept {
    if (frames > 0) value_ = ahead(frames - 1);
    left_ = std::max(left_ - frames, 0);
  }

 private:
  const int length_;
  std::atomic<float> wanted_;
  float value_ = 0, target_ = 0, step_ = 0;
  int left_ = 0;
  bool started_ = false;
};

}  // namespace anr
