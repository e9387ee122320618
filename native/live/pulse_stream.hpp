// Streams of PulseAudio, or of PipeWire through its PulseAudio server.
//
// A stream stays on the device that it was opened on, and ends if that goes or it is moved. So the
// server can never rescue a microphone's audio to the loudspeakers.
#pragma once
#include <memory>

#include "live/callbacks.hpp"
#include "live/server_stream.hpp"

namespace anr::live {

// Both borrow the callbacks. `properties` is a list of key=value.
std::unique_ptr<ServerStream> open_pulse_input(Callbacks& callbacks, const char* device,
                                               const char* properties);
std::unique_ptr<ServerStream> open_pulse_output(Callbacks& callbacks, const char* device,
                                                const char* properties);

}  // namespace anr::live
