// The framing that every plan shares. anr/model/constants.py holds the same values, and
// tests/gpu/test_layouts.py compares them.
#pragma once

namespace anr {

constexpr int kSampleRate = 48000;
constexpr int kHop = 480;
constexpr int kWindow = 2 * kHop;
constexpr int kBins = kHop + 1;
constexpr int kBands = 32;
constexpr int kFilterBins = 96;
constexpr int kFilterTaps = 5;
constexpr int kBandWidths[kBands] = {2, 2, 2,  2,  2,  2,  2,  2,  2,  2,  2,  2,  2,  5,  5,  7,
                                     7, 8, 10, 12, 13, 15, 18, 20, 24, 28, 31, 37, 42, 50, 56, 67};
constexpr double kNormDecay = 0.99;  // How much of a feature's running mean a hop keeps.
constexpr float kMinLsnr = -15.0f;
constexpr float kMaxLsnr = 35.0f;
constexpr double kPi = 3.14159265358979323846;

}  // namespace anr
