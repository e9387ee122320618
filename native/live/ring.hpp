// A lock-free queue between one writing and one reading thread. Items are numbered from 0 for good.
#pragma once
#include <algorithm>
#include <atomic>
#include <cstdint>
#include <vector>

namespace anr::live {

template <class T>
class Ring {
 public:
  explicit Ring(int64_t capacity) : items_(capacity) {}

  // Writer. Writes all of the items or, if they do not fit, none.
  bool write(const T* items, int64_t count) noexcept {
    if (count > room()) return false;
    const int64_t end = written_.load(std::memory_order_relaxed);
    const int64_t at = end % capacity(), before_wrap = std::min(count, capacity() - at);
    std::copy_n(items, before_wrap, items_.data() + at);
    std::copy_n(items + before_wrap, count - before_wrap, items_.data());
    written_.store(end + count, std::memory_order_release);
    return true;
  }
  // Writer. Writes one item, for which there must be room.
  void push(const T& item) noexcept {
    const int64_t end = written_.load(std::memory_order_relaxed);
    items_[end % capacity()] = item;
    written_.store(end + 1, std::memory_order_release);
  }
  int64_t room() const noexcept { return capacity() - size(); }

  // Either thread. The items from begin() to before end() are there.
  int64_t begin() const noexcept { return released_.load(std::memory_order_acquire); }
  int64_t end() const noexcept { return written_.load(std::memory_order_acquire); }
  int64_t size() const noexcept { return end() - begin(); }

  // Reader. The oldest item, which must be there.
  T front() const noexcept { return items_[begin() % capacity()]; }
  // Reader. Copies items that are there, and leaves them there.
  void peek(int64_t first, T* items, int64_t count) const noexcept {
    const int64_t at = first % capacity(), before_wrap = std::min(count, capacity() - at);
    std::copy_n(items_.data() + at, before_wrap, items);
    std::copy_n(items_.data(), count - before_wrap, items + before_wrap);
  }
  // Reader. Gives up the items before that number, as far as they have been written.
  void release(int64_t until) noexcept {
    released_.store(std::clamp(until, begin(), end()), std::memory_order_release);
  }
  // Reader. Takes the oldest items, which must be there.
  void read(T* items, int64_t count) noexcept {
    peek(begin(), items, count);
    release(begin() + count);
  }

 private:
  int64_t capacity() const noexcept { return int64_t(items_.size()); }

  std::vector<T> items_;
  alignas(64) std::atomic<int64_t> written_{0};
  alignas(64) std::atomic<int64_t> released_{0};
};

}  // namespace anr::live
