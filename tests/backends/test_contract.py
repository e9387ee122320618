"""What native/core/slots.hpp promises of every back end."""

import numpy as np
import pytest

import anr
from anr import native
from anr.backends import select
from anr.backends.base import BackendOptions
from anr.backends.cpu import CpuBackend
from anr.backends.slots import SlotBuffers, SlotShape
from anr.backends.spectral import SpectralBackend
from anr.model.load import load
from anr.native import ffi, lib
from tests.support import backends
from tests.support.signals import speech_like


@pytest.fixture(params=["spectral", *backends.ALL])
def backend(request):
    options = BackendOptions()
    if request.param == "spectral":
        opened = SpectralBackend(options)
    else:
        opened = select.open_named(request.param, load(), options)
    with opened:
        yield opened


def local_snr(backend, depth, clips):
    """The report of each hop of each clip, from jobs of `depth` hops in the second bank."""
    readings = []
    with backend.open_slots(SlotShape(len(clips), depth, banks=2)) as slots:
        buffers = slots.buffers
        for piece in np.split(clips, clips.shape[1] // (depth * slots.hop), axis=1):
            buffers.input[1] = piece
            buffers.jobs["hops"][1], buffers.jobs["fresh"][1] = depth, not readings
            slots.run(1)
            assert not buffers.reports["invalid"].any()
            readings.append(buffers.reports["lsnr"][1].copy())
    return np.hstack(readings)


def test_a_deep_job_reports_each_hop_as_single_hops_do(backend):
    clips = np.stack([speech_like(0.4, seed=seed) for seed in range(2)])
    single = local_snr(backend, 1, clips)
    assert np.ptp(single) > 3
    tolerance = 0.2 if backend.name == "tensorrt" else 0.01
    np.testing.assert_allclose(local_snr(backend, 20, clips), single, atol=tolerance)


def test_slots_state_the_rate_hop_and_delay_of_their_back_end(backend):
    delay = 480 if isinstance(backend, SpectralBackend) else 1440
    with backend.open_slots(SlotShape(1)) as slots:
        for stating in (backend, slots, slots.buffers.view):
            assert (stating.sample_rate, stating.hop, stating.delay) == (48000, 480, delay)


def test_buffers_of_another_hop_are_refused_by_the_native_denoisers():
    view = SlotBuffers(SlotShape(1), 480, 16000, 160).view
    with pytest.raises(anr.Error, match="rate, hop or delay"):
        native.created(lib.shim_spectral_slots_create(view, 1))
    view.delay = 1440
    with (
        CpuBackend(load(), BackendOptions()) as cpu,
        pytest.raises(anr.Error, match="rate, hop or delay"),
    ):
        native.created(lib.shim_cpu_slots_create(view, cpu.handle, 1, ffi.NULL))
