"""What the two kinds of slots share: their memory, and contexts for their engines."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from anr.backends.graph_slots import GraphSlots
from anr.backends.slots import SlotShape
from anr.backends.tensorrt.engine import Engine, Enqueue, Rehearsal
from anr.backends.tensorrt.sections import Batch
from anr.backends.tensorrt.tensors import SOURCE, Tensors
from anr.gpu import compiler
from anr.gpu.arena import Arena
from anr.gpu.dsp import Bank
from anr.gpu.stream import Stream

if TYPE_CHECKING:
    from anr.backends.tensorrt.backend import TensorRTBackend

PARITIES = (0, 1)


class EngineSlots(GraphSlots):
    def __init__(
        self, backend: "TensorRTBackend", shape: SlotShape, batch: Batch, stages: int = 1
    ) -> None:
        self.batch = batch
        super().__init__(backend, backend.gpu, shape, backend.plan.delay, stages)

    def _allocate(self, backend: "TensorRTBackend", arena: Arena) -> None:
        capacity = self.shape.capacity
        self._tensors = Tensors(arena, backend.plan, self.batch, capacity)
        self._module = arena.load(compiler.cubin(SOURCE, self.device.capability))
        self._device_banks = [
            Bank.allocate(arena, capacity, self.shape.depth) for _ in range(self.shape.banks)
        ]

    def _bind(
        self, arena: Arena, engines: Sequence[Engine], firsts: Sequence[int]
    ) -> dict[tuple[int, int], list[Enqueue]]:
        """The engines' runs by parity and by a chunk's first slot.

        A graph records its context's addresses, so each run has a context of its own. The runs of
        one parity never overlap, and share a workspace.
        """
        runs = {}
        with Arena(self.device) as passing:
            rehearsal = Rehearsal(passing)
            for parity in PARITIES:
                workspace = arena.allocate(max(engine.workspace_bytes for engine in engines))
                for first in firsts:
                    addresses = self._tensors.addresses(parity, first)
                    runs[parity, first] = [
                        engine.bind(arena, workspace, addresses, rehearsal) for engine in engines
                    ]
        for engine in engines:
            engine.keep_kernels()
        return runs

    def _upload(self, stream: Stream, bank: int, slots: range, *arrays: str) -> None:
        self.copy_bank(stream, self._device_banks[bank], self.host_bank(bank), slots, *arrays)

    def _download(self, stream: Stream, bank: int, slots: range, *arrays: str) -> None:
        self.copy_bank(stream, self.host_bank(bank), self._device_banks[bank], slots, *arrays)
