#include "live/clock_bridge.hpp"

#include <cmath>
#include <utility>

#include "core/denormals.hpp"

namespace anr::live {
namespace {

constexpr double kWindowSeconds = 0.2;
constexpr double kStallSeconds = 0.1;
// Sound servers shift their callbacks by up to 10 ms when other streams come and go.
constexpr double kDeadBandSeconds = 0.012, kDeadBandOfCushion = 0.3;
// Their estimates of their own delay wander by as much, so those are averaged for 10 s.
constexpr int kAveragedWindows = 50;
constexpr double kSmoothing = 0.2;
// Critically damped. An error as large as the dead band bends the pitch by two cents.
constexpr double kProportional = 0.1, kIntegral = kProportional * kProportional / 4;
constexpr double kMostDrift = 0.005;
// A first guess at the lags that is better than this is not worth a gap to correct.
constexpr double kGoodGuessSeconds = 0.002;
// A queue's short cushion cannot absorb a sudden shift of this much, so that is jumped over.
constexpr double kShiftSeconds = 0.005;
constexpr int kPhases = 1 << 24;

// Rates with a large common divisor would get a table with too few phases for a drifting ratio.
SincFilter drifting_filter(int from_rate, int to_rate) {
  return {from_rate, from_rate == to_rate ? to_rate : to_rate + 1};
}

}  // namespace

ClockBridge::ClockBridge(const Format& input, const Format& output, double cushion_seconds)
    : input_(input),
      output_(output),
      filter_(drifting_filter(input.sample_rate, output.sample_rate)),
      nominal_step_(double(input.sample_rate) / output.sample_rate),
      cushion_(cushion_seconds + double(filter_.reach()) / input.sample_rate),
      ring_(int64_t((1 + 4 * cushion_) * input.sample_rate) * input.channels),
      interleaved_(
          (int(output.block * nominal_step_ * (1 + kMostDrift)) + 2 * filter_.reach() + 2) *
          input.channels),
      near_(input.channels, int(interleaved_.size()) / input.channels),
      filler_(output.sample_rate, input.channels),
      step_(nominal_step_) {}

void ClockBridge::write(const float* frames, double now, double captured) noexcept {
  const int samples = input_.block * input_.channels;
  if (ring_.room() < samples) return;
  const double start = double(ring_.end() / input_.channels) / input_.sample_rate;
  capture_lag_ = captured - start;
  writer_lag_ = now - start - double(input_.block) / input_.sample_rate;
  ring_.write(frames, samples);
}

void ClockBridge::read(float* const* audio, double now, double heard) noexcept {
  const double lag = reader_lag(now);
  if (locked_ && lag - usual_reader_lag_ > cushion_ + kStallSeconds) {
    locked_ = false;  // All that waits is stale.
    window_ = {};
    seen_written_ = ring_.end();
  }
  const bool present = locked_ && fetch(audio);
  stats_.gaps += flowing_ && !present;
  flowing_ = present;
  filler_.apply(audio, nullptr, output_.block, present);
  observe(lag, heard);

  advance();
  if (window_.blocks * output_.block >= kWindowSeconds * output_.sample_rate) end_window();
  const int64_t unneeded =
      locked_ ? index_ - filter_.reach()
              : ring_.end() / input_.channels - int64_t(2 * cushion_ * input_.sample_rate);
  ring_.release(unneeded * input_.channels);
}

// A listener waits for the first audio, so this does not wait for a window to end before it locks.
bool ClockBridge::read_ahead(float* const* audio, double now, double due, double heard) noexcept {
  if (!locked_ && ring_.end() != seen_written_) {
    usual_reader_lag_ = reader_lag(due);
    jump(usual_reader_lag_ - writer_lag_ - cushion_);
    window_ = {};
    ahead_ = guessed_ = true;
  }
  if (due > now && !(locked_ && needed_end() <= ring_.end())) return false;
  read(audio, due, heard);
  return true;
}

bool ClockBridge::pass_on(float* const* audio, double now) noexcept {
  index_ = std::max<int64_t>(index_, filter_.reach());
  if (!fetch(audio)) return false;
  advance();
  ring_.release((index_ - filter_.reach()) * input_.channels);
  if (needed_end() > ring_.end()) {  // Listeners time a delivery by its last frame.
    averaged_windows_ = std::min(averaged_windows_ + 1, kAveragedWindows);
    const double delay = now - double(index_) / input_.sample_rate - capture_lag_;
    stats_.delay_seconds += (delay - stats_.delay_seconds) / averaged_windows_;
  }
  return true;
}

double ClockBridge::reader_lag(double now) const noexcept {
  return now - (double(index_) + fraction_ + output_.block * step_) / input_.sample_rate;
}

// Where in the ring the samples end that the next block is made from.
int64_t ClockBridge::needed_end() const noexcept {
  const int last = int(fraction_ + (output_.block - 1) * step_);
  return (index_ + last + filter_.reach() + 1) * input_.channels;
}

void ClockBridge::advance() noexcept {
  const double end = fraction_ + output_.block * step_;
  index_ += int64_t(end);
  fraction_ = end - std::floor(end);
}

bool ClockBridge::fetch(float* const* audio) noexcept {
  const int channels = input_.channels, reach = filter_.reach();
  const int64_t first = (index_ + 1 - reach) * channels, end = needed_end();
  if (first < ring_.begin() || end > ring_.end()) return false;
  const int count = int(end - first) / channels;
  ring_.peek(first, interleaved_.data(), count * channels);
  const NoDenormals no_denormals;
  for (int c = 0; c < channels; ++c) {
    for (int i = 0; i < count; ++i) near_[c][i] = interleaved_[i * channels + c];
    const float* at_index = near_[c] + reach - 1;
    if (!steering_ && nominal_step_ == 1) {
      std::copy_n(at_index, output_.block, audio[c]);
      continue;
    }
    for (int i = 0; i < output_.block; ++i) {
      const double position = fraction_ + i * step_;
      const int whole = int(position);
      audio[c][i] =
          filter_.interpolate(at_index + whole, int((position - whole) * kPhases), kPhases);
    }
  }
  return true;
}

void ClockBridge::observe(double lag, double heard) noexcept {
  const int64_t written = ring_.end();
  if (written == 0) return;
  // An old lag says nothing of a writer that has stopped.
  if (written != seen_written_)
    window_.writer_lag = std::min<double>(window_.writer_lag, writer_lag_);
  seen_written_ = written;
  window_.reader_lag = std::min(window_.reader_lag, lag);
  window_.delay_sum += heard - (double(index_) + fraction_) / input_.sample_rate - capture_lag_;
  ++window_.blocks;
}

void ClockBridge::end_window() noexcept {
  const Window window = window_;
  window_ = {};
  if (window.writer_lag == kNoLag) return;
  const double error = window.reader_lag - window.writer_lag - cushion_;
  const bool shifted =
      ahead_ && std::abs(error - smooth_error_) > std::max(kShiftSeconds, cushion_ / 6);
  const bool large = shifted || std::abs(error) > cushion_ / 2;
  usual_reader_lag_ = window.reader_lag;
  if (std::exchange(guessed_, false) && std::abs(error) > kGoodGuessSeconds) {
    locked_ = flowing_ = false;  // It is the first true lock, and no miss.
  }
  // A cushion that has become too thin makes gap after gap, so it gets no second look.
  const bool confirmed = large && (suspect_ || (shifted && error < 0));
  if (!locked_ || std::abs(error) > cushion_ || confirmed) {
    jump(error);
  } else if (!large) {
    steer(error);
  }
  if (!large || averaged_windows_ == 0) {
    averaged_windows_ = std::min(averaged_windows_ + 1, kAveragedWindows);
    const double devices = window.delay_sum / window.blocks - error - cushion_;
    device_delay_ += (devices - device_delay_) / averaged_windows_;
  }
  stats_.delay_seconds = device_delay_ + cushion_ + smooth_error_;
  suspect_ = large && !confirmed;
}

void ClockBridge::jump(double seconds) noexcept {
  if (stats_.delay_seconds != 0) stats_.dropped_seconds += std::max(seconds, 0.0);
  stats_.gaps += flowing_;
  flowing_ = false;
  index_ += std::llround(seconds * input_.sample_rate);
  usual_reader_lag_ -= seconds;
  smooth_error_ = 0;
  locked_ = true;
  filler_.interrupt();
}

void ClockBridge::steer(double error) noexcept {
  smooth_error_ += kSmoothing * (error - smooth_error_);
  const double dead_band = std::min(kDeadBandSeconds, kDeadBandOfCushion * cushion_);
  steering_ = steering_ || std::abs(smooth_error_) > dead_band;
  if (!steering_) return;
  const auto limited = [](double drift) { return std::clamp(drift, -kMostDrift, kMostDrift); };
  stats_.drift = limited(stats_.drift + kIntegral * smooth_error_ * kWindowSeconds);
  step_ = nominal_step_ * (1 + limited(stats_.drift + kProportional * smooth_error_));
}

}  // namespace anr::live
