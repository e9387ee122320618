"""The built-in denoiser. It has no plan to lower, and is a back end only to offer slots."""

from collections.abc import Callable

from anr.backends.base import ASSURED_LANES, Backend, BackendOptions
from anr.backends.slots import Slots, SlotShape
from anr.errors import ModelError
from anr.model.constants import HOP
from anr.native import lib


class SpectralBackend(Backend):
    name = "cpu"

    def __init__(self, options: BackendOptions) -> None:
        super().__init__(delay=HOP)
        self._threads = options.threads

    @property
    def device(self) -> str:
        return "CPU"

    def open_slots(self, shape: SlotShape) -> Slots:
        return _SpectralSlots(shape)

    def clip_shape(self, lanes: int) -> SlotShape:
        return SlotShape(min(lanes, ASSURED_LANES), depth=32, threads=self._threads)


class _SpectralSlots(Slots):
    def __init__(self, shape: SlotShape) -> None:
        super().__init__(shape, HOP)
        self._attach(lib.shim_spectral_slots_create(self.buffers.view, shape.threads))

    def prepare_swap(self, backend: Backend) -> Callable[[], None]:
        raise ModelError("the spectral denoiser has no weights to swap")
