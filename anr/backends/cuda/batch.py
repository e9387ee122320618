"""Runs many hops at once, of many slots or of a few deep ones."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from anr.backends.cuda.batch_program import Array, Fused, Grus
from anr.backends.cuda.flow import Flow, outputs_of
from anr.backends.cuda.network import GATES_SOURCE, BatchKernels, Network
from anr.gpu import declarations, recurrence
from anr.gpu.arena import Arena
from anr.gpu.dsp import Bank, Dsp
from anr.gpu.recurrence import Recurrences
from anr.gpu.stream import Stream
from anr.model.constants import FILTER_TAPS
from anr.model.plan import INPUTS, OUTPUTS, Dispatch

EnqueueSlots = Callable[[Stream, Bank, range], None]
"""Enqueues all the work of some slots of a bank. At a depth above 1 they must start at slot 0."""

_GATE_THREADS = declarations.constant(GATES_SOURCE, "kThreads")
_GATE_ROWS = declarations.constant(GATES_SOURCE, "kItems")
_GATE_UNITS = declarations.constant(GATES_SOURCE, "kUnits") * _GATE_THREADS // 32
"""One block of the GRUs' products computes _GATE_ROWS rows of this many units."""


def ring_bytes(flow: Flow, name: str, slots: int, depth: int) -> int:
    return 4 * flow.size(name) * (1 + slots * (depth + FILTER_TAPS - 1))


class BatchMemory:
    """The slots' state and scratch memory, which suit any network of the same structure."""

    def __init__(self, arena: Arena, network: Network, slots: int, depth: int) -> None:
        self._depth = depth
        self._dsp = Dsp(arena, slots, depth, network.flow.plan.lookahead)
        sizes = _sizes(network, slots, depth)
        self._at = {key: arena.allocate(size) for key, size in sizes.items()}
        self._at |= {Array(name): self._dsp.address(name) for name in (*INPUTS, *OUTPUTS)}

    @staticmethod
    def bytes_needed(network: Network, slots: int, depth: int) -> int:
        dsp = slots * sum(Dsp.slot_bytes(depth).values())
        return dsp + sum(_sizes(network, slots, depth).values())

    def bind(self, network: Network) -> EnqueueSlots:
        """Load the network's kernels, which cannot be done during a capture."""
        recurrences = network.recurrences if self._depth > 1 else None
        return _Launcher(network, network.batch_kernels, recurrences, self._dsp, self._at).enqueue


@dataclass(frozen=True)
class _Launcher:
    network: Network
    kernels: BatchKernels
    recurrences: Recurrences | None
    """None at depth 1, where a GRU's whole step is one kernel."""
    dsp: Dsp
    at: Mapping[object, int]

    def enqueue(self, stream: Stream, bank: Bank, slots: range) -> None:
        own_bank = bank.from_slot(slots.start, self.dsp.depth)
        self.dsp.analyse(stream, own_bank, slots)
        for step in self.network.batch_program.steps:
            if isinstance(step, Fused):
                self._layers(stream, slots, step)
            else:
                self._grus(stream, slots, step)
        self.dsp.synthesise(stream, own_bank, slots)

    def _layers(self, stream: Stream, slots: range, fused: Fused) -> None:
        grid = (self._blocks(slots, fused.geometry.items), fused.geometry.parts)
        kernel, arrays = self.kernels.by_name[fused.name], [self.at[a] for a in fused.arrays]
        served, weights = self._slot_range(slots), self.network.weights
        stream.launch(kernel, grid, fused.geometry.threads, served, weights, *arrays)

    def _grus(self, stream: Stream, slots: range, grus: Grus) -> None:
        kernel = self.kernels.by_name["project" if self.recurrences else "whole_step"]
        hidden = self.network.flow.hidden
        grid = (self._blocks(slots, _GATE_ROWS), hidden // _GATE_UNITS, len(grus))
        each = b"".join(self._packed(*gru) for gru in enumerate(grus))
        packed = declarations.pack(GATES_SOURCE, "Grus", at=each)
        stream.launch(kernel, grid, _GATE_THREADS, self._slot_range(slots), packed)
        if self.recurrences:
            arrays = [self._recurrence(*gru) for gru in enumerate(grus)]
            self.recurrences.launch(stream, self.dsp, len(slots), arrays)

    def _packed(self, index: int, gru: Dispatch) -> bytes:
        return declarations.pack(
            GATES_SOURCE,
            "Gru",
            input=self.at[Array(gru.input)],
            weights=self.network.weight(gru.weight),
            fragments=self.kernels.fragments[gru],
            states=self.at["states", gru.output],
            output=self.at[("gates", index) if self.recurrences else Array(gru.output)],
        )

    def _recurrence(self, index: int, gru: Dispatch) -> recurrence.Recurrence:
        return recurrence.Recurrence(
            gates=self.at["gates", index],
            matrix=self.network.weight(gru.recurrent),
            bias=self.network.weight(gru.bias) + 4 * 3 * self.network.flow.hidden,
            states=self.at["states", gru.output],
            output=self.at[Array(gru.output)],
        )

    def _slot_range(self, slots: range) -> bytes:
        return declarations.pack(
            GATES_SOURCE, "SlotRange", dsp=self.dsp.packed(), first=slots.start, end=slots.stop
        )

    def _blocks(self, slots: range, rows_each: int) -> int:
        return -(-len(slots) * self.dsp.depth // rows_each)


def _sizes(network: Network, slots: int, depth: int) -> dict[object, int]:
    """The bytes of each array that the signal processing does not own."""
    flow, rows = network.flow, slots * depth
    arrays = [array for kernel in network.batch_program.kernels for array in kernel.arrays]
    sizes: dict[object, int] = {}
    for array in (*arrays, *map(Array, outputs_of(flow.grus))):
        if array.ring:
            sizes[array] = ring_bytes(flow, array.name, slots, depth)
        elif array.name not in INPUTS | OUTPUTS:
            sizes[array] = 4 * flow.size(array.name) * rows
    for gru in flow.grus:
        sizes["states", gru.output] = recurrence.state_bytes(slots, flow.hidden)
    for index in range(recurrence.AT_ONCE if depth > 1 else 0):
        sizes["gates", index] = 4 * 3 * flow.hidden * rows
    return sizes
