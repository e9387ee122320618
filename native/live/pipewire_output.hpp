// A stream of PipeWire's own that connects to nothing by itself, for the caller to link to the
// virtual microphone. PipeWire's PulseAudio server plays only into sinks.
#pragma once
#include <memory>

#include "live/callbacks.hpp"
#include "live/libpipewire.hpp"
#include "live/server_stream.hpp"

namespace anr::live {

class PipeWireOutput final : public ServerStream {
 public:
  // Borrows the callbacks. `properties` is a list of key=value.
  PipeWireOutput(Callbacks& callbacks, const char* properties);
  ~PipeWireOutput() override;

 private:
  void connect();
  void process() noexcept;

  const pipewire::Library pw_;
  Callbacks& callbacks_;
  const Format format_;
  std::vector<float> block_;
  size_t played_;  // The samples of block_ that have been handed over.
  pipewire::StreamEvents events_{};
  pipewire::Hook hook_{};
  const std::unique_ptr<pipewire::ThreadLoop, void (*)(pipewire::ThreadLoop*)> loop_;
  std::unique_ptr<pipewire::Context, void (*)(pipewire::Context*)> context_;
  std::unique_ptr<pipewire::Stream, void (*)(pipewire::Stream*)> stream_;
};

}  // namespace anr::live
