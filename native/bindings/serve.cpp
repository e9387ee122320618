#include "bindings/serve.h"

#include "core/guard.hpp"
#include "serve/call.hpp"
#include "serve/codec.hpp"
#include "serve/pool_runner.hpp"

using namespace anr;

void shim_decode(shim_encoding encoding, const uint8_t* bytes, float* samples, int32_t count) {
  decode(encoding, bytes, 1, samples, count);
}

void shim_encode(shim_encoding encoding, const float* samples, uint8_t* bytes, int32_t count) {
  encode(encoding, samples, bytes, 1, count);
}

int64_t shim_exchange_bytes(int32_t wakeups, int32_t lanes, const shim_framing* model) {
  return Exchange::bytes(wakeups, lanes, *model);
}

shim_exchange* shim_exchange_create(void* memory, const int32_t* events, int32_t count,
                                    const shim_framing* model) {
  return guard([&] { return new Exchange(memory, {events, events + count}, *model); });
}

void shim_exchange_arm(shim_exchange* exchange, int32_t wakeup) { exchange->arm(wakeup); }

void shim_exchange_clear(shim_exchange* exchange, int32_t lane, int32_t worker) {
  exchange->clear_lane(lane, worker);
}

void shim_exchange_destroy(shim_exchange* exchange) { delete exchange; }

shim_call* shim_call_create(shim_exchange* exchange, const int32_t* lanes,
                            const shim_format* format, shim_encoding encoding,
                            const shim_path_options* options) {
  return guard([&] { return new Call(*exchange, lanes, *format, encoding, *options); });
}

int32_t shim_call_latency(const shim_call* call) { return call->latency(); }

shim_status shim_call_start(shim_call* call, uint8_t* message, int32_t frames) {
  return call->start(message, frames);
}

shim_status shim_call_resume(shim_call* call) { return call->resume(); }
void shim_call_set(shim_call* call, float dry, float post_filter) { call->set(dry, post_filter); }
void shim_call_reset(shim_call* call) { call->reset(); }
void shim_call_destroy(shim_call* call) { delete call; }

shim_pool_runner* shim_runner_create(shim_exchange* exchange, shim_slots* slots, int32_t wakeup,
                                     int64_t timeout_ns) {
  return guard([&] { return new PoolRunner(*exchange, *slots, wakeup, timeout_ns); });
}

const char* shim_runner_run(shim_pool_runner* runner) { return runner->run(); }
void shim_runner_assign(shim_pool_runner* runner, int32_t slot, int32_t lane) {
  runner->assign(slot, lane);
}
void shim_runner_release(shim_pool_runner* runner, int32_t slot) { runner->release(slot); }

void shim_runner_read_totals(shim_pool_runner* runner, shim_runner_totals* totals) {
  *totals = runner->totals();
}

void shim_runner_stop(shim_pool_runner* runner) { runner->stop(); }
void shim_runner_destroy(shim_pool_runner* runner) { delete runner; }
