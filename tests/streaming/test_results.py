"""Streaming ONNX denoisers on the CPU give what their authors' framing defines, in every mode."""

import shutil
import sys
import time
import types
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anr
from anr.bench import latency, streams
from anr.model import registry
from tests.live.by_hand import ByHand
from tests.support import data, dpdfnet, modes, streaming
from tests.support.signals import snr, speech_like, through_stream

MODES = [
    *(modes.stream, modes.batch, modes.pool, modes.chain_stream, modes.chain_clip),
    *(modes.file, modes.folder, modes.server),
]


@pytest.fixture(scope="module")
def gtcrn():
    with anr.Denoiser(streaming.published("gtcrn"), "cpu") as denoiser:
        yield denoiser


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    return dpdfnet.stand_in(tmp_path_factory.mktemp("dpdfnet"))


@pytest.mark.parametrize("name", streaming.PUBLISHED)
def test_a_registered_model_equals_a_plain_loop(name, tmp_path, monkeypatch):
    monkeypatch.setenv("ANR_CACHE_DIR", str(tmp_path))
    (tmp_path / "models").mkdir()
    shutil.copy(streaming.published(name), registry.entries()[name].path)
    noisy = data.shared_audio("models", "streaming", "gtcrn.noisy.flac")[:32000]
    expected = streaming.plain_loop(streaming.published(name), noisy, streaming.PUBLISHED[name][1])
    with anr.Denoiser(name.upper(), "cpu") as denoiser:
        assert denoiser.model == name
        assert denoiser.stream(16000, block_size=256).latency == 256
        assert snr(expected, denoiser.denoise(noisy, 16000)) > 90


def test_gtcrn_gives_its_authors_result(gtcrn):
    noisy, theirs = (
        data.shared_audio("models", "streaming", f"gtcrn.{kind}.flac")
        for kind in ("noisy", "enhanced")
    )
    assert snr(theirs, gtcrn.denoise(noisy, 16000)[: len(theirs)]) > 45


def test_dpdfnet_is_framed_and_started_as_by_its_authors_package(stand_in, monkeypatch):
    # Their streaming code does not call librosa at the model's own rate.
    monkeypatch.setitem(sys.modules, "librosa", types.ModuleType("librosa"))
    monkeypatch.syspath_prepend(data.dpdfnet_wheel())
    from dpdfnet.stream import StreamEnhancer

    noisy = speech_like(0.3)
    # They wait for a whole window, where anr starts from a hop of silence.
    enhancer = StreamEnhancer("dpdfnet2_48khz_hr", onnx_path=stand_in)
    theirs = enhancer.process(np.pad(noisy, (480, 0)))
    with anr.Denoiser(stand_in, "cpu") as denoiser, denoiser.stream(block_size=480) as stream:
        assert snr(theirs, stream.process(noisy)) > 90
        assert stream.latency == 5 * 480
        aligned = denoiser.denoise(noisy, 48000)
    lag = np.correlate(aligned, noisy[3000:-3000]).argmax() - 3000
    assert lag == 0


@pytest.mark.parametrize("mode", MODES, ids=lambda mode: mode.__name__)
def test_every_mode_gives_the_same_result_and_keeps_the_limit(gtcrn, mode):
    noisy = np.stack([speech_like(0.25, 16000, seed) for seed in (1, 2)], axis=1)
    wet = np.stack([streaming.plain_loop(gtcrn.model, c, "hann_sqrt") for c in noisy.T], axis=1)
    assert snr(0.9 * wet + 0.1 * noisy, mode(gtcrn, noisy, 16000, {"atten_limit_db": 20})) > 90


def test_live_audio_runs_it_on_the_worker(gtcrn):
    noisy = speech_like(0.32, 16000)
    expected = gtcrn.stream(16000, block_size=256).process(noisy)
    for pause in (0.02, 0.05, 0.2, 0.5):  # A busy machine can keep the worker waiting.
        with ByHand(gtcrn, 16000, 256) as live:
            output, stats = live.run(noisy, partial(time.sleep, pause)), live.stats
            waited = live.callbacks.latency - 256
        if not stats.late_hops:
            break
    assert stats.worker
    np.testing.assert_array_equal(output[waited:], expected[:-waited])


@pytest.mark.parametrize("mode", [*MODES, modes.live], ids=lambda mode: mode.__name__)
def test_every_mode_refuses_the_post_filter(gtcrn, mode):
    with pytest.raises(anr.Error, match="post_filter is part of DeepFilterNet3"):
        mode(gtcrn, np.zeros((999, 1), np.float32), 16000, {"post_filter": True})


def test_a_refused_change_leaves_a_stream_as_it_was(gtcrn):
    with anr.Chain(["denoise"], gtcrn.model, "cpu") as chain:
        for stream in (gtcrn.stream(), chain.stream()):
            with pytest.raises(anr.UsageError, match="post_filter"):
                stream.post_filter = True
            stream.atten_limit_db = 6
            assert not stream.post_filter


@given(st.data())
def test_any_hop_up_to_the_window_gives_the_audio_back(tmp_path_factory, drawn):
    n_fft = drawn.draw(st.integers(8, 300))
    window = drawn.draw(st.sampled_from(["hann", "hann_sqrt", "vorbis", "hamming", "rectangular"]))
    # The others begin with a zero, or nearly, so their frames must overlap to lose nothing.
    longest = n_fft if window in ("hamming", "rectangular") else n_fft * 3 // 4
    hop = drawn.draw(st.one_of(st.just(longest), st.integers(1, longest)))
    path = streaming.delaying(tmp_path_factory.mktemp("model"), n_fft, sample_rate=8000)
    audio = np.random.default_rng(hop).uniform(-1, 1, 700).astype(np.float32)
    name = f"{path}:n_fft={n_fft},hop_length={hop},window_type={window},delay_hops=1"
    with anr.Denoiser(name, "cpu") as denoiser:
        assert denoiser.stream(8000, block_size=hop).latency == n_fft
        assert snr(audio / 2, denoiser.denoise(audio, 8000)) > 100
        stream = denoiser.stream(8000)
        assert np.array_equal(*(through_stream(stream, audio, cuts) for cuts in ([1, 333], [99])))


def test_a_pool_leaves_idle_slots_and_bad_hops_out(gtcrn):
    hops = speech_like(0.16, 16000).reshape(-1, 256)
    expected = gtcrn.stream(16000, block_size=256).process(hops.ravel())
    with gtcrn.pool(3) as pool:
        pool.active[:] = True
        slot, output = [pool.open() for _ in range(3)][1], []
        for hop in hops:
            for active, samples in ((False, hop), (True, hop * np.nan), (True, hop)):
                assert not pool.output[slot].any() or not active
                pool.active[slot], pool.input[:] = active, samples
                pool.step()
                assert pool.invalid[slot] == np.isnan(samples).any()
            output.append(pool.output[slot].copy())
    np.testing.assert_array_equal(np.concatenate(output), expected)


def test_the_local_snr_is_what_was_kept_over_what_was_removed(gtcrn):
    noisy = speech_like(1, 16000)[: 62 * 256]
    with gtcrn.stream(16000, block_size=256) as stream:
        kept = stream.process(noisy)[256:].reshape(-1, 256)
        ratios = (kept**2).sum(1) / ((noisy[:-256].reshape(-1, 256) - kept) ** 2).sum(1)
        expected = np.clip(10 * np.log10(ratios), -15, 35)
        np.testing.assert_allclose(stream.local_snr_db[1:, 0], expected, atol=0.01)


def test_a_model_that_gives_nans_starts_again(tmp_path):
    audio = speech_like(0.2, 8000)
    audio[400] = 1e5
    cleaned = anr.denoise(audio, 8000, streaming.fragile(tmp_path), "cpu")
    assert np.isfinite(cleaned).all()
    assert snr(audio[800:], cleaned[800:]) > 100


def test_the_benchmarks_run_at_the_models_rate_and_hop(gtcrn):
    assert streams.measure_pool(gtcrn, 1).hop_ms == 16
    assert [result.hops for result in latency.measure_denoiser(gtcrn, 3, 0)] == [3, 3]
