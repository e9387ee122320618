#include "bindings/slots.h"

#include "core/guard.hpp"
#include "core/slots.hpp"

namespace {

class CallbackSlots final : public anr::Slots {
 public:
  CallbackSlots(const shim_slots_view& buffers, shim_status (*callback)(int32_t))
      : anr::Slots(buffers), callback_(callback) {}
  shim_status submit(int bank) noexcept override { return callback_(bank); }

 private:
  shim_status (*callback_)(int32_t);
};

}  // namespace

shim_slots* shim_callback_slots_create(const shim_slots_view* view, shim_status (*run)(int32_t)) {
  return anr::guard([&] { return new CallbackSlots(*view, run); });
}

shim_status shim_slots_run(shim_slots* slots, int32_t bank) { return slots->run(bank); }
const char* shim_slots_failure(const shim_slots* slots) { return slots->failure(); }
void shim_slots_destroy(shim_slots* slots) { delete slots; }
