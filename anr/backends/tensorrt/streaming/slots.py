"""Slots for a streaming denoiser: all of a submission, from samples to samples, is one graph."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from anr.backends.graph_backend import GraphBackend
from anr.backends.graph_slots import GraphSlots, Replay
from anr.backends.slots import JOB, REPORT, SlotShape
from anr.backends.tensorrt.engine import WarmUp
from anr.backends.tensorrt.streaming.network import Lane, Network
from anr.gpu import compiler, declarations
from anr.gpu.arena import Arena
from anr.gpu.stream import Stream
from anr.model.framing import Framing
from anr.native import lib

SOURCE = "streaming/frames.cu"
MOST_LANES = 32

_THREADS = declarations.constant(SOURCE, "kFrameThreads")
_VECTOR_BYTES = 16
_MOST_COPYING_BLOCKS = 16


def frame_kernels(framing: Framing, capability: int) -> bytes:
    defines = {"N_FFT": framing.n_fft, "HOP": framing.hop, "DELAY": framing.delay}
    return compiler.cubin(SOURCE, capability, defines)


class StreamingSlots(GraphSlots):
    """Lanes run side by side, as branches of the graph. Slot `n` runs in lane `n % lanes`."""

    has_post_filter = False

    def __init__(self, backend: GraphBackend, shape: SlotShape, framing: Framing) -> None:
        self._framing = framing
        super().__init__(backend, shape)

    def _allocate(self, network: Network, arena: Arena) -> None:
        framing = self._framing
        self._module = arena.load(frame_kernels(framing, self.device.capability))
        self._slot_bytes = {
            "progress": declarations.layout(SOURCE, "Progress").itemsize,
            "history": 4 * (framing.delay + framing.hop),
            "overlap": 4 * framing.n_fft,
            "states": network.state_bytes,
        }
        self._arrays = {
            name: arena.allocate(self.shape.capacity * size)
            for name, size in self._slot_bytes.items()
        }
        analysis, synthesis = framing.windows()
        vectors = network.state_bytes // _VECTOR_BYTES
        self._blocks = 1 + min(-(-vectors // _THREADS), _MOST_COPYING_BLOCKS)
        self._of_model = {
            "initial_states": network.initial_states,
            "analysis_window": arena.upload(analysis),
            "synthesis_window": arena.upload(synthesis.astype(np.float32)),
            "state_vectors": vectors,
        }

    def _capture(self, network: Network, arena: Arena) -> Sequence[Replay]:
        warm_up, depth = WarmUp(arena), self.shape.depth
        lanes = [
            (Lane(arena, network, warm_up), arena.stream(urgent=depth == 1))
            for _ in range(min(self.shape.capacity, MOST_LANES))
        ]
        replays, slots = [], self.shape.capacity
        while slots:  # An idle slot costs as much as a busy one, so fewer slots get smaller graphs.
            flags = slots if depth == 1 and slots <= lib.SHIM_GPU_FLAGS else 0
            for bank in range(self.shape.banks):
                enqueue = partial(self._enqueue, lanes[:slots], bank, slots, flags > 0)
                graph = arena.capture(lanes[0][1], enqueue)
                replays.append(Replay([graph], slots, depth, bank, flags=flags))
            slots = slots * 3 // 4
        return replays

    def _enqueue(
        self, lanes: list[tuple[Lane, Stream]], bank: int, slots: int, flagged: bool
    ) -> None:
        first, *others = (stream for _, stream in lanes)
        begin, end = map(self._module.kernel, ("begin_frame", "end_frame"))
        for stream in others:
            stream.follow(first)
        for slot in range(slots):
            lane, stream = lanes[slot % len(lanes)]
            flag = self.mapped_flags(bank) + 4 * slot if flagged else 0
            for hop in range(self.shape.depth):
                frame = self._frame(lane, bank, slot, hop, flag)
                stream.launch(begin, self._blocks, _THREADS, frame)
                lane.enqueue(stream)
                stream.launch(end, self._blocks, _THREADS, frame)
        for stream in others:
            first.follow(stream)

    def _frame(self, lane: Lane, bank: int, slot: int, hop: int, flag: int) -> bytes:
        host, row = self.host_bank(bank), slot * self.shape.depth + hop
        return declarations.pack(
            SOURCE,
            "Frame",
            job=host.jobs + slot * JOB.itemsize,
            input=host.input + row * 4 * self.hop,
            output=host.output + row * 4 * self.hop,
            report=host.reports + row * REPORT.itemsize,
            flag=flag,
            **{name: at + slot * self._slot_bytes[name] for name, at in self._arrays.items()},
            noisy=lane.frame_in,
            clean=lane.frame_out,
            states_in=lane.states_in,
            states_out=lane.states_out,
            **self._of_model,
            hop=hop,
        )
