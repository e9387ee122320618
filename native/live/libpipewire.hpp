// The part of libpipewire's interface that live audio uses, as of version 0.3.50. The library is
// loaded when first needed, so building anr takes none of its headers.
#pragma once
#include <cstdint>
#include <type_traits>

#include "core/os.hpp"

namespace anr::live::pipewire {

struct ThreadLoop;
struct Loop;
struct Context;
struct Core;
struct Stream;
struct Properties;

constexpr int kStreamUnconnected = 0, kStreamPaused = 2;  // An error is below 0.
constexpr int kOutput = 1;
constexpr int kMapBuffers = 4, kProcessOnDataThread = 16;
constexpr uint32_t kAnyTarget = UINT32_MAX;

// The words of a format, which is an object with typed values under its keys.
constexpr uint32_t kIdType = 3, kIntType = 4, kArrayType = 13, kObjectType = 15;
constexpr uint32_t kFormatObject = 0x40003, kEnumFormat = 3;
constexpr uint32_t kMediaTypeKey = 1, kAudio = 1, kMediaSubtypeKey = 2, kRaw = 1;
constexpr uint32_t kSampleKey = 0x10001, kFloat32 = 0x11b;
constexpr uint32_t kRateKey = 0x10003, kChannelsKey = 0x10004, kPositionsKey = 0x10005;
constexpr uint32_t kMono = 2, kFrontLeft = 3, kFrontRight = 4;

struct Chunk {
  uint32_t offset, size;
  int32_t stride, flags;
};

struct Plane {
  uint32_t type, flags;
  int64_t descriptor;
  uint32_t map_offset, max_size;
  void* data;
  Chunk* chunk;
};

struct Planes {
  uint32_t meta_count, count;
  void* metas;
  Plane* planes;
};

struct Buffer {
  Planes* planes;
  void* user_data;
  uint64_t size, requested_frames;
};

struct Hook {
  void* opaque[6];
};

struct StreamEvents {
  uint32_t version;
  void (*destroy)(void*);
  void (*state_changed)(void*, int old_state, int state, const char* error);
  void* unused[5];
  void (*process)(void*);
  void (*drained)(void*);
};

// Each function's name without its `pw_`, and its type.
#define ANR_PIPEWIRE_FUNCTIONS(X)                                                            \
  X(init, void(int*, char***))                                                               \
  X(thread_loop_new, ThreadLoop*(const char* name, const void* properties))                  \
  X(thread_loop_get_loop, Loop*(ThreadLoop*))                                                \
  X(thread_loop_start, int(ThreadLoop*))                                                     \
  X(thread_loop_stop, void(ThreadLoop*))                                                     \
  X(thread_loop_destroy, void(ThreadLoop*))                                                  \
  X(properties_new_string, Properties*(const char*))                                         \
  X(context_new, Context*(Loop*, Properties*, size_t))                                       \
  X(context_connect, Core*(Context*, Properties*, size_t))                                   \
  X(context_destroy, void(Context*))                                                         \
  X(stream_new, Stream*(Core*, const char* name, Properties*))                               \
  X(stream_add_listener, void(Stream*, Hook*, const StreamEvents*, void*))                   \
  X(stream_connect,                                                                          \
    int(Stream*, int direction, uint32_t target, int flags, const void** formats, uint32_t)) \
  X(stream_dequeue_buffer, Buffer*(Stream*))                                                 \
  X(stream_queue_buffer, int(Stream*, Buffer*))                                              \
  X(stream_destroy, void(Stream*))

// Making one throws if the library cannot be loaded.
struct Library {
#define ANR_PIPEWIRE_LOAD(name, type)                                               \
  const std::add_pointer_t<type> name = reinterpret_cast<std::add_pointer_t<type>>( \
      os::load_function("libpipewire-0.3.so.0", "pw_" #name));
  ANR_PIPEWIRE_FUNCTIONS(ANR_PIPEWIRE_LOAD)
#undef ANR_PIPEWIRE_LOAD

  // This came in 0.3.50, so an older library, whose buffers request no size, is refused.
  const void* const proof_of_version =
      os::load_function("libpipewire-0.3.so.0", "pw_stream_get_time_n");
};

}  // namespace anr::live::pipewire
