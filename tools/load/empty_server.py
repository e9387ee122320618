"""A server whose pool only sleeps and returns silence, to show what the rest of it costs."""

import argparse
import time
from typing import NoReturn

from anr.backends.slots import Slots, SlotShape
from anr.native import ffi, lib
from anr.serve.devices import GPU_STREAMS, DevicePool
from anr.serve.listener import listen, url_of
from anr.serve.server import Server
from anr.serve.settings import Access, Limits


class EmptySlots(Slots):
    def __init__(self, step_seconds: float) -> None:
        super().__init__(SlotShape(GPU_STREAMS), delay=0)

        def run(_bank: int) -> int:
            time.sleep(step_seconds)
            return lib.SHIM_OK

        self._callback = ffi.callback("shim_status(int32_t)", run, lib.SHIM_FAILED)
        self._attach(lib.shim_callback_slots_create(self.buffers.view, self._callback))

    def prepare_swap(self, backend: object) -> NoReturn:
        raise TypeError("an empty pool has no weights")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", required=True)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--step-ms", type=float, default=1)
    arguments = parser.parse_args()
    listener = listen(arguments.host, arguments.port, Access())
    pool = DevicePool("empty", EmptySlots(arguments.step_ms / 1000), "nothing")
    server = Server(listener, [pool], Access(), Limits(), workers=arguments.workers)
    server.run_until_signalled(lambda: print(url_of(listener, Access()), flush=True))


if __name__ == "__main__":
    main()
