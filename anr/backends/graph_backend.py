"""What the GPU back ends do alike: open the card, load a model onto it, and offer slots."""

from abc import abstractmethod
from typing import Any

from anr.backends.base import Backend, BackendOptions
from anr.backends.slots import Slots, SlotShape
from anr.gpu.device import open_device
from anr.gpu.dsp import require_kernels
from anr.model.load import AnyModel, Model


class GraphBackend(Backend):
    def __init__(self, model: AnyModel, options: BackendOptions) -> None:
        if isinstance(model, Model):
            super().__init__(model.plan.delay)
        else:
            super().__init__(model.framing.delay, model.framing.sample_rate, model.framing.hop)
        self.gpu = open_device(options.gpu)
        require_kernels(self.gpu)
        try:
            self.network = self._load(model, options.precision)
            self._bytes_for_clips = self.gpu.free_memory() // 2
        except BaseException:
            self.close()
            raise

    @property
    def device(self) -> str:
        return self.gpu.name

    def open_slots(self, shape: SlotShape) -> Slots:
        with self._in_use():
            return self._open_slots(shape)

    @abstractmethod
    def _load(self, model: Any, precision: str) -> Any:
        """The model in the form that the slots' graphs run. `self._cleanup` frees it."""

    @abstractmethod
    def _open_slots(self, shape: SlotShape) -> Slots: ...
