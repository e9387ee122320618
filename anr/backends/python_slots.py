"""Slots whose work is done by Python, on the thread that submits it."""

from collections.abc import Callable

from anr.backends.slots import Slots
from anr.native import ffi, lib


class PythonSlots(Slots):
    """A subclass calls `_serve_with` in place of `_attach`."""

    realtime_safe = False

    def _serve_with(self, run_bank: Callable[[int], None]) -> None:
        """`run_bank` must not refer to the slots, or they would never be collected promptly."""
        errors: list[BaseException] = []

        def run(bank: int) -> int:
            run_bank(bank)
            return int(lib.SHIM_OK)

        def keep_error(_kind: object, error: BaseException, _traceback: object) -> None:
            """An exception, Ctrl-C above all, cannot pass through C. It is raised afterwards."""
            errors[:] = [error]

        self._errors = errors
        self._callback = ffi.callback("shim_status(int32_t)", run, lib.SHIM_FAILED, keep_error)
        self._attach(lib.shim_callback_slots_create(self.buffers.view, self._callback))

    def failure(self) -> BaseException:
        return self._errors[0]
