"""Slots that call Python for some or all of their work."""

from collections.abc import Callable

from anr import native
from anr.backends.slots import Slots, keep_alive
from anr.native import ffi, lib


class PythonSlots(Slots):
    realtime_safe = False

    def _callback(self, signature: str, function: Callable[..., None]) -> native.Pointer:
        """A C function for the native slots, whose status says whether `function` raised.

        `function` must not refer to the slots, or they would never be collected.
        """
        errors: list[BaseException] = []

        def run(*arguments: int) -> int:
            function(*arguments)
            return int(lib.SHIM_OK)

        def keep_error(_kind: object, error: BaseException, _traceback: object) -> None:
            """An exception, Ctrl-C above all, cannot pass through C. It is raised afterwards."""
            errors[:] = [error]

        self._errors = errors
        callback = ffi.callback(signature, run, lib.SHIM_FAILED, keep_error)
        self._cleanup.callback(keep_alive, callback)
        return callback

    def failure(self) -> BaseException:
        return self._errors[0]
