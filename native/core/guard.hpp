// Keeps C++ exceptions from crossing into C.
#pragma once
#include <exception>

#include "core/error.hpp"

namespace anr {

// Returns what `body` returns. If it throws, keeps the message for last_error() and returns
// `on_error`, which is a null handle by default.
template <class Body>
auto guard(Body body, decltype(body()) on_error = {}) noexcept -> decltype(body()) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    set_last_error("out of memory");
  } catch (const std::exception& error) {
    set_last_error(error.what());
  }
  return on_error;
}

}  // namespace anr
