// The server's work on each packet. See serve/exchange.hpp for how the parts fit together.
//
// An object borrows what it is made from: destroy it first.
#pragma once
#include "bindings/signal.h"
#include "serve/types.h"

typedef struct shim_exchange shim_exchange;
typedef struct shim_call shim_call;
typedef struct shim_pool_runner shim_pool_runner;

SHIM_API void shim_decode(shim_encoding encoding, const uint8_t* bytes, float* samples,
                          int32_t count);
SHIM_API void shim_encode(shim_encoding encoding, const float* samples, uint8_t* bytes,
                          int32_t count);

SHIM_API int64_t shim_exchange_bytes(int32_t wakeups, int32_t lanes, const shim_framing* model);
// `memory` is shared and starts as zeros. There is a non-blocking eventfd for each wakeup.
SHIM_API shim_exchange* shim_exchange_create(void* memory, const int32_t* events, int32_t count,
                                             const shim_framing* model);
// Clears the wakeup's event, and has it signalled for whatever comes from now on.
SHIM_API void shim_exchange_arm(shim_exchange* exchange, int32_t wakeup);
// Wipes a lane that no runner has, and gives it to the worker with that wakeup.
SHIM_API void shim_exchange_clear(shim_exchange* exchange, int32_t lane, int32_t worker);
SHIM_API void shim_exchange_destroy(shim_exchange* exchange);

// There is a lane for each channel.
SHIM_API shim_call* shim_call_create(shim_exchange* exchange, const int32_t* lanes,
                                     const shim_format* format, shim_encoding encoding,
                                     const shim_path_options* options);
SHIM_API int32_t shim_call_latency(const shim_call* call);
// Starts on a message, which is overwritten with its answer. Gives SHIM_OK if that is done,
// SHIM_PENDING if the worker will be woken for it, or SHIM_BAD_SAMPLE with nothing changed.
SHIM_API shim_status shim_call_start(shim_call* call, uint8_t* message, int32_t frames);
// Carries on with a pending message, without waiting.
SHIM_API shim_status shim_call_resume(shim_call* call);
// These two go between messages.
SHIM_API void shim_call_set(shim_call* call, float dry, float post_filter);
SHIM_API void shim_call_reset(shim_call* call);
SHIM_API void shim_call_destroy(shim_call* call);

SHIM_API shim_pool_runner* shim_runner_create(shim_exchange* exchange, shim_slots* slots,
                                              int32_t wakeup, int64_t timeout_ns);
// Serves the assigned lanes until stopped, and gives NULL; or else why it cannot go on.
SHIM_API const char* shim_runner_run(shim_pool_runner* runner);
// Any thread may call these four while the runner runs.
SHIM_API void shim_runner_assign(shim_pool_runner* runner, int32_t slot, int32_t lane);
SHIM_API void shim_runner_release(shim_pool_runner* runner, int32_t slot);
SHIM_API void shim_runner_read_totals(shim_pool_runner* runner, shim_runner_totals* totals);
SHIM_API void shim_runner_stop(shim_pool_runner* runner);
SHIM_API void shim_runner_destroy(shim_pool_runner* runner);
