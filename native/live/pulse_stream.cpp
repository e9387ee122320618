#include "live/pulse_stream.hpp"

#include <array>
#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "live/clock.hpp"
#include "live/libpulse.hpp"

namespace anr::live {
namespace {

// The time of a stream's first frame, as the server's answers imply it. An answer can only be late,
// and tells of the server's last period, so the earliest of the recent ones is the best.
class Origin {
 public:
  void note(double seconds) noexcept {
    if (count_ == 0) recent_.fill(seconds);
    recent_[count_++ % recent_.size()] = seconds;
  }
  bool known() const noexcept { return count_ > 0; }
  double seconds() const noexcept { return *std::min_element(recent_.begin(), recent_.end()); }
  // Answers that ignore the time since the last period are spread evenly over one. Others agree.
  double seconds_a_period_later() const noexcept {
    auto sorted = recent_;
    std::sort(sorted.begin(), sorted.end());
    return sorted[0] + 2 * (sorted[sorted.size() / 2] - sorted[0]);
  }

 private:
  std::array<double, 16> recent_{};
  size_t count_ = 0;
};

class PulseStream : public ThreadedStream {
 protected:
  PulseStream(const Format& format, const char* device, const char* properties, int patience_us)
      : format_(format),
        frame_bytes_(format.channels * sizeof(float)),
        device_(device),
        patience_us_(patience_us),
        loop_(pa_.mainloop_new(), pa_.mainloop_free),
        properties_(pa_.proplist_from_string(properties), pa_.proplist_free) {
    require(loop_ && properties_, "libpulse cannot start");
    context_ =
        pa_.context_new_with_proplist(pa_.mainloop_get_api(loop_.get()), "anr", properties_.get());
    require(context_, "libpulse cannot start");
    pa_.context_connect(context_, nullptr, pulse::kNoAutospawn, nullptr);
  }
  ~PulseStream() override {
    pa_.context_disconnect(context_);
    if (stream_) pa_.stream_unref(stream_);
    pa_.context_unref(context_);
  }

  virtual int connect(const char* device) = 0;
  virtual void note_timing(const pulse::TimingInfo& timing, double now) noexcept = 0;
  virtual void transfer() = 0;

  void check(bool fine) const {
    if (!fine) throw Error(pa_.strerror(pa_.context_errno(context_)));
  }
  uint32_t bytes_in(double seconds) const {
    return uint32_t(seconds * format_.sample_rate) * frame_bytes_;
  }
  double seconds_in(int64_t bytes) const {
    return double(bytes) / frame_bytes_ / format_.sample_rate;
  }

  const pulse::Library pa_;
  const Format format_;
  const uint32_t frame_bytes_;
  pulse::Stream* stream_ = nullptr;
  Origin origin_;

 private:
  void turn() final {
    const int context_state = pa_.context_get_state(context_);
    check(context_state <= pulse::kContextReady);
    if (context_state == pulse::kContextReady && !stream_) open();
    const int stream_state = stream_ ? pa_.stream_get_state(stream_) : 0;
    check(stream_state <= pulse::kStreamReady);
    if (stream_state == pulse::kStreamReady) {
      const char* device = pa_.stream_get_device_name(stream_);
      require(device && device_ == device, "the server put the stream on another device");
      set_running();
      transfer();
      ask_for_timing();
    }
    check(pa_.mainloop_prepare(loop_.get(), patience_us_) >= 0 &&
          pa_.mainloop_poll(loop_.get()) >= 0 && pa_.mainloop_dispatch(loop_.get()) >= 0);
  }

  void open() {
    const pulse::SampleSpec spec{pulse::kFloat32, uint32_t(format_.sample_rate),
                                 uint8_t(format_.channels)};
    stream_ = pa_.stream_new_with_proplist(context_, "Speech", &spec, nullptr, properties_.get());
    check(stream_ && connect(device_.c_str()) == 0);
  }

  void ask_for_timing() {
    const double now = seconds_now();
    if (asking_ || now < next_question_) return;
    const auto on_answer = [](pulse::Stream* stream, int ok, void* user) {
      auto& self = *static_cast<PulseStream*>(user);
      self.asking_ = false;
      const pulse::TimingInfo* timing = ok ? self.pa_.stream_get_timing_info(stream) : nullptr;
      if (timing) self.note_timing(*timing, seconds_now());
    };
    pulse::Operation* question = pa_.stream_update_timing_info(stream_, on_answer, this);
    check(question);
    pa_.operation_unref(question);
    asking_ = true;
    // The pauses vary from 5 to 25 ms, so that the answers fall on all parts of a period.
    pause_share_ = std::fmod(pause_share_ + 0.618, 1);
    next_question_ = now + (origin_.known() ? 0.005 + 0.02 * pause_share_ : 0.002);
  }

  const std::string device_;
  const int patience_us_;
  const std::unique_ptr<pulse::Loop, void (*)(pulse::Loop*)> loop_;
  const std::unique_ptr<pulse::Properties, void (*)(pulse::Properties*)> properties_;
  pulse::Context* context_ = nullptr;
  double next_question_ = 0, pause_share_ = 0;
  bool asking_ = false;
};

// Cuts what the server delivers into blocks. Its origin is when the first frame was captured.
class PulseInput final : public PulseStream {
 public:
  PulseInput(Callbacks& callbacks, const char* device, const char* properties)
      : PulseStream(callbacks.input_format(), device, properties, 20'000),
        callbacks_(callbacks),
        block_(format_.block * format_.channels) {
    start();
  }
  ~PulseInput() override { stop(); }

 private:
  // PipeWire holds audio back until a fragment is whole, so fragments end where blocks do.
  static constexpr double kLongestFragmentSeconds = 0.011;

  int connect(const char* device) override {
    constexpr uint32_t kAny = pulse::kServerChooses;
    const int parts = 1 + int(format_.block / (kLongestFragmentSeconds * format_.sample_rate));
    const pulse::BufferAttr buffer{kAny, kAny, kAny, kAny, format_.block / parts * frame_bytes_};
    return pa_.stream_connect_record(stream_, device, &buffer,
                                     pulse::kDontMove | pulse::kAdjustLatency);
  }

  void note_timing(const pulse::TimingInfo& timing, double now) noexcept override {
    if (timing.write_index <= 0) return;
    origin_.note(now - seconds_in(timing.write_index) - 1e-6 * double(timing.source_usec));
    // The server skips what overflows its queue, so counting what has come is not enough.
    taken_bytes_ = timing.read_index;
  }

  void transfer() override {
    for (;;) {
      const void* data;
      size_t bytes;
      check(pa_.stream_peek(stream_, &data, &bytes) == 0);
      if (bytes == 0) return;
      take(static_cast<const float*>(data), bytes / sizeof(float));
      check(pa_.stream_drop(stream_) == 0);
    }
  }

  // Null samples are a hole in the stream.
  void take(const float* samples, size_t count) noexcept {
    for (size_t i = 0; i < count; ++i) {
      block_[filled_++] = samples ? samples[i] : 0;
      taken_bytes_ += sizeof(float);
      if (filled_ < block_.size()) continue;
      filled_ = 0;
      const double now = seconds_now();
      const double start = seconds_in(taken_bytes_ - int64_t(block_.size() * sizeof(float)));
      const double captured = origin_.known() ? origin_.seconds() + start : now;
      callbacks_.callback(block_.data(), nullptr, {captured, now, now}, false);
    }
  }

  Callbacks& callbacks_;
  std::vector<float> block_;
  size_t filled_ = 0;
  int64_t taken_bytes_ = 0;
};

// Hands audio to the server as soon as it is made, so that the server's queue is the only cushion.
//
// With no prebuffer, the server reads on through an empty queue and drops what comes too late. Each
// frame of the stream therefore has a fixed time. The origin is when the first was due.
class PulseOutput final : public PulseStream {
 public:
  PulseOutput(Callbacks& callbacks, const char* device, const char* properties)
      : PulseStream(callbacks.output_format(), device, properties, kPollMicroseconds),
        callbacks_(callbacks),
        batch_(kBlocksInABatch * format_.block * format_.channels) {
    start();
  }
  ~PulseOutput() override { stop(); }

 private:
  static constexpr int kBlocksInABatch = 32;
  static constexpr double kPeriodSeconds = 0.005;
  // After a stall of this much more than the cushion, the silence that was missed is not written.
  static constexpr double kSkipSeconds = 0.2;

  int connect(const char* device) override {
    const auto on_underflow = [](pulse::Stream*, void* self) {
      static_cast<PulseOutput*>(self)->underflowed_ = true;
    };
    pa_.stream_set_underflow_callback(stream_, on_underflow, this);
    constexpr uint32_t kAny = pulse::kServerChooses;
    const pulse::BufferAttr buffer{kAny, bytes_in(callbacks_.cushion_seconds() + 0.1), 0,
                                   bytes_in(kPeriodSeconds), kAny};
    return pa_.stream_connect_playback(stream_, device, &buffer,
                                       pulse::kDontMove | pulse::kEarlyRequests, nullptr, nullptr);
  }

  void note_timing(const pulse::TimingInfo& timing, double now) noexcept override {
    if (timing.read_index <= 0) return;
    const double origin = now - seconds_in(timing.read_index);
    origin_.note(origin);
    heard_origin_.note(origin + 1e-6 * double(timing.sink_usec));
  }

  void transfer() override {
    if (!origin_.known()) return;
    const double now = seconds_now(), origin = origin_.seconds();
    // PulseAudio counts the sink's last period in its delay, and PipeWire leaves it out.
    const double heard = heard_origin_.seconds_a_period_later();
    if (now - origin - seconds_in(written_) > callbacks_.cushion_seconds() + kSkipSeconds) {
      written_ = std::llround((now - origin) * format_.sample_rate) * frame_bytes_;
    }
    const size_t block = format_.block * format_.channels;
    for (size_t filled = batch_.size(); filled == batch_.size();) {
      for (filled = 0; filled < batch_.size(); filled += block) {
        const double start = seconds_in(written_ + int64_t(filled * sizeof(float)));
        if (!callbacks_.play_ahead(&batch_[filled], now, origin + start, heard + start)) break;
      }
      if (filled == 0) break;
      const size_t bytes = filled * sizeof(float);
      check(pa_.stream_write(stream_, batch_.data(), bytes, nullptr, written_,
                             pulse::kSeekAbsolute) == 0);
      written_ += bytes;
    }
    if (std::exchange(underflowed_, false)) callbacks_.count_underflow();
  }

  Callbacks& callbacks_;
  std::vector<float> batch_;
  Origin heard_origin_;
  int64_t written_ = 0;  // In bytes.
  bool underflowed_ = false;
};

}  // namespace

std::unique_ptr<ServerStream> open_pulse_input(Callbacks& callbacks, const char* device,
                                               const char* properties) {
  return std::make_unique<PulseInput>(callbacks, device, properties);
}

std::unique_ptr<ServerStream> open_pulse_output(Callbacks& callbacks, const char* device,
                                                const char* properties) {
  return std::make_unique<PulseOutput>(callbacks, device, properties);
}

}  // namespace anr::live
