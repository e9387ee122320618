"""Opens the GPU, puts a model on it, and chooses the shape of slots for clips."""

from anr.backends.base import ASSURED_LANES, Backend, BackendOptions
from anr.backends.cuda.network import Network
from anr.backends.cuda.slots import batch_bytes, open_slots
from anr.backends.slots import Slots, SlotShape
from anr.gpu.arena import Arena
from anr.gpu.device import open_device
from anr.gpu.dsp import require_kernels
from anr.model.load import Model

_MOST_CLIPS = 512
_DEPTHS = (16, 1024)
"""The least and the most."""
_ROWS_PER_MULTIPROCESSOR = 128
"""Hops in a bank that keep the card busy. Small cards have little memory as well."""


class CudaBackend(Backend):
    name = "cuda"

    def __init__(self, model: Model, options: BackendOptions) -> None:
        super().__init__(model.plan.delay)
        self.gpu = open_device(options.gpu)
        require_kernels(self.gpu)
        arena = Arena(self.gpu)
        self._cleanup.callback(arena.close)
        try:
            with self.gpu.current():
                self.network = Network(arena, model.plan, options.precision)
            self._free_at_start = self.gpu.free_memory()
        except BaseException:
            self.close()
            raise

    @property
    def device(self) -> str:
        return self.gpu.name

    def open_slots(self, shape: SlotShape) -> Slots:
        with self._in_use():
            return open_slots(self, shape)

    def clip_shape(self, lanes: int) -> SlotShape:
        # Few shapes, so that the slots of one call often fit the next.
        capacity = min(1 << (lanes - 1).bit_length(), _MOST_CLIPS)
        rows = _ROWS_PER_MULTIPROCESSOR * self.gpu.multiprocessors
        while True:
            depth = min(max(rows // capacity // 8 * 8, _DEPTHS[0]), _DEPTHS[1])
            shape = SlotShape(capacity, depth, banks=3)
            if batch_bytes(self.network, shape) <= self._free_at_start // 2:
                return shape
            if depth == _DEPTHS[0]:
                return SlotShape(min(capacity, ASSURED_LANES), depth, banks=3)
            rows //= 2
