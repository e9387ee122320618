#include "signal/batch.hpp"

#include "bindings/guard.hpp"

shim_batch* shim_batch_create(shim_slots* slots, const shim_lane* lanes, int64_t count,
                              int32_t sample_rate, float dry, float post_filter, int32_t threads) {
  return anr::guard([&] {
    return new anr::Batch(*slots, {lanes, lanes + count}, sample_rate, dry, post_filter, threads);
  });
}

shim_status shim_batch_step(shim_batch* batch) { return batch->step(); }
void shim_batch_destroy(shim_batch* batch) { delete batch; }
