"""Slots of depth 1, for streams and pools: a whole hop is one graph for each parity."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import product

from anr.backends.graph_slots import Replay
from anr.backends.tensorrt import batches
from anr.backends.tensorrt.engine import Engine, Enqueue
from anr.backends.tensorrt.engines import Engines
from anr.backends.tensorrt.slots import PARITIES, EngineSlots
from anr.gpu.arena import Arena
from anr.gpu.dsp import THREADS, Bank
from anr.gpu.stream import Stream
from anr.native import lib

Chunk = tuple[range, list[Enqueue]]
"""Slots that run together, and the runs of their engines."""

_MOST_SIZES = 8
"""Graphs are captured for at most this many different numbers of chunks."""


class HopSlots(EngineSlots):
    """Slots run in chunks of the batch's lanes, and there are graphs for several counts of them."""

    def _capture(self, network: Engines, arena: Arena) -> Sequence[Replay]:
        self._streams = [arena.stream(urgent=True) for _ in range(3)]
        sizes = [(batch, batch.lanes) for batch in batches.for_few_active_slots(self.batch)]
        replays = []
        for batch, served in [*sizes, (self.batch, self.shape.capacity)]:
            chunks = self._bind_chunks(arena, network.for_batch(batch), batch.lanes, served)
            most = len(chunks[0])
            counts = range(most, 0, -math.ceil(most / _MOST_SIZES))
            for bank, parity, count in product(range(self.shape.banks), PARITIES, counts):
                replays.append(self._record_replay(arena, bank, parity, chunks[parity][:count]))
        return replays

    def _bind_chunks(
        self, arena: Arena, engines: Sequence[Engine], lanes: int, slots: int
    ) -> list[list[Chunk]]:
        """For each parity, the chunks that make up the first `slots` slots."""
        firsts = range(0, slots, lanes)
        runs = self._bind(arena, engines, firsts)
        return [
            [(range(first, min(first + lanes, slots)), runs[parity, first]) for first in firsts]
            for parity in PARITIES
        ]

    def _record_replay(self, arena: Arena, bank: int, parity: int, chunks: list[Chunk]) -> Replay:
        slots, stream = chunks[-1][0].stop, self._streams[0]
        # For a few slots, kernels that reach into host memory are quicker than copies.
        flags = slots if slots <= lib.SHIM_GPU_FLAGS else 0
        if flags:
            host, address = self.host_bank(bank), self.mapped_flags(bank)
            enqueue = partial(self._run_chunk, stream, host, parity, chunks[0], address)
        else:
            enqueue = partial(self._run_with_copies, bank, parity, chunks)
        graph = arena.capture(stream, enqueue)
        return Replay([graph], slots, bank=bank, parity=parity, flags=flags)

    def _run_with_copies(self, bank: int, parity: int, chunks: list[Chunk]) -> None:
        """Each chunk is computed while the next is uploaded and the one before is downloaded."""
        compute, up, down = self._streams
        served = range(chunks[-1][0].stop)
        up.follow(compute)
        self._upload(up, bank, served, "jobs")
        for chunk in chunks:
            slots = chunk[0]
            self._upload(up, bank, slots, "input")
            compute.follow(up)
            self._run_chunk(compute, self._banks[bank], parity, chunk)
            down.follow(compute)
            self._download(down, bank, slots, "output")
        self._download(compute, bank, served, "reports")
        compute.follow(down)

    def _run_chunk(
        self, stream: Stream, bank: Bank, parity: int, chunk: Chunk, flags: int = 0
    ) -> None:
        slots, runs = chunk
        arguments = (
            self._tensors.dsp.packed(slots.start),
            bank.from_slot(slots.start, 1).packed(),
            self._tensors.states(parity, slots.start),
        )
        stream.launch(self._module.kernel("begin_hop"), len(slots), THREADS, *arguments)
        for run in runs:
            run(stream)
        stream.launch(self._module.kernel("end_hop"), len(slots), THREADS, *arguments, flags)
