// The part of libpulse's interface that live audio uses. The library is loaded when first needed,
// so building anr takes none of its headers.
#pragma once
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "core/os.hpp"

namespace anr::live::pulse {

struct Loop;
struct LoopApi;
struct Context;
struct Stream;
struct Operation;
struct Properties;

constexpr int kContextReady = 4, kStreamReady = 2;  // Every later state is an end.
constexpr int kNoAutospawn = 1;
constexpr int kDontMove = 0x200, kAdjustLatency = 0x2000, kEarlyRequests = 0x4000;
constexpr int kFloat32 = 5;
constexpr int kSeekAbsolute = 1;
constexpr uint32_t kServerChooses = UINT32_MAX;

struct SampleSpec {
  int format;
  uint32_t rate;
  uint8_t channels;
};

// All in bytes.
struct BufferAttr {
  uint32_t maxlength, tlength, prebuf, minreq, fragsize;
};

// The indices count bytes from the start of the stream.
struct TimingInfo {
  long timestamp[2];
  int synchronized_clocks;
  uint64_t sink_usec, source_usec, transport_usec;
  int playing, write_index_corrupt;
  int64_t write_index;
  int read_index_corrupt;
  int64_t read_index;
};

// Each function's name without its `pa_`, and its type.
#define ANR_PULSE_FUNCTIONS(X)                                                                   \
  X(mainloop_new, Loop*())                                                                       \
  X(mainloop_get_api, LoopApi*(Loop*))                                                           \
  X(mainloop_prepare, int(Loop*, int microseconds))                                              \
  X(mainloop_poll, int(Loop*))                                                                   \
  X(mainloop_dispatch, int(Loop*))                                                               \
  X(mainloop_free, void(Loop*))                                                                  \
  X(proplist_from_string, Properties*(const char*))                                              \
  X(proplist_free, void(Properties*))                                                            \
  X(context_new_with_proplist, Context*(LoopApi*, const char* name, const Properties*))          \
  X(context_connect, int(Context*, const char* server, int flags, const void* spawn))            \
  X(context_get_state, int(const Context*))                                                      \
  X(context_errno, int(const Context*))                                                          \
  X(context_disconnect, void(Context*))                                                          \
  X(context_unref, void(Context*))                                                               \
  X(strerror, const char*(int))                                                                  \
  X(stream_new_with_proplist,                                                                    \
    Stream*(Context*, const char* name, const SampleSpec*, const void* map, Properties*))        \
  X(stream_connect_record, int(Stream*, const char* device, const BufferAttr*, int flags))       \
  X(stream_connect_playback,                                                                     \
    int(Stream*, const char* device, const BufferAttr*, int flags, const void* volume, Stream*)) \
  X(stream_get_state, int(const Stream*))                                                        \
  X(stream_get_device_name, const char*(const Stream*))                                          \
  X(stream_peek, int(Stream*, const void** data, size_t* bytes))                                 \
  X(stream_drop, int(Stream*))                                                                   \
  X(stream_write,                                                                                \
    int(Stream*, const void* data, size_t bytes, void (*release)(void*), int64_t at, int seek))  \
  X(stream_set_underflow_callback, void(Stream*, void (*)(Stream*, void*), void*))               \
  X(stream_update_timing_info, Operation*(Stream*, void (*)(Stream*, int ok, void*), void*))     \
  X(stream_get_timing_info, const TimingInfo*(Stream*))                                          \
  X(stream_unref, void(Stream*))                                                                 \
  X(operation_unref, void(Operation*))

// Making one throws if the library cannot be loaded.
struct Library {
#define ANR_PULSE_LOAD(name, type)      \
  const std::add_pointer_t<type> name = \
      reinterpret_cast<std::add_pointer_t<type>>(os::load_function("libpulse.so.0", "pa_" #name));
  ANR_PULSE_FUNCTIONS(ANR_PULSE_LOAD)
#undef ANR_PULSE_LOAD
};

}  // namespace anr::live::pulse
