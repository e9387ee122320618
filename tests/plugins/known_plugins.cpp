// Plugins whose right output is known, for LADSPA and LV2. With FAULT, a library that is broken.
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <iterator>

#include "plugins/abi/ladspa.hpp"
#include "plugins/abi/lv2.hpp"

using namespace anr;

namespace {

// Ports: frames of delay, gain, latency, the inputs, the outputs. Output k is input k, or the last
// input, times gain / (k + 1). Like many real plugins it has no activate that would clear it.
struct Delay {
  Delay(int ins, int outs) : inputs(ins), outputs(outs) {}

  void run(unsigned long frames) {
    *ports[2] = *ports[0];
    for (int k = 0; k < outputs; ++k) {
      const float* input = ports[3 + (k < inputs ? k : inputs - 1)];
      lines[k].resize(size_t(std::fabs(*ports[0])));
      for (unsigned long i = 0; i < frames; ++i) {
        ports[3 + inputs + k][i] = 0;  // Spoils the input if the host works in place.
        lines[k].push_back(input[i]);
        ports[3 + inputs + k][i] = *ports[1] == 13 ? NAN : lines[k].front() * *ports[1] / (k + 1);
        lines[k].pop_front();
      }
    }
  }

  const int inputs, outputs;
  float* ports[8] = {};
  const lv2::AtomSequence* events = nullptr;
  std::deque<float> lines[2];
};

template <int kInputs, int kOutputs>
const ladspa::Descriptor* shaped(const char* label, int properties = 0) {
  using namespace ladspa;
  static int kinds[8] = {kInput | kControl, kInput | kControl, kOutput | kControl};
  for (int k = 0; k < kInputs + kOutputs; ++k) {
    kinds[3 + k] = kAudio | (k < kInputs ? kInput : kOutput);
  }
  static const char* names[8] = {"Delay (frames)", "Gain", "latency", "a", "b", "c", "d"};
  static const Range ranges[8] = {{kInteger | kDefault100, 0, 0}, {kDefault1, 0, 0}};
  static Descriptor made{0,     label, kInPlaceBroken | properties, "A \x1b[2J delay",
                         "",    "",    3 + kInputs + kOutputs,      kinds,
                         names, ranges};
  made.instantiate = [](const Descriptor*, unsigned long rate) -> Handle {
    return rate == 12345 ? nullptr : new Delay(kInputs, kOutputs);
  };
  made.connect_port = [](Handle h, unsigned long port, float* data) {
    static_cast<Delay*>(h)->ports[port] = data;
  };
  made.run = [](Handle h, unsigned long frames) { static_cast<Delay*>(h)->run(frames); };
  made.cleanup = [](Handle h) { delete static_cast<Delay*>(h); };
  return &made;
}

// Whether no other thread comes here within a while.
bool stays_alone() {
  static std::atomic<int> present{0};
  const bool alone = present++ == 0;
  usleep(20'000);
  --present;
  return alone;
}

// It starts only if it gets a working URID map and is told the longest block. At one rate it also
// checks that no other instance starts meanwhile.
lv2::Handle start_lv2(const lv2::Descriptor*, double rate, const char*,
                      const lv2::Feature* const* features) {
  if (rate == 23456 && !stays_alone()) return nullptr;
  const lv2::UridMap* urids = nullptr;
  const lv2::Option* option = nullptr;
  for (; *features; ++features) {
    const auto [uri, data] = **features;
    if (!std::strcmp(uri, lv2::kUridMap)) urids = static_cast<lv2::UridMap*>(data);
    if (!std::strcmp(uri, lv2::kOptions)) option = static_cast<lv2::Option*>(data);
  }
  for (; urids && option && option->key; ++option) {
    if (option->key == urids->map(urids->handle, lv2::kMaxBlockLength)) return new Delay(1, 1);
  }
  return nullptr;
}

}  // namespace

extern "C" const ladspa::Descriptor* ladspa_descriptor(unsigned long index) {
  if (index == 0 && std::getenv("ANR_TEST_CHATTER")) std::puts("Libraries print things.");
#ifdef FAULT
  FAULT;
#endif
  const ladspa::Descriptor* all[] = {
      shaped<1, 1>("late"), shaped<2, 2>("late_2_2", ladspa::kHardRealTime),
      shaped<1, 2>("late_1_2"), shaped<2, 1>("late_2_1"), shaped<0, 1>("generator")};
  return index < std::size(all) ? all[index] : nullptr;
}

extern "C" const lv2::Descriptor* lv2_descriptor(uint32_t index) {
#ifdef FAULT
  FAULT;
#endif
  static lv2::Descriptor made{"urn:anr-test:late", start_lv2};
  made.connect_port = [](lv2::Handle h, uint32_t port, void* data) {
    Delay& delay = *static_cast<Delay*>(h);
    if (port < 5) delay.ports[port] = static_cast<float*>(data);
    if (port == 5) delay.events = static_cast<lv2::AtomSequence*>(data);
  };
  made.run = [](lv2::Handle h, uint32_t frames) {
    Delay& delay = *static_cast<Delay*>(h);
    if (delay.events->atom.size == 8 && delay.events->atom.type) delay.run(frames);
  };
  made.cleanup = [](lv2::Handle h) { delete static_cast<Delay*>(h); };
  return index ? nullptr : &made;
}
