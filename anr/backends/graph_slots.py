"""Slots for the GPU back ends: Python captures graphs, and the shim replays them.

native/gpu/graph_slots.hpp says how a graph is chosen and how its end is seen.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anr import native
from anr.backends.base import Backend
from anr.backends.slots import Slots, SlotShape
from anr.errors import BackendError
from anr.gpu import driver
from anr.gpu.arena import PATIENCE_SECONDS, Arena
from anr.gpu.device import Device
from anr.gpu.dsp import Bank
from anr.gpu.stream import Stream
from anr.native import ffi, lib
from anr.resource import Succession
from anr.system.memory import pages


@dataclass(frozen=True)
class Replay:
    """The graphs that serve one kind of submission."""

    graphs: Sequence[int]
    """One for each stage."""
    slots: int
    """They serve this many slots, from the first on."""
    hops: int = 1
    """They serve jobs of up to this many hops."""
    bank: int = 0
    parity: int = 0
    flags: int = 0
    """They set this many of the bank's flags once the results are in host memory, which is seen
    sooner than the event that ends a replay with no flags."""


class GraphSlots(Slots):
    """A subclass sets up its state in `_allocate` and records its graphs in `_capture`.

    Both run inside this constructor, with the context current, and all is freed if they fail.

    Args:
        stages: A submission is this many graphs in a row. Each stage has a stream of its own, so
            it overlaps other stages of other banks and follows the same stage of earlier ones.
    """

    def __init__(
        self, backend: Backend, device: Device, shape: SlotShape, delay: int, stages: int = 1
    ) -> None:
        super().__init__(shape, delay)
        self.device = device
        try:
            self._open(backend, stages)
        except BaseException:
            self.close()
            raise

    @abstractmethod
    def _allocate(self, backend: Any, arena: Arena) -> None:
        """Make what outlasts a change of weights: the slots' state and scratch memory."""

    @abstractmethod
    def _capture(self, backend: Any, arena: Arena) -> Sequence[Replay]:
        """Record graphs that run the back end's weights, on streams from this arena.

        For a swap it is called again while audio runs, so it must not run anything on the state.
        """

    def mapped(self, array: NDArray[Any]) -> int:
        """The address at which kernels and copies reach a part of `self.buffers`."""
        return int(self._mapped_memory + array.ctypes.data - self.buffers.memory.ctypes.data)

    def host_bank(self, bank: int) -> Bank:
        """A bank of `self.buffers`, as kernels and copies reach it."""
        arrays = (self.buffers.input, self.buffers.output, self.buffers.jobs, self.buffers.reports)
        return Bank(*(self.mapped(array[bank]) for array in arrays))

    def copy_bank(self, stream: Stream, to: Bank, source: Bank, slots: range, *arrays: str) -> None:
        """Copy those slots' parts of the named arrays."""
        depth = self.shape.depth
        target = to.from_slot(slots.start, depth)
        first, end = source.from_slot(slots.start, depth), source.from_slot(slots.stop, depth)
        for array in arrays:
            start = getattr(first, array)
            stream.copy(getattr(target, array), start, getattr(end, array) - start)

    def mapped_flags(self, bank: int) -> int:
        """The address at which kernels reach the bank's SHIM_GPU_FLAGS 32-bit flags."""
        return int(self._mapped_flags + 4 * lib.SHIM_GPU_FLAGS * bank)

    def failure(self) -> BaseException:
        self._arena.give_up()
        return super().failure()

    def prepare_swap(self, backend: Backend) -> Callable[[], None]:
        call_off = self._generations.prepare(partial(self._record, backend))
        backend._cleanup.callback(call_off)  # Graphs and contexts go before what they run.
        return partial(self._generations.switch, self.handle)

    def _open(self, backend: Backend, stages: int) -> None:
        arena = self._arena = Arena(self.device)
        self._cleanup.callback(arena.close)
        self._generations = _Generations(arena)
        self._cleanup.callback(self._generations.close)
        banks = self.shape.banks
        flag_count = lib.SHIM_GPU_FLAGS * banks
        flags = pages(4 * flag_count).view(np.uint32)[:flag_count]
        with self.device.current():
            self._mapped_memory = arena.pin(self.buffers.memory)
            self._mapped_flags = arena.pin(flags)
            self._allocate(backend, arena)
            streams = [arena.stream(urgent=self.shape.depth == 1).handle for _ in range(stages)]
            events = [arena.event() for _ in range(banks * stages)]
        self._generations.prepare(partial(self._record, backend))
        handles = [ffi.new("uintptr_t[]", group) for group in (streams, events)]
        queue = {
            "driver": {
                name: driver.entry_point(name) for name, _ in ffi.typeof("shim_gpu_driver").fields
            },
            "context": self.device.context,
            "stages": stages,
            "streams": handles[0],
            "events": handles[1],
            "flags": ffi.cast("uint32_t *", flags.ctypes.data),
            "patience_ns": int(PATIENCE_SECONDS * 1e9),
        }
        graphs = self._generations.adopt()
        self._attach(
            lib.shim_gpu_slots_create(self.buffers.view, ffi.new("shim_gpu_queue *", queue), graphs)
        )

    def _record(self, backend: Backend, arena: Arena) -> native.Pointer:
        with self.device.current():
            replays = self._capture(backend, arena)
        table = [(r.bank, r.parity, r.slots, r.hops, r.flags, list(r.graphs)) for r in replays]
        graphs = native.created(
            lib.shim_gpu_graphs_create(
                self.buffers.view, ffi.new("shim_gpu_replay[]", table), len(table)
            ),
            BackendError,
        )
        arena.on_close(partial(lib.shim_gpu_graphs_destroy, graphs))
        return graphs


class _Generations:
    """Owns the graphs in use and those that are ready to replace them."""

    def __init__(self, slots_arena: Arena) -> None:
        self._slots_arena = slots_arena
        self._in_use, self._ready = Succession(), ExitStack()

    def prepare(self, record: Callable[[Arena], native.Pointer]) -> Callable[[], None]:
        """Returns a function that frees the new graphs, unless they have been adopted by then."""
        self._ready.close()  # Left by a swap that was called off.
        with ExitStack() as stack:
            self._graphs = record(stack.enter_context(Arena(self._slots_arena.device)))
            self._ready = stack.pop_all()
        return self._ready.close

    def adopt(self) -> native.Pointer:
        """Count the ready graphs as in use."""
        self._in_use.add(self._ready.pop_all())
        return self._graphs

    def switch(self, slots: native.Pointer) -> None:
        lib.shim_gpu_slots_switch(slots, self.adopt())
        self._slots_arena.drain()
        self._in_use.close_former()

    def close(self) -> None:
        self._slots_arena.wind_down()
        self._ready.close()
        self._in_use.close()
