// Carries one side of the audio between the Callbacks and a sound server, on a thread of its own,
// as a stream of PortAudio's would for another device.
#pragma once
#include <atomic>
#include <cstdio>
#include <thread>

#include "core/os.hpp"
#include "live/types.h"

struct shim_server_stream {
  virtual ~shim_server_stream() = default;

  // Any thread.
  shim_server_stream_state state() const noexcept { return state_; }
  // Why it has ended, once the state says that it has.
  const char* reason() const noexcept { return reason_; }

 protected:
  // For one thread at a time. An end is final.
  void set_running() noexcept {
    if (state_ == SHIM_STREAM_OPENING) state_ = SHIM_STREAM_RUNNING;
  }
  void set_ended(const char* reason) noexcept {
    if (state_ == SHIM_STREAM_ENDED) return;
    std::snprintf(reason_, sizeof reason_, "%s", reason);
    state_ = SHIM_STREAM_ENDED;
  }

 private:
  std::atomic<shim_server_stream_state> state_{SHIM_STREAM_OPENING};
  char reason_[200] = "";
};

namespace anr::live {

using ServerStream = shim_server_stream;

// One whose thread is ours, not a library's.
class ThreadedStream : public ServerStream {
 protected:
  // How often an output looks for new audio. Waking it instead would take a system call on the
  // input's thread.
  static constexpr int kPollMicroseconds = 2000;

  // The final class calls these two, at the end of its constructor and in its destructor.
  void start() {
    thread_ = std::thread([this] {
      os::favour_audio_thread();
      try {
        while (!stopping_) turn();
      } catch (const std::exception& error) {
        set_ended(error.what());
      }
    });
  }
  void stop() noexcept {
    stopping_ = true;
    thread_.join();
  }

  // Waits briefly and does what is due. It throws if the device is lost.
  virtual void turn() = 0;

 private:
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace anr::live
