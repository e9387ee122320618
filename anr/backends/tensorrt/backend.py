"""Holds a model's engines on one GPU, and opens slots on them."""

import logging
from contextlib import ExitStack

from anr.backends.base import Backend, BackendOptions
from anr.backends.slots import Slots, SlotShape
from anr.backends.tensorrt import batches, package, store, workshop
from anr.backends.tensorrt.child import Order
from anr.backends.tensorrt.clip_slots import ClipSlots
from anr.backends.tensorrt.engine import Engine
from anr.backends.tensorrt.hop_slots import HopSlots
from anr.backends.tensorrt.recipe import Recipe, describe_machine
from anr.backends.tensorrt.sections import Batch
from anr.backends.tensorrt.tensors import Tensors
from anr.errors import OutOfMemoryError
from anr.gpu.arena import Arena
from anr.gpu.device import open_device
from anr.gpu.dsp import Bank, require_kernels
from anr.model.load import Model

log = logging.getLogger(__name__)

_CLIP_BANKS = 2
_WORKING_BYTES_A_HOP = 256 << 10
"""Allowed for TensorRT's workspaces and a first run's tensors, for each hop of a batch."""


class TensorRTBackend(Backend):
    name = "tensorrt"

    def __init__(self, model: Model, options: BackendOptions) -> None:
        super().__init__(model.plan.delay)
        self.gpu = open_device(options.gpu)
        self.plan = model.plan
        self._model = model
        self._precision = options.precision
        self._package = package.find()
        require_kernels(self.gpu)
        self._machine = describe_machine(self._package, self.gpu)
        self._engines: dict[Batch, list[Engine]] = {}
        self._free_at_start = self.gpu.free_memory()

    @property
    def device(self) -> str:
        return f"{self.gpu.name} ({self._package})"

    def open_slots(self, shape: SlotShape) -> Slots:
        *larger, smallest = batches.for_slots(shape.capacity, shape.depth)
        for batch in larger:
            try:
                if self._memory_for(shape, batch) <= self.gpu.free_memory():
                    return self._open_slots(shape, batch)
            except OutOfMemoryError as error:
                log.info("trying a smaller batch than %s: %s", batch, error)
        self.gpu.require_memory(self._memory_for(shape, smallest), f"{shape.capacity:,} streams")
        return self._open_slots(shape, smallest)

    def clip_shape(self, lanes: int) -> SlotShape:
        batch = batches.for_clips(lanes)
        while True:
            shape = SlotShape(batch.lanes, batch.depth, _CLIP_BANKS)
            if batch.depth <= 2 or self._memory_for(shape, batch) <= self._free_at_start // 2:
                return shape
            batch = Batch(batch.lanes, batch.depth // 2)

    def engines(self, batch: Batch) -> list[Engine]:
        """The engine of each section, which is loaded or built when it is first asked for."""
        with self._in_use():
            if batch not in self._engines:
                recipe = Recipe(self._model, batch, self._precision, self._machine)
                self._engines[batch] = store.obtain(recipe, self._build, self._load)
            return self._engines[batch]

    def _open_slots(self, shape: SlotShape, batch: Batch) -> Slots:
        with self._in_use():  # Contexts of one engine share its run-time cache.
            return (ClipSlots if batch.deep else HopSlots)(self, shape, batch)

    def _memory_for(self, shape: SlotShape, batch: Batch) -> int:
        banks = shape.banks * shape.capacity * sum(Bank.slot_bytes(shape.depth))
        working = batch.lanes * batch.depth * _WORKING_BYTES_A_HOP
        return Tensors.size(self.plan, batch, shape.capacity) + banks + working

    def _build(self, recipe: Recipe) -> list[bytes]:
        return workshop.build(Order(recipe, self._package.name, self.gpu.index))

    def _load(self, recipe: Recipe, serialised: list[bytes]) -> list[Engine]:
        with self.gpu.current(), ExitStack() as undo:
            arena = undo.enter_context(Arena(self.gpu))
            engines = [
                Engine(arena, self._package, recipe, section, data)
                for section, data in zip(recipe.sections, serialised, strict=True)
            ]
            self._cleanup.enter_context(undo.pop_all())
        return engines
