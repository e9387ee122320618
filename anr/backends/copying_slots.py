"""GPU slots whose kernels work on a copy of each bank in the card's own memory."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from anr.backends.graph_slots import GraphSlots, Replay
from anr.backends.slots import SlotShape
from anr.gpu.arena import Arena
from anr.gpu.dsp import Bank
from anr.gpu.stream import Stream

CLIP_STAGES = 3
"""Clips are uploaded, computed and downloaded in stages, so those of different banks overlap."""


def bank_bytes(shape: SlotShape) -> int:
    """The GPU memory that the copies take."""
    return shape.banks * shape.capacity * sum(Bank.slot_bytes(shape.depth))


class CopyingSlots(GraphSlots):
    def _allocate(self, network: Any, arena: Arena) -> None:
        capacity, depth = self.shape.capacity, self.shape.depth
        self._banks = [Bank.allocate(arena, capacity, depth) for _ in range(self.shape.banks)]

    def _upload(self, stream: Stream, bank: int, slots: range, *arrays: str) -> None:
        """Copy those slots' parts of the named arrays, or else of all that kernels read."""
        ends = (self._banks[bank], self.host_bank(bank))
        self._copy(stream, *ends, slots, arrays or ("jobs", "input"))

    def _download(self, stream: Stream, bank: int, slots: range, *arrays: str) -> None:
        """Copy those slots' parts of the named arrays, or else of all that kernels write."""
        ends = (self.host_bank(bank), self._banks[bank])
        self._copy(stream, *ends, slots, arrays or ("output", "reports"))

    def _clip_replays(
        self, arena: Arena, stream: Stream, bank: int, slots: range, *computes: Callable[[], None]
    ) -> list[Replay]:
        """Capture the stages for the first slots of a bank. There is a compute for each parity."""
        up = arena.capture(stream, partial(self._upload, stream, bank, slots))
        down = arena.capture(stream, partial(self._download, stream, bank, slots))
        hops = self.shape.depth
        return [
            Replay([up, arena.capture(stream, compute), down], len(slots), hops, bank, parity)
            for parity, compute in enumerate(computes)
        ]

    def _copy(
        self, stream: Stream, to: Bank, source: Bank, slots: range, arrays: Sequence[str]
    ) -> None:
        depth = self.shape.depth
        target = to.from_slot(slots.start, depth)
        first, end = source.from_slot(slots.start, depth), source.from_slot(slots.stop, depth)
        for array in arrays:
            start = getattr(first, array)
            stream.copy(getattr(target, array), start, getattr(end, array) - start)
