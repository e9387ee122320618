"""Each DSP kernel against the reference: upload, launch, download. Also on the CPU, emulated."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from anr.backends.reference import channel
from anr.backends.slots import JOB, REPORT
from anr.gpu import compiler
from anr.gpu.arena import Arena
from anr.gpu.declarations import layout
from anr.gpu.device import open_device
from anr.gpu.dsp import SOURCE, Bank, Dsp
from anr.model.constants import BANDS, BINS, FILTER_BINS, HOP
from tests.gpu import host_cuda
from tests.support import hard_audio
from tests.support.signals import snr, speech_like

NETWORK_OUTPUTS = {"mask": (BANDS, 1), "coefs": (FILTER_BINS, 10), "lsnr_unit": (1, 1)}


@pytest.fixture(params=["emulated", pytest.param("gpu", marks=pytest.mark.gpu)])
def arena(request, monkeypatch):
    if request.param == "emulated":
        monkeypatch.setattr(compiler, "cubin", host_cuda.library)
        yield host_cuda.HostArena()
    else:
        with open_device(0).current(), Arena(open_device(0)) as made:
            yield made


@pytest.fixture
def reference(monkeypatch):
    """Gives the stages of each hop of a stream whose network returns random values."""
    rng = np.random.default_rng(0)

    def network(*_):
        return {name: rng.uniform(0, 1, shape) for name, shape in NETWORK_OUTPUTS.items()}

    def stages(audio, lookahead, **options):
        plan = SimpleNamespace(lookahead=lookahead, states={}, dispatches=())
        stream = channel.Channel(plan)
        return [stream.step(plan, hop, **options) for hop in audio.reshape(-1, HOP)]

    monkeypatch.setattr(channel, "run_network", network)
    return stages


class Rig:
    """Drives slot 1 of two. Slot 0 is never launched, so a wrong offset shows."""

    def __init__(self, arena, depth, lookahead):
        self.depth, self.stream = depth, arena.stream()
        self.dsp = Dsp(arena, 2, depth, lookahead)
        self.bank = Bank.allocate(arena, 2, depth).from_slot(1, depth)

    def analyse(self, audio, fresh=False, dry=0, post_filter=0, safeguards=False):
        self.stream.write(self.bank.input, np.resize(audio, max(len(audio), 1)))
        job = (len(audio) // HOP, fresh, safeguards, dry, post_filter)
        self.stream.write(self.bank.jobs, np.array(job, JOB))
        self.dsp.analyse(self.stream, self.bank, range(1, 2))

    def read(self, array, *shape, dtype=np.float32):
        return self.stream.read(self.dsp.address(array, 1), shape, dtype)

    def synthesise(self, stages):
        for name in NETWORK_OUTPUTS:
            if rows := [hop[name] for hop in stages if name in hop]:
                self.stream.write(self.dsp.address(name, 1), np.array(rows, np.float32))
        self.stream.write(self.bank.output, np.full(self.depth * HOP, np.nan, np.float32))
        self.dsp.synthesise(self.stream, self.bank, range(1, 2))
        output = self.stream.read(self.bank.output, max(len(stages), 1) * HOP)
        return output, self.stream.read(self.bank.reports, max(len(stages), 1), REPORT)


def jobs_of(depth):
    """Ranges of hops that cross the look-ahead, the end of the ring and the runs of blocks."""
    edges = range(8) if depth == 1 else [0, 1, 4, 4 + depth, 6 + depth]
    return [slice(*pair) for pair in pairwise(edges)]


def noisy(hops, seed=0):
    return speech_like(hops / 100, seed=seed)


def samples(audio, job):
    return audio[job.start * HOP : job.stop * HOP]


@pytest.mark.parametrize("depth", [1, 3])
def test_the_transform_is_the_windowed_fft(arena, reference, depth):
    audio = np.random.default_rng(1).uniform(-1, 1, depth * HOP).astype(np.float32)
    rig = Rig(arena, depth, 0)
    rig.analyse(audio, fresh=True)
    spectra = rig.read("spectra", depth, BINS, dtype=np.complex64)
    assert snr(np.array([hop["spec"] for hop in reference(audio, 0)]), spectra) > 125


@pytest.mark.parametrize(("depth", "lookahead"), [(1, 2), (1, 0), (18, 2)])
def test_features_follow_the_reference_from_job_to_job(arena, reference, depth, lookahead):
    jobs = jobs_of(depth)
    audio = noisy(jobs[-1].stop)
    stages = reference(audio, lookahead)
    rig = Rig(arena, depth, lookahead)
    rig.analyse(noisy(1, seed=9), fresh=True)  # To be forgotten.
    for job in jobs:
        rig.analyse(samples(audio, job), fresh=job.start == 0)
        for name in ("feat_erb", "feat_spec"):
            if rows := [hop[name] for hop in stages[job] if "mask" in hop]:
                assert snr(np.array(rows), rig.read(name, *np.shape(rows))) > 105, (name, job)


@pytest.mark.parametrize(
    ("depth", "lookahead", "options"),
    [(1, 2, {}), (1, 0, {"dry": 0.25}), (10, 2, {"post_filter": 0.02}), (10, 0, {})],
)
def test_synthesis_follows_the_reference(arena, reference, depth, lookahead, options):
    jobs = jobs_of(depth)
    audio = noisy(jobs[-1].stop)
    stages = reference(audio, lookahead, **options)
    rig = Rig(arena, depth, lookahead)
    rig.analyse(noisy(depth, seed=9), fresh=True)  # To be forgotten.
    rig.synthesise(stages[:depth])
    outputs = []
    for job in jobs:
        rig.analyse(samples(audio, job), fresh=job.start == 0, **options)
        output, report = rig.synthesise(stages[job])
        outputs.append(output)
        assert report["lsnr"] == pytest.approx([float(h["lsnr"]) for h in stages[job]], abs=1e-4)
    assert snr(np.concatenate([hop["output"] for hop in stages]), np.concatenate(outputs)) > 115


@pytest.mark.parametrize(("depth", "lookahead"), [(1, 2), (20, 0)])
@pytest.mark.parametrize("make", hard_audio.AT_ONCE)
def test_the_safeguards_follow_the_reference(arena, reference, make, depth, lookahead):
    audio = make(12 if depth == 1 else 120)
    options = {"safeguards": True, "dry": 0.1, "post_filter": 0.02}
    stages, unguarded = reference(audio, lookahead, **options), reference(audio, lookahead)
    assert snr(*(np.array([hop["feat_erb"] for hop in run]) for run in (stages, unguarded))) < 30
    rig = Rig(arena, depth, lookahead)
    rig.analyse(hard_audio.everything(depth), fresh=True, **options)  # To be forgotten.
    for job in (slice(first, first + depth) for first in range(0, len(stages), depth)):
        rig.analyse(samples(audio, job), fresh=job.start == 0, **options)
        for name in ("feat_erb", "feat_spec"):
            if rows := [hop[name] for hop in stages[job] if "mask" in hop]:
                np.testing.assert_allclose(rig.read(name, *np.shape(rows)), rows, 1e-3, 1e-3)
        wanted = np.concatenate([hop["output"] for hop in stages[job]])
        output, _ = rig.synthesise(stages[job])
        np.testing.assert_allclose(output, wanted, atol=1e-5 * np.abs(audio).max())


def test_a_long_pause_sets_the_retentions_of_the_reference(arena, reference):
    audio = hard_audio.pause(900)
    wanted = [hop["retention"] for hop in reference(audio, 2, safeguards=True)[2:]]
    assert min(wanted) < 1
    rig = Rig(arena, 900, 2)
    rig.analyse(audio, fresh=True, safeguards=True)
    np.testing.assert_array_equal(rig.read("retentions", 898), wanted)


@pytest.mark.parametrize("bad", [None, np.nan, -np.inf, 2e6])
def test_an_idle_or_invalid_hop_gives_zeros_and_keeps_the_state(arena, reference, bad):
    audio = noisy(3)
    stages = reference(audio, 0)
    rig = Rig(arena, 1, 0)
    for index, hop in enumerate(audio.reshape(-1, HOP)):
        rig.analyse(hop, fresh=index == 0)
        output, report = rig.synthesise([stages[index]])
        assert snr(stages[index]["output"], output) > 110
        assert not report["invalid"][0]
        rig.analyse(hop[:0] if bad is None else np.append(hop[1:], np.float32(bad)), fresh=True)
        output, report = rig.synthesise([])
        assert not output.any()
        assert report["invalid"][0] == (bad is not None)


def test_silence_keeps_the_features_finite_once_the_mean_has_decayed(arena):
    rig = Rig(arena, 1, 0)
    rig.analyse(np.zeros(HOP, np.float32), fresh=True)
    rig.stream.write(rig.dsp.address("channels", 1), np.zeros((), layout(SOURCE, "Channel")))
    rig.analyse(np.zeros(HOP, np.float32))
    assert not rig.read("feat_spec", FILTER_BINS, 2).any()
