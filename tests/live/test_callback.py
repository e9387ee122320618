"""The callback, driven by hand."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anr
from anr.native import lib
from tests.live.by_hand import ByHand
from tests.support import backends
from tests.support.signals import snr, speech_like


@pytest.fixture(scope="module")
def spectral():
    with anr.Denoiser("spectral") as denoiser:
        yield denoiser


def whole_blocks(seconds, rate=48000, block=480, channels=1):
    audio = np.stack([speech_like(seconds, rate, seed) for seed in range(channels)], axis=1)
    return audio[: len(audio) // block * block]


def delayed(audio, frames):
    return np.pad(audio, ((frames, 0), (0, 0)))[: len(audio)]


@pytest.mark.parametrize("rate", [16000, 44100, 48000, 96000])
def test_any_format_gives_what_a_stream_gives_at_the_same_delay(denoisers, rate):
    for block in (32, 128, 441, 480, 1024):
        for channels in (1, 2):
            audio = whole_blocks(0.2, rate, block, channels)
            with (
                denoisers("cpu").stream(rate, channels, block) as stream,
                ByHand(denoisers("cpu"), rate, block, channels) as live,
            ):
                np.testing.assert_array_equal(live.run(audio), stream.process(audio))
                assert live.callbacks.latency == stream.latency
                assert live.stats.hops == len(audio) * 100 // rate


def test_a_chain_runs_with_its_denoiser_guarded():
    audio = whole_blocks(0.3)
    with anr.Chain(["highpass:hz=80", "denoise", "limiter"], "spectral") as chain:
        with ByHand(chain) as live:
            np.testing.assert_array_equal(
                live.run(audio), chain.stream(48000, 1, 480).process(audio)
            )
            assert (live.stats.model, live.stats.backend) == ("spectral", "cpu")
        with anr.Chain(["limiter"]) as plain, ByHand(plain) as live:
            assert (live.stats.backend, live.stats.local_snr_db) == (None, None)


@given(st.lists(st.integers(0, 29), max_size=8, unique=True))
def test_bypass_glides_between_the_result_and_the_aligned_input(spectral, toggles):
    audio = whole_blocks(0.3)
    with spectral.stream(block_size=480) as stream, ByHand(spectral) as live:
        wet, dry = stream.process(audio), delayed(audio, stream.latency)
        share = 0
        for index in range(30):
            hop, before = slice(480 * index, 480 * (index + 1)), share
            share ^= index in toggles
            lib.shim_monitor_set_bypass(live.pipeline.monitor, share)
            glide = np.linspace(before if index else share, share, 481)[1:, None]
            expected = glide * dry[hop] + (1 - glide) * wet[hop]
            np.testing.assert_allclose(live.run(audio[hop]), expected, atol=1e-6)


def test_bad_samples_from_a_device_count_as_silence(spectral):
    audio = whole_blocks(0.2)
    audio[1000:1003] = 0
    damaged = audio.copy()
    damaged[1000:1003, 0] = np.nan, np.inf, 1e30
    with ByHand(spectral) as first, ByHand(spectral) as second:
        np.testing.assert_array_equal(first.run(damaged), second.run(audio))
        assert first.stats.input_db == second.stats.input_db


def test_meters_and_the_recording_follow_the_audio(denoisers):
    noise = np.random.default_rng(0).normal(0, 0.1, (48000, 1)).astype("f4")
    with ByHand(denoisers("cpu"), keep_audio=True) as live:
        output = live.run(noise)
        np.testing.assert_array_equal(live.pipeline.take_audio(), output)
        assert live.stats.input_db == pytest.approx(-20, abs=0.5)
        assert live.stats.reduction_db > 15 and live.stats.output_db < -35
        assert live.stats.local_snr_db < 0 < live.stats.hop_ms
        assert live.stats.xruns == 0
        live.call(noise[:480], output[:480], flags=4)
        assert live.stats.xruns == 1


def test_audio_that_nobody_reads_is_counted(spectral):
    with ByHand(spectral, 8000, 8000, keep_audio=True) as live:
        live.run(np.zeros((32 * 8000, 1), "f4"))
        assert len(live.pipeline.take_audio()) == 30 * 8000
        assert live.stats.unread_frames == 2 * 8000


def test_a_backlog_is_dropped_unheard_but_a_slow_device_is_not(spectral):
    block = whole_blocks(0.01)
    with ByHand(spectral, duplex=False) as live:
        for age in [0.01, *np.arange(2, 0, -0.01)]:
            live.call(block, None, age)
        assert live.stats.dropped_ms > 1500
        assert live.stats.dropped_ms + 10 * live.stats.hops == 2010
        before = live.stats.hops
        for _ in range(30):
            time.sleep(0.01)
            live.call(block, None, 0.3)
        assert live.stats.hops - before >= 10


def test_an_output_that_stops_telling_its_delay_is_taken_to_keep_it(spectral):
    block = whole_blocks(0.01)
    with ByHand(spectral, duplex=False) as live:
        for lead in [1.0] * 60 + [0.0] * 200:
            live.call(block, None)
            live.call(None, np.empty_like(block), lead=lead)
        assert 900 < live.stats.device_latency_ms < 1200


def test_the_worker_adds_just_the_delay_that_it_reports(spectral):
    audio = whole_blocks(0.3, channels=2)
    with spectral.stream(48000, 2, 480) as stream:
        for _ in range(5):  # A busy machine can keep the worker waiting.
            with ByHand(spectral, channels=2, worker=True) as live:
                output, stats = live.run(audio, lambda: time.sleep(0.02)), live.stats
            if not stats.late_hops:
                break
        assert stats.worker
        assert stats.processing_latency_ms == stream.latency / 48 + 20
        np.testing.assert_array_equal(output, delayed(stream.process(audio), 960))


@pytest.mark.parametrize("conceal", ["input", "silence"])
def test_python_code_gets_the_worker_and_its_late_hops_are_concealed(denoisers, conceal):
    audio = whole_blocks(2)
    with ByHand(denoisers("reference"), worker=False, conceal=conceal) as live:
        output, stats = live.run(audio), live.stats  # Far faster than NumPy can follow.
        substitute = delayed(audio, live.callbacks.latency) * (conceal == "input")
    concealed = (output == substitute).reshape(-1, 480).all(axis=1)
    assert stats.worker
    assert stats.late_hops > 100
    assert concealed.sum() > 100


def test_a_processor_too_slow_for_its_blocks_gets_the_worker(denoisers, spectral):
    with ByHand(denoisers("cpu"), 192000, 16, worker=None) as live:
        assert live.stats.worker
    with ByHand(spectral, worker=None) as live:
        assert not live.stats.worker


@pytest.mark.parametrize("backend", backends.GPU)
def test_a_gpu_that_is_given_no_time_is_replaced_by_the_cpu(denoisers, backend):
    audio = whole_blocks(1)
    with ByHand(denoisers(backend)) as live:
        guard = live.pipeline.guards[0]
        guard.set_budget(0)
        live.run(np.tile(audio, (3, 1)))
        guard.tend()
        output = live.run(audio)
        assert live.stats.backend == "cpu"
    with denoisers("cpu").stream(block_size=480) as stream:
        assert snr(stream.process(audio)[1920:], output[1920:]) > 100


def count_forbidden_calls(library):
    import cffi

    ffi = cffi.FFI()
    ffi.cdef("void* watched(void*); long forbidden_calls(void); void allocate(void);")
    watch = ffi.dlopen(library)

    def watched(function):
        address = int(ffi.cast("uintptr_t", watch.watched(ffi.cast("void *", function))))
        return anr.native.ffi.cast(anr.native.ffi.typeof(lib.shim_live_callback), address)

    stages = ["highpass", "denoise:link_channels=1,keep_quiet_speech=1,post_filter=0.02", "limiter"]
    callback, audio = watched(lib.shim_live_callback), whole_blocks(0.6, 44100, 441, 2)
    for duplex, worker in ((True, False), (False, False), (True, True)):
        with ByHand(
            anr.Chain(stages, backend="cpu"), 44100, 441, 2, duplex, worker=worker, keep_audio=True
        ) as live:
            for index, block in enumerate(audio.reshape(-1, 441, 2)):
                lib.shim_monitor_set_bypass(live.pipeline.monitor, index % 7 == 0)
                output = np.empty_like(block)
                for sides in [(block, output)] if duplex else [(block, None), (None, output)]:
                    live.call(*sides, through=callback)
                time.sleep(0 if duplex else 0.01)
            assert live.stats.hops == 60
    ours = watch.forbidden_calls()
    watched(watch.allocate)(
        *[anr.native.ffi.NULL] * 2, 0, anr.native.ffi.NULL, 0, anr.native.ffi.NULL
    )
    print(ours, watch.forbidden_calls())


def test_the_callback_neither_allocates_nor_locks_nor_writes(tmp_path, monkeypatch):
    library = tmp_path / "watch.so"
    source = Path(__file__).with_name("watch_calls.cpp")
    subprocess.run(["g++", "-shared", "-fPIC", source, "-o", library, "-ldl"], check=True)
    monkeypatch.setenv("LD_PRELOAD", str(library))
    program = f"import {__name__} as tests; tests.count_forbidden_calls({str(library)!r})"
    ours, with_control = subprocess.check_output([sys.executable, "-c", program]).split()
    assert (int(ours), int(with_control)) == (0, 2)


def test_mute_glides_and_one_that_is_set_beforehand_lets_nothing_through():
    tone = np.full(4800, 0.5, np.float32)
    with anr.Chain(["gain"]) as chain, ByHand(chain) as live:
        played = []
        for muted in (True, False, True):
            lib.shim_monitor_set_muted(live.pipeline.monitor, muted)
            played.append(live.run(tone))
    assert not played[0].any() and not played[2][480:].any()
    assert np.array_equal(played[1][480:], tone[480:])
    assert np.abs(np.diff(np.concatenate(played))).max() < 0.0011
