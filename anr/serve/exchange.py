"""The Python side of the memory that the server's processes share: native/serve/exchange.hpp."""

import mmap
import os
from collections.abc import Sequence

from anr import native
from anr.errors import Error
from anr.native import ffi, lib
from anr.resource import Resource


class Exchange(Resource):
    """Owns the descriptors it is given: that of the memory, then one for each wakeup.

    `framing` is the sample rate, the hop and the delay of every pool.
    """

    def __init__(self, descriptors: Sequence[int], framing: Sequence[int]) -> None:
        super().__init__()
        self.descriptors = descriptors
        for descriptor in descriptors:
            self._cleanup.callback(os.close, descriptor)
        memory, *self.wakeups = descriptors
        pages = self._cleanup.enter_context(mmap.mmap(memory, 0))
        address = self._cleanup.enter_context(ffi.from_buffer(pages))
        self.handle = native.created(
            lib.shim_exchange_create(
                address, self.wakeups, len(self.wakeups), ffi.new("shim_framing *", framing)
            )
        )
        self._cleanup.callback(lib.shim_exchange_destroy, self.handle)

    @classmethod
    def create(cls, wakeups: int, lanes: int, framing: Sequence[int]) -> "Exchange":
        if not (hasattr(os, "memfd_create") and hasattr(os, "eventfd")):
            raise Error("the server needs Linux, and a Python with os.memfd_create and os.eventfd")
        memory = os.memfd_create("anr-exchange")
        os.ftruncate(
            memory, lib.shim_exchange_bytes(wakeups, lanes, ffi.new("shim_framing *", framing))
        )
        return cls(
            [memory, *(os.eventfd(0, os.EFD_NONBLOCK | os.EFD_CLOEXEC) for _ in range(wakeups))],
            framing,
        )
