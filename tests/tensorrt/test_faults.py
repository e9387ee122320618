"""Each driver call of the slots' life fails in turn."""

import pytest

import anr
from anr.backends.slots import SlotShape
from anr.backends.tensorrt import batches

pytest.importorskip("tensorrt_rtx", reason="pip install '.[tensorrt-rtx]'")

from tests.tensorrt.simulator import Simulator

WAYS_OF_CLEANING_UP = ("Destroy", "Free", "Unload", "Unregister", "Current", "Query")


@pytest.mark.parametrize("shape", [SlotShape(1), SlotShape(65), SlotShape(1, 2)], ids=str)
def test_a_failure_is_an_error_and_leaks_nothing(monkeypatch, shape):
    gpu = Simulator(monkeypatch, emulate=False)
    monkeypatch.setattr(batches, "LANES", (1, 64))

    def live(failing_call):
        gpu.calls, gpu.failing_call = [], failing_call
        with denoiser._open_slots(shape) as slots:
            slots.buffers.jobs["hops"] = 1
            slots.run()

    with anr.Denoiser(backend="tensorrt") as denoiser:
        live(None)  # Loads the engines, which stay.
        live(None)
        calls, held = gpu.calls, set(gpu.held)
        assert {"cuMemAlloc", "cuLaunchKernel", "cuGraphLaunch"} < set(calls)
        for index, call in enumerate(calls):
            try:
                live(index)
            except anr.Error as error:
                assert f"{call} failed" in str(error)
            else:
                assert call.endswith(WAYS_OF_CLEANING_UP)
            assert set(gpu.held) == held, call
        gpu.failing_call = None
    assert not gpu.held
