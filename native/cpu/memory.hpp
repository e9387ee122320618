// Aligned memory for weights, states and scratch.
#pragma once
#include <cstddef>
#include <memory>
#include <vector>

#include "core/os.hpp"

namespace anr::cpu {

// Everything that kernels touch starts on a cache line.
constexpr int kLineFloats = 16;

template <class Count>
constexpr Count round_up(Count count, int multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

// Uninitialised. A large one asks for huge pages, which spare a pass over it its TLB misses.
class Buffer {
 public:
  explicit Buffer(size_t floats);

  float* data() const { return data_.get(); }
  size_t size() const { return size_; }
  // Writes zeros, so that the pages are there before the audio thread needs them.
  void touch() noexcept;

 private:
  struct Free {
    void operator()(float* data) const { os::free_aligned(data); }
  };
  std::unique_ptr<float, Free> data_;
  size_t size_;
};

// Hands out zeroed arrays one after the other, so that weights lie in the order they are read.
class Arena {
 public:
  explicit Arena(size_t expected_bytes) : expected_floats_(expected_bytes / sizeof(float)) {}

  template <class T>
  T* take(size_t count) {
    return static_cast<T*>(take_bytes(count * sizeof(T)));
  }

 private:
  void* take_bytes(size_t bytes);

  const size_t expected_floats_;
  std::vector<Buffer> buffers_;
  size_t used_ = 0;  // Floats of the last buffer.
  size_t total_bytes_ = 0;
};

}  // namespace anr::cpu
