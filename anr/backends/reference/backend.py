"""Offers the NumPy channels as slots, so that they run behind the same host as every back end."""

from collections.abc import Callable
from functools import partial

from anr import native
from anr.backends.base import ASSURED_LANES, Backend, BackendOptions
from anr.backends.python_slots import PythonSlots
from anr.backends.reference.channel import Channel
from anr.backends.slots import SlotBuffers, Slots, SlotShape
from anr.errors import BackendError
from anr.model.constants import HOP
from anr.model.load import Model
from anr.model.plan import Plan
from anr.native import lib


class ReferenceBackend(Backend):
    name = "reference"

    def __init__(self, model: Model, options: BackendOptions) -> None:
        super().__init__(model.plan.delay)
        if options.precision != "fp32":
            raise BackendError("the reference back end runs only in fp32")
        self.plan = model.plan

    @property
    def device(self) -> str:
        return "CPU (NumPy)"

    def open_slots(self, shape: SlotShape) -> Slots:
        return _ReferenceSlots(self.plan, shape)

    def clip_shape(self, lanes: int) -> SlotShape:
        return SlotShape(min(lanes, ASSURED_LANES), depth=16)


class _ReferenceSlots(PythonSlots):
    def __init__(self, plan: Plan, shape: SlotShape) -> None:
        super().__init__(shape, plan.delay)
        self._runner = _Runner(plan, self.buffers)
        run = self._callback("shim_status(int32_t)", self._runner.run)
        self._attach(lib.shim_callback_slots_create(self.buffers.view, run))

    def prepare_swap(self, backend: Backend) -> Callable[[], None]:
        assert isinstance(backend, ReferenceBackend)
        return partial(setattr, self._runner, "plan", backend.plan)


class _Runner:
    def __init__(self, plan: Plan, buffers: SlotBuffers) -> None:
        self.plan = plan
        self._buffers = buffers
        self._channels: dict[int, Channel] = {}

    def run(self, bank: int) -> None:
        buffers, plan = self._buffers, self.plan
        for slot, job in enumerate(buffers.jobs[bank]):
            hops = int(job["hops"])
            options = {name: job[name].item() for name in ("dry", "post_filter", "safeguards")}
            samples = buffers.input[bank, slot, : hops * HOP]
            output = buffers.output[bank, slot].reshape(-1, HOP)
            output[:] = 0
            if lib.shim_find_bad_sample(native.floats(samples), samples.size) >= 0:
                buffers.reports[bank, slot] = (True, 0)
            elif hops:
                if job["fresh"]:
                    self._channels[slot] = Channel(plan)
                for index, hop in enumerate(samples.reshape(hops, HOP)):
                    stages = self._channels[slot].step(plan, hop, **options)
                    output[index] = stages["output"]
                    buffers.reports[bank, slot, index] = (False, stages["lsnr"])
