#include "cpu/memory.hpp"

#include <algorithm>
#include <cstring>

#include "core/error.hpp"

namespace anr::cpu {
namespace {
// Padding to whole vectors can make packed weights many times larger than their plan.
constexpr size_t kMaxArenaBytes = size_t(512) << 20;
}  // namespace

Buffer::Buffer(size_t floats) : size_(floats) {
  const bool huge = floats * sizeof(float) >= os::kHugePageBytes / 2;
  const int alignment = huge ? os::kHugePageBytes : kLineFloats * sizeof(float);
  const size_t bytes = round_up(floats * sizeof(float), alignment);
  data_.reset(static_cast<float*>(os::allocate_aligned(bytes, alignment)));
}

void Buffer::touch() noexcept { std::fill_n(data(), size_, 0.0f); }

void* Arena::take_bytes(size_t bytes) {
  total_bytes_ += bytes;
  require(total_bytes_ <= kMaxArenaBytes, "the plan is too large: its packed weights pass 512 MiB");
  const size_t floats = round_up(bytes, kLineFloats * sizeof(float)) / sizeof(float);
  if (buffers_.empty() || used_ + floats > buffers_.back().size()) {
    buffers_.emplace_back(std::max(floats, expected_floats_));
    used_ = 0;
  }
  float* start = buffers_.back().data() + used_;
  used_ += floats;
  return std::memset(start, 0, bytes);
}

}  // namespace anr::cpu
