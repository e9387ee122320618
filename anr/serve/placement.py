"""Which pool serves which stream, and what happens when one fails."""

import heapq
import logging
import threading
from collections.abc import Callable, Sequence

from anr import native
from anr.native import ffi, lib
from anr.serve.devices import DevicePool
from anr.serve.exchange import Exchange

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 2.0
"""A GPU that takes longer over one step has failed."""


class PoolRunner:
    """A thread that steps one pool, in native code, and closes the pool if it fails."""

    def __init__(self, pool: DevicePool, exchange: Exchange, wakeup: int) -> None:
        self.pool = pool
        self.capacity = pool.slots.shape.capacity
        self.failed = False
        self.slots: dict[int, int] = {}
        """The slot of each lane that is assigned here."""
        self._free = list(range(self.capacity))  # A heap: low slots first keep the work compact.
        self._stopped = threading.Event()
        self._handle = ffi.gc(
            native.created(
                lib.shim_runner_create(
                    exchange.handle, pool.slots.handle, wakeup, int(PATIENCE_SECONDS * 1e9)
                )
            ),
            lib.shim_runner_destroy,
        )

    def start(self, on_failure: Callable[["PoolRunner", str], object]) -> None:
        name = f"anr-{self.pool.name}"
        threading.Thread(target=self._run, args=[on_failure], name=name, daemon=True).start()

    def stop(self) -> None:
        lib.shim_runner_stop(self._handle)
        self._stopped.wait()

    def assign(self, lane: int) -> None:
        slot = self.slots[lane] = heapq.heappop(self._free)
        lib.shim_runner_assign(self._handle, slot, lane)

    def release(self, lane: int) -> None:
        slot = self.slots.pop(lane)
        lib.shim_runner_release(self._handle, slot)
        heapq.heappush(self._free, slot)

    def totals(self) -> tuple[int, int, float]:
        """Steps, hops, and the seconds that the steps took."""
        totals = ffi.new("shim_runner_totals *")
        lib.shim_runner_read_totals(self._handle, totals)
        return totals.steps, totals.hops, totals.busy_ns / 1e9

    def _run(self, on_failure: Callable[["PoolRunner", str], object]) -> None:
        try:
            if failure := lib.shim_runner_run(self._handle):
                on_failure(self, native.text(failure))
        finally:
            self._stopped.set()
        if failure:
            self.pool.close()  # This may hang if the GPU does, so it runs on this thread.


class Placement:
    """Hands out lanes, one for each channel of a call. One thread uses it."""

    def __init__(self, runners: Sequence[PoolRunner], exchange: Exchange, max_streams: int) -> None:
        self.runners = runners
        self._exchange = exchange
        self._max_streams = max_streams
        self._free = list(range(max_streams))
        self._runner_of: dict[int, PoolRunner] = {}

    @property
    def streams(self) -> int:
        return len(self._runner_of)

    @property
    def capacity(self) -> int:
        return min(self._max_streams, sum(runner.capacity for runner in self._in_service()))

    def open(self, channels: int, worker: int) -> list[int] | None:
        """None if there is no room."""
        if self.streams + channels > self.capacity or channels > len(self._free):
            return None
        lanes = [heapq.heappop(self._free) for _ in range(channels)]
        for lane in lanes:
            lib.shim_exchange_clear(self._exchange.handle, lane, worker)
            self._assign(lane)
        return lanes

    def release(self, lanes: Sequence[int]) -> None:
        for lane in lanes:
            if runner := self._runner_of.pop(lane, None):
                runner.release(lane)
            lib.shim_exchange_clear(self._exchange.handle, lane, 0)
            heapq.heappush(self._free, lane)

    def take_out(self, runner: PoolRunner, reason: str) -> list[int]:
        """Move a failed runner's lanes elsewhere, and return those for which there is no room."""
        runner.failed = True
        lanes = list(runner.slots)
        for lane in lanes:
            self._runner_of.pop(lane).release(lane)
        room = max(0, self.capacity - self.streams)
        for lane in lanes[:room]:
            self._assign(lane)
        log.error(
            "%s failed and is out of service (%s); %d of its %d streams go on elsewhere",
            runner.pool.name,
            reason,
            len(lanes[:room]),
            len(lanes),
        )
        return lanes[room:]

    def _in_service(self) -> list[PoolRunner]:
        working = [runner for runner in self.runners if not runner.failed]
        return [runner for runner in working if not runner.pool.spare] or working

    def _assign(self, lane: int) -> None:
        runner = self._runner_of[lane] = min(
            self._in_service(), key=lambda e: (len(e.slots) / e.capacity, -e.pool.free_memory)
        )
        runner.assign(lane)
