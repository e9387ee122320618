"""What the two kinds of slots share: their memory, and contexts for their engines."""

from collections.abc import Sequence

from anr.backends.copying_slots import CopyingSlots
from anr.backends.graph_backend import GraphBackend
from anr.backends.slots import SlotShape
from anr.backends.tensorrt.engine import Engine, Enqueue, WarmUp
from anr.backends.tensorrt.engines import Engines
from anr.backends.tensorrt.sections import BatchShape
from anr.backends.tensorrt.tensors import SOURCE, Tensors
from anr.gpu import compiler
from anr.gpu.arena import Arena

PARITIES = (0, 1)


class EngineSlots(CopyingSlots):
    def __init__(self, backend: GraphBackend, shape: SlotShape, batch: BatchShape) -> None:
        self.batch = batch
        super().__init__(backend, shape)

    def _allocate(self, network: Engines, arena: Arena) -> None:
        super()._allocate(network, arena)
        self._tensors = Tensors(arena, network.plan, self.batch, self.shape.capacity)
        self._module = arena.load(compiler.cubin(SOURCE, self.device.capability))

    def _bind(
        self, arena: Arena, engines: Sequence[Engine], firsts: Sequence[int]
    ) -> dict[tuple[int, int], list[Enqueue]]:
        """The engines' runs by parity and by a chunk's first slot.

        A graph records its context's addresses, so each run has a context of its own. The runs of
        one parity never overlap, and share a workspace.
        """
        runs = {}
        with Arena(self.device) as temporary:
            warm_up = WarmUp(temporary)
            for parity in PARITIES:
                workspace = arena.allocate(max(engine.workspace_bytes for engine in engines))
                for first in firsts:
                    addresses = self._tensors.addresses(parity, first)
                    runs[parity, first] = [
                        engine.bind(arena, workspace, addresses, warm_up) for engine in engines
                    ]
        for engine in engines:
            engine.keep_kernels()
        return runs
