"""Keeps a denoiser on time, and moves it to the CPU when its GPU fails."""

import logging
from collections.abc import Callable
from contextlib import ExitStack

from anr import native
from anr.backends import select
from anr.backends.base import Backend
from anr.backends.slots import Slots, SlotShape
from anr.errors import BackendError
from anr.host.denoiser import Denoiser
from anr.host.runner import Runner
from anr.model.load import AnyModel
from anr.model.streaming import StreamingModel
from anr.native import ffi, lib

log = logging.getLogger(__name__)


class GuardedSlots(Slots):
    """A denoiser's slots, behind native/live/guarded_slots.hpp."""

    def __init__(self, denoiser: Denoiser, channels: int, silence: bool) -> None:
        self.runner = Runner(denoiser)
        inner = self._inner = self.runner.open_slots(SlotShape(channels))
        super().__init__(inner.shape, inner.delay, inner.sample_rate, inner.hop)
        self.denoiser = denoiser
        self.backend = denoiser.backend
        self.realtime_safe = self._inner.realtime_safe
        self.has_post_filter = inner.has_post_filter
        self.on_worker = False
        self.needs_worker = False
        """Its move to the CPU waits for a worker, as onnxruntime cannot run in the callback."""
        self._cleanup.enter_context(self._inner)
        self._cpu_backend = self._cleanup.enter_context(ExitStack())
        self._cpu_model: AnyModel | None = None  # What runs after a move to the CPU.
        self._attach(lib.shim_guard_create(self.buffers.view, self._inner.handle, silence))

    def prepare_swap(self, backend: Backend) -> Callable[[], None]:
        return self._inner.prepare_swap(backend)

    def set_budget(self, seconds: float) -> None:
        """How long a hop is waited for."""
        with self._in_use():
            lib.shim_guard_set_budget(self.handle, round(seconds * 1e9))

    def state(self) -> native.Pointer:
        state = ffi.new("shim_guard_state *")
        with self._in_use():
            lib.shim_guard_read(self.handle, state)
        return state

    def tend(self) -> None:
        """Move to the CPU if the back end has been given up, and there follow swaps of weights.

        It does not take the denoiser's lock, which a swap on a hung GPU may hold for good.
        """
        with self._in_use():
            fault, model = self.state().fault, self.runner.model
            if fault != lib.SHIM_GUARD_HEALTHY:
                self.needs_worker = isinstance(model, StreamingModel) and not self.on_worker
                if not self.needs_worker:
                    self._move_to_cpu(model, failed=fault == lib.SHIM_GUARD_FAILED)
            elif model and self._cpu_model and model is not self._cpu_model:
                with self._cpu_backend.pop_all():
                    self.prepare_swap(self._open_cpu(model))()

    def _move_to_cpu(self, model: AnyModel | None, failed: bool) -> None:
        reason = str(self._inner.failure()).partition(";")[0] if failed else "it is often late"
        if self.backend == "cpu" or model is None:
            raise BackendError(f"the cpu back end failed: {reason}")
        self._inner = self._cleanup.enter_context(self._open_cpu(model).open_slots(self.shape))
        lib.shim_guard_replace(self.handle, self._inner.handle)
        log.warning("moved from %s to the cpu back end, as %s", self.backend, reason)
        self.backend = "cpu"

    def _open_cpu(self, model: AnyModel) -> Backend:
        cpu = select.open_named("cpu", model, self.runner.settings.options)
        self._cpu_model = model
        return self._cpu_backend.enter_context(cpu)
