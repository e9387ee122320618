#include "live/pipe_output.hpp"

#include "core/os.hpp"
#include "live/clock.hpp"

namespace anr::live {
namespace {

constexpr double kLongestBatchSeconds = 0.1;
constexpr int kSilenceMicroseconds = 20'000;
// The server does not read while nobody listens, and the next listener must not hear the past.
constexpr double kMostUnreadSeconds = 0.05;
// An input that is this late has stopped, or is still waking up.
constexpr double kPatienceSeconds = 0.15;

double block_seconds(const Callbacks& callbacks) {
  return double(callbacks.input_format().block) / callbacks.input_format().sample_rate;
}

}  // namespace

PipeOutput::PipeOutput(int descriptor, const Format& format, Callbacks* callbacks)
    : descriptor_(descriptor),
      format_(format),
      callbacks_(callbacks),
      batch_(size_t(kLongestBatchSeconds * format.sample_rate) * format.channels),
      patience_seconds_(callbacks ? kPatienceSeconds + block_seconds(*callbacks) : 0),
      silent_from_(seconds_now() + patience_seconds_) {
  os::trim_pipe(descriptor_, 0);
  set_running();
  start();
}

PipeOutput::~PipeOutput() {
  stop();
  os::trim_pipe(descriptor_, 0);
}

void PipeOutput::turn() {
  std::this_thread::sleep_for(
      std::chrono::microseconds(callbacks_ ? kPollMicroseconds : kSilenceMicroseconds));
  const double now = seconds_now();
  size_t samples = callbacks_ ? make_audio(now) : 0;
  if (samples == 0) samples = make_silence(now);
  if (samples == 0) return;
  const size_t most = size_t(kMostUnreadSeconds * format_.sample_rate) * format_.channels;
  os::trim_pipe(descriptor_, most * sizeof(float));
  os::write_pipe(descriptor_, batch_.data(), samples * sizeof(float));
}

size_t PipeOutput::make_audio(double now) noexcept {
  const size_t block = format_.block * format_.channels;
  size_t filled = 0;
  while (filled + block <= batch_.size() && callbacks_->pass_on(&batch_[filled], now)) {
    filled += block;
  }
  if (filled > 0) silent_from_ = now + patience_seconds_;
  return filled;
}

size_t PipeOutput::make_silence(double now) noexcept {
  if (now < silent_from_) return 0;
  silent_from_ = std::max(silent_from_, now - kLongestBatchSeconds);
  const size_t frames = size_t((now - silent_from_) * format_.sample_rate);
  silent_from_ += double(frames) / format_.sample_rate;
  const size_t samples = std::min(frames * format_.channels, batch_.size());
  std::fill_n(batch_.begin(), samples, 0.0f);
  return samples;
}

}  // namespace anr::live
