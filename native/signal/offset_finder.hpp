// Finds the DC offset of one channel from its hops, so that no stage of the path takes it for
// sound.
#pragma once
#include <algorithm>
#include <cmath>

#include "dsp/offset.hpp"

namespace anr {

class OffsetFinder {
 public:
  // Takes the next hop, and returns the offset in it. That is 0 for most audio, and in silence.
  float follow(const float* hop, int length) noexcept {
    float* newest = std::copy_n(means_ + kParts, kParts, means_);
    const int part_length = length / kParts;
    float sums[kParts] = {}, mean = 0, wander = 0, size = 0;
    for (int i = 0; i < part_length; ++i) {
      for (int part = 0; part < kParts; ++part) sums[part] += hop[part * part_length + i];
    }
    for (int part = 0; part < kParts; ++part) {
      size += std::abs(newest[part] = sums[part] / float(part_length));
    }
    for (const float each : means_) mean += each / (2 * kParts);
    for (const float each : means_) wander += (each - mean) * (each - mean) / (2 * kParts);
    if (size <= kSilentLevel) return 0;
    if (hops_without_ <= kFirstHops) hops_without_ += offset_.value() == 0 ? 1 : kFirstHops;
    offset_.follow(mean, wander);
    return offset_.value();
  }

  // Whether the offset that `follow` just gave is the first, and came within the first hops. The
  // levels that were measured of those hops are then wrong.
  bool was_there_from_start() const noexcept { return hops_without_ <= kFirstHops; }

 private:
  static constexpr int kParts = 8, kFirstHops = 10;

  // The means of parts of the last two hops, which hold only their lowest frequencies. Within one
  // hop, rumble would look like an offset.
  float means_[2 * kParts] = {};
  Offset offset_;
  int hops_without_ = 0;  // It passes kFirstHops with the hop after the one that finds an offset.
};

}  // namespace anr
