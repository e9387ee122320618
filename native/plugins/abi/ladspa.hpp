// The binary interface of LADSPA 1.1, for hosting plugins and for being one.
// tests/plugins/test_abi.py compares it with the standard's own header.
#pragma once

namespace anr::ladspa {

// Bits of Descriptor::properties.
constexpr int kInPlaceBroken = 0x2;
constexpr int kHardRealTime = 0x4;

// Bits of an entry of Descriptor::port_kinds.
constexpr int kInput = 0x1;
constexpr int kOutput = 0x2;
constexpr int kControl = 0x4;
constexpr int kAudio = 0x8;

// Bits of Range::hints.
constexpr int kBoundedBelow = 0x1;
constexpr int kBoundedAbove = 0x2;
constexpr int kToggled = 0x4;
constexpr int kTimesSampleRate = 0x8;
constexpr int kLogarithmic = 0x10;
constexpr int kInteger = 0x20;

// The values of `hints & kDefaultMask`, where 0 is no default. Low, middle and high lie a quarter,
// half and three quarters of the way up the range.
constexpr int kDefaultMask = 0x3C0;
constexpr int kDefaultMinimum = 0x40;
constexpr int kDefaultLow = 0x80;
constexpr int kDefaultMiddle = 0xC0;
constexpr int kDefaultHigh = 0x100;
constexpr int kDefaultMaximum = 0x140;
constexpr int kDefault0 = 0x200;
constexpr int kDefault1 = 0x240;
constexpr int kDefault100 = 0x280;
constexpr int kDefault440 = 0x2C0;

struct Range {
  int hints;
  float lower, upper;
};

using Handle = void*;

struct Descriptor {
  unsigned long unique_id;
  const char* label;
  int properties;
  const char* name;
  const char* maker;
  const char* copyright;
  unsigned long port_count;
  const int* port_kinds;
  const char* const* port_names;
  const Range* port_ranges;
  void* implementation_data;
  Handle (*instantiate)(const Descriptor*, unsigned long sample_rate);
  void (*connect_port)(Handle, unsigned long port, float* data);
  void (*activate)(Handle);  // May be null.
  void (*run)(Handle, unsigned long frames);
  void (*run_adding)(Handle, unsigned long frames);  // May be null.
  void (*set_run_adding_gain)(Handle, float gain);   // May be null.
  void (*deactivate)(Handle);                        // May be null.
  void (*cleanup)(Handle);
};

// What a library exports, with C linkage. It gives null beyond its last plugin.
constexpr char kEntryName[] = "ladspa_descriptor";
using Entry = const Descriptor* (*)(unsigned long index);

}  // namespace anr::ladspa
