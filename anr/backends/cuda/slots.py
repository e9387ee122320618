"""The three kinds of slots: a few streams, a pool, and clips."""

import struct
from collections.abc import Sequence
from functools import partial

from anr.backends.copying_slots import CLIP_STAGES, CopyingSlots
from anr.backends.cuda import hop_program
from anr.backends.cuda.batch import BatchMemory, EnqueueSlots, ring_bytes
from anr.backends.cuda.network import Network
from anr.backends.graph_slots import GraphSlots, Replay
from anr.gpu import recurrence
from anr.gpu.arena import Arena
from anr.gpu.dsp import Dsp
from anr.gpu.stream import Kernel, Stream

MOST_HOP_SLOTS = 8
"""With more slots, reading each weight once for all of them beats a hop in a single kernel."""
_MOST_MAPPED_SLOTS = 256
"""Up to this many slots, it is quicker for kernels to use host memory than to copy it."""
_CHUNK_SLOTS, _MOST_CHUNKS, _CHUNKS_AT_ONCE = 2048, 16, 4


class HopSlots(GraphSlots):
    """A hop is one kernel, which reads and writes host memory and sets a flag for each slot."""

    def _allocate(self, network: Network, arena: Arena) -> None:
        flow, program, slots = network.flow, network.hop_program, self.shape.capacity
        self._dsp = Dsp(arena, slots, 1, flow.plan.lookahead)
        sizes = [
            ring_bytes(flow, name, slots, 1)
            if name in flow.remembered
            else recurrence.state_bytes(slots, flow.hidden)
            for name in program.state
        ]
        self._state = struct.pack(f"<{len(sizes)}Q", *map(arena.allocate, sizes))
        self._tickets = arena.allocate(8)
        self._exchange = arena.allocate(8 * slots * program.exchange_words)

    def _capture(self, network: Network, arena: Arena) -> Sequence[Replay]:
        stream, capacity = arena.stream(urgent=True), self.shape.capacity
        kernel, replays = network.hop_kernel, []
        for bank in range(self.shape.banks):
            for slots in {min(size, capacity) for size in (1, 2, 4, MOST_HOP_SLOTS)}:
                launch = partial(self._launch, stream, network, kernel, bank, slots)
                replays.append(Replay([arena.capture(stream, launch)], slots, 1, bank, flags=slots))
        return replays

    def _launch(
        self, stream: Stream, network: Network, kernel: Kernel, bank: int, slots: int
    ) -> None:
        stream.launch(
            kernel,
            slots * network.hop_program.blocks,
            hop_program.THREADS,
            self._dsp.packed(),
            self.host_bank(bank).packed(),
            self._state,
            network.weights,
            self._tickets,
            self._exchange,
            self.mapped_flags(bank),
        )


class _BatchSlots(CopyingSlots):
    def _allocate(self, network: Network, arena: Arena) -> None:
        super()._allocate(network, arena)
        self._memory = BatchMemory(arena, network, self.shape.capacity, self.shape.depth)


class PoolSlots(_BatchSlots):
    """Many slots run in chunks on several branches, so that copies overlap compute."""

    def _capture(self, network: Network, arena: Arena) -> Sequence[Replay]:
        capacity = self.shape.capacity
        chunk = max(_CHUNK_SLOTS, -(-capacity // _MOST_CHUNKS))
        sizes = (32, _MOST_MAPPED_SLOTS, chunk // 2, *range(chunk, capacity + chunk, chunk))
        streams = [arena.stream(urgent=True) for _ in range(_CHUNKS_AT_ONCE)]
        enqueue, replays = self._memory.bind(network, arena), []
        for bank in range(self.shape.banks):
            for slots in {min(size, capacity) for size in sizes}:
                chunks = [range(slots)[first : first + chunk] for first in range(0, slots, chunk)]
                step = partial(self._enqueue_step, streams, enqueue, bank, chunks)
                replays.append(Replay([arena.capture(streams[0], step)], slots, 1, bank))
        return replays

    def _enqueue_step(
        self, streams: list[Stream], enqueue: EnqueueSlots, bank: int, chunks: list[range]
    ) -> None:
        main, branches = streams[0], streams[1 : len(chunks)]
        if chunks[-1].stop <= _MOST_MAPPED_SLOTS:
            enqueue(main, self.host_bank(bank), chunks[0])
            return
        for branch in branches:
            branch.follow(main)
        for index, slots in enumerate(chunks):
            stream = streams[index % len(streams)]
            self._upload(stream, bank, slots)
            enqueue(stream, self._banks[bank], slots)
            self._download(stream, bank, slots)
        for branch in branches:
            main.follow(branch)


class ClipSlots(_BatchSlots):
    _stages = CLIP_STAGES

    def _capture(self, network: Network, arena: Arena) -> Sequence[Replay]:
        stream, capacity = arena.stream(), self.shape.capacity
        enqueue, replays = self._memory.bind(network, arena), []
        for bank, on_device in enumerate(self._banks):
            for size in {-(-capacity * eighths // 8) for eighths in (1, 2, 4, 6, 8)}:
                compute = partial(enqueue, stream, on_device, range(size))
                replays += self._clip_replays(arena, stream, bank, range(size), compute)
        return replays
