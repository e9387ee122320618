// Checks of native/live that need threads, a simulated clock or scripted slots.
//
//   live_check threads | guard | stall
//   live_check drift HOURS PPM INPUT_RATE OUTPUT_RATE     prints what it saw, as JSON
#include <malloc.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <random>
#include <string>
#include <utility>

#include "live/callbacks.hpp"
#include "live/guarded_slots.hpp"

#define CHECK(condition) \
  ((condition) ? void() : (std::printf("line %d: %s\n", __LINE__, #condition), std::exit(1)))

using namespace anr;
using namespace anr::live;

namespace {

constexpr int kDelay = 3 * kHop;

void nap(int microseconds) { std::this_thread::sleep_for(std::chrono::microseconds(microseconds)); }

float tone(int64_t frame) { return frame < 0 ? 0 : float(0.5 * std::sin(0.01 * double(frame))); }

struct Buffers {
  float input[kHop], output[kHop];
  shim_job job{1, 0, 0, 0, 0};
  shim_report report{};
  shim_slots_view view{1, 1, 1, kSampleRate, kHop, kDelay, input, output, &job, &report};
};

// Inverts and delays. It ends nothing while `hung`, and like a GPU reads its input only as it ends.
struct Scripted final : Buffers, Slots {
  Scripted() : Slots(Buffers::view) {}

  shim_status submit(int) noexcept override {
    CHECK(!busy);
    busy = true;
    return broken ? SHIM_FAILED : SHIM_OK;
  }
  shim_status wait(int, int64_t timeout_ns) noexcept override {
    CHECK(busy && timeout_ns != kForever);
    if (hung) return SHIM_PENDING;
    if (Buffers::job.fresh) line.assign(kDelay, 0);
    line.insert(line.end(), Buffers::input, Buffers::input + kHop);
    std::transform(line.begin(), line.begin() + kHop, Buffers::output, std::negate());
    line.erase(line.begin(), line.begin() + kHop);
    busy = false;
    return SHIM_OK;
  }

  std::vector<float> line;
  bool busy = false, hung = false, broken = false;
};

// Feeds a tone through a guard, and checks that the output never jumps.
struct GuardRun {
  explicit GuardRun(bool silence) : guard(buffers.view, inner, silence) { guard.set_budget(1000); }

  // Runs hops that, once faded in, must be exactly the delayed tone times `gain`.
  void expect(int hops, float gain) {
    for (int i = 0; i < hops * kHop; ++i, ++frame) {
      if (i % kHop == 0) {
        for (int j = 0; j < kHop; ++j) buffers.input[j] = tone(frame + j);
        buffers.job.fresh = frame == 0;
        CHECK(guard.run(0) == SHIM_OK);
      }
      const float sample = buffers.output[i % kHop];
      CHECK(i < 120 || sample == gain * tone(frame - kDelay));
      CHECK(std::abs(sample - last) < 0.03);
      last = sample;
    }
  }

  Scripted inner;
  Buffers buffers;
  GuardedSlots guard;
  int64_t frame = 0;
  float last = 0;
};

void check_guard(bool silence) {
  const float wet = -1, concealed = silence ? 0 : 1;
  GuardRun run(silence);
  run.expect(10, wet);
  run.inner.hung = true;
  run.expect(4, concealed);
  run.inner.hung = false;
  run.expect(10, wet);  // At once, and on the state that the late hops left.
  CHECK(run.guard.state().late_hops == 4);

  run.inner.hung = true;
  run.expect(12, concealed);
  run.inner.hung = false;
  run.expect(2, concealed);  // The queue overflowed in the last hop, so the state starts afresh.
  run.expect(10, wet);
  CHECK(run.guard.state().late_hops == 18 && run.guard.state().fault == SHIM_GUARD_HEALTHY);

  Scripted second, third;
  run.inner.hung = true;
  run.expect(101, concealed);
  CHECK(run.guard.state().fault == SHIM_GUARD_TOO_LATE);
  run.guard.replace(second);
  run.expect(3, concealed);
  run.expect(10, wet);
  second.broken = true;
  run.expect(5, concealed);
  CHECK(run.guard.state().fault == SHIM_GUARD_FAILED);
  run.guard.replace(third);
  run.expect(3, concealed);
  run.expect(10, wet);
}

// Inverts, a block late, and now and then takes far too long.
struct Moody final : Processor {
  Moody() : Processor({8000, 1, 80, 80}) {}

  shim_status process(float* const* audio, int frames) noexcept override {
    if (++calls % 97 == 0) nap(calls % 2 ? 30000 : 1000);
    for (int i = 0; i < frames; ++i) held[i] = -std::exchange(audio[0][i], held[i]);
    return SHIM_OK;
  }
  void reset() noexcept override { std::fill_n(held, 80, 0.0f); }
  int latency() const noexcept override { return 80; }

  float held[80] = {};
  int calls = 0;
};

// Whatever the worker does, each block that it delivers is the one that is due.
void check_worker() {
  Moody moody;
  Worker worker(moody, 4);
  Planar audio(1, 80);
  int delivered = 0, late = 0;
  for (int block = 0; delivered < 400 || late < 40; ++block) {
    std::fill_n(audio[0], 80, float(block));
    if (worker.process(audio.rows(), 80) == SHIM_OK) {
      CHECK(audio[0][79] == -float(std::max(0, block - worker.latency() / 80)));
      ++delivered;
    } else {
      ++late;
    }
    nap(300);
  }
}

// Every thread that live audio has, all at once.
void check_threads() {
  Moody moody;
  Monitor monitor(400);
  Callbacks callbacks(moody, monitor, {moody.format, 0.02, 0.02, 2, 0});
  callbacks.attach();
  std::atomic<bool> running{true};
  std::atomic<int> audible{0};
  const auto device = [&](bool captures) {
    float block[80];
    for (auto due = std::chrono::steady_clock::now(); running;) {
      std::fill_n(block, 80, 0.5f);
      callbacks.callback(captures ? block : nullptr, captures ? nullptr : block, {}, false);
      audible += block[40] == -0.5f;
      std::this_thread::sleep_until(due += std::chrono::milliseconds(10));
    }
  };
  std::thread input(device, true), output(device, false);
  for (int turn = 0; audible < 30; ++turn) {
    shim_monitor_state state;
    float recorded[100];
    shim_monitor_read(&monitor, &state);
    shim_monitor_take_recording(&monitor, recorded, 100);
    shim_monitor_set_bypass(&monitor, turn % 100 > 90);
    nap(1000);
  }
  callbacks.detach();
  moody.reset();
  nap(30000);
  running = false;
  input.join();
  output.join();
}

void check_ring_and_replacement() {
  Ring<int> ring(7);
  std::thread writer([&] {
    for (int next = 0; next < 3000; nap(0)) {
      const int items[] = {next, next + 1, next + 2};
      if (ring.write(items, 3)) next += 3;
    }
  });
  for (int next = 0, items[2]; next < 3000; nap(0)) {
    for (; ring.size() >= 2; next += 2) {
      ring.read(items, 2);
      CHECK(items[0] == next && items[1] == next + 1);
    }
  }
  writer.join();

  GuardRun run(false);
  run.inner.broken = true;
  std::unique_ptr<Scripted> spare;
  std::thread supervisor([&] {
    while (run.guard.state().fault == SHIM_GUARD_HEALTHY) nap(100);
    spare = std::make_unique<Scripted>();
    run.guard.replace(*spare);
  });
  std::fill_n(run.buffers.input, kHop, 0.5f);
  do {
    run.guard.run(0);
    nap(100);
  } while (run.buffers.output[kHop - 1] != -0.5f);
  supervisor.join();
}

// Two devices with 10 ms blocks around a bridge. Their threads wake up to 8 ms late. The input's
// channels are a cosine and a sine whose phase tells the time, so the output shows its true delay.
struct Devices {
  static constexpr double kTurn = 0.5;  // Seconds for each turn of the phase.

  Devices(double ppm, int input_rate, int output_rate)
      : input{input_rate, 2, input_rate / 100, input_rate / 100},
        output{output_rate, 2, output_rate / 100, output_rate / 100},
        input_period(0.01 / (1 + ppm * 1e-6)),
        bridge(input, output, 0.04),
        captured(2 * input.block),
        played(2, output.block) {}

  double now() const { return double(reads) * 0.01; }

  void step() {
    const double wake = now() + jitter(random);
    for (; double(writes + 1) * input_period + lateness < wake; ++writes) {
      const double start = double(writes) * input_period;
      for (int i = 0; i < input.block; ++i) {
        const double phase =
            2 * kPi * std::fmod((start + i * input_period / input.block) / kTurn, 1);
        captured[2 * i] = float(std::cos(phase));
        captured[2 * i + 1] = float(std::sin(phase));
      }
      if (!input_stalled) bridge.write(captured.data(), start + input_period + lateness, start);
      lateness = jitter(random);
    }
    if (!output_stalled) bridge.read(played.rows(), wake, now() + 0.02);
    ++reads;
  }

  // Of the block just played, or 0 if it starts in a gap or a fade.
  double delay() const {
    if (std::abs(std::hypot(played[0][0], played[1][0]) - 1) > 1e-4) return 0;
    const double phase = std::atan2(played[1][0], played[0][0]) / (2 * kPi);
    return std::fmod(now() + 0.01 - phase * kTurn, kTurn);
  }

  const Format input, output;
  const double input_period;
  ClockBridge bridge;
  std::vector<float> captured;
  Planar played;
  std::minstd_rand random;
  std::uniform_real_distribution<double> jitter{0, 0.008};
  int64_t writes = 0, reads = 0;
  double lateness = 0;
  bool input_stalled = false, output_stalled = false;
};

void simulate_drift(double hours, double ppm, int input_rate, int output_rate) {
  Devices devices(ppm, input_rate, output_rate);
  while (devices.now() < 1) devices.step();
  const double first = devices.delay();
  const size_t heap = mallinfo2().uordblks;
  double wander = 0, late_wander = 0, misreport = 0;
  while (devices.now() < hours * 3600) {
    devices.step();
    const double delay = devices.delay();
    wander = std::max(wander, std::abs(delay - first));
    if (devices.now() > 300) late_wander = std::max(late_wander, std::abs(delay - first));
    misreport = std::max(misreport, std::abs(delay - devices.bridge.stats().delay_seconds));
  }
  const long growth = long(mallinfo2().uordblks - heap);
  const ClockBridge::Stats& stats = devices.bridge.stats();
  std::printf(
      "{\"delay_ms\": %.2f, \"wander_ms\": %.2f, \"wander_after_5_min_ms\": %.2f, "
      "\"misreport_ms\": %.3f, \"gaps\": %ld, \"drift_ppm\": %.1f, \"heap_growth\": %ld}\n",
      1e3 * first, 1e3 * wander, 1e3 * late_wander, 1e3 * misreport, long(stats.gaps),
      1e6 * stats.drift, growth);
}

// After either device or both have stalled, nothing is played late and the audio is soon back.
void check_stall(bool input, bool output, double seconds) {
  Devices devices(0, 8000, 8000);
  while (devices.now() < 1) devices.step();
  const double baseline = devices.delay();
  devices.input_stalled = input;
  devices.output_stalled = output;
  while (devices.now() < 1 + seconds) devices.step();
  devices.input_stalled = devices.output_stalled = false;
  // A brief stall may leave an error of up to half the cushion, which is not worth a gap.
  const bool brief = seconds < 0.2;
  while (devices.now() < 10) {
    devices.step();
    const double since = devices.now() - 1 - seconds;
    const bool on_time = std::abs(devices.delay() - baseline) < (brief ? 0.023 : 0.003);
    CHECK(on_time || (since < 0.7 && (brief || devices.delay() == 0)));
  }
}

}  // namespace

int main(int count, char** arguments) {
  const std::string check = count > 1 ? arguments[1] : "";
  if (check == "threads") {
    check_ring_and_replacement();
    check_worker();
    check_threads();
  } else if (check == "guard") {
    check_guard(false);
    check_guard(true);
  } else if (check == "stall") {
    for (const double seconds : {0.01, 0.03, 0.1, 0.3, 2.1}) {
      for (const int sides : {1, 2, 3}) check_stall(sides & 1, sides & 2, seconds);
    }
  } else {
    CHECK(check == "drift" && count == 6);
    simulate_drift(std::atof(arguments[2]), std::atof(arguments[3]), std::atoi(arguments[4]),
                   std::atoi(arguments[5]));
  }
}
