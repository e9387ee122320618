"""The stream options that wrap the model: `link_channels` and `keep_quiet_speech`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anr
from tests.support import backends, data
from tests.support.signals import snr, speech_like, through_stream

BOTH = {"link_channels": True, "keep_quiet_speech": True}
STEREO = np.stack([speech_like(0.5), speech_like(0.5, seed=1) / 30], axis=1)


def decibels(ratio):
    return 20 * np.log10(ratio)


def speech():
    return data.shared_audio("audio", "clean", "p232_130.flac")


def in_noise(voice, pan_db, snr_db):
    noise = np.random.default_rng(0).normal(0, voice.std() / 10 ** (snr_db / 20), (len(voice), 2))
    return np.outer(voice, [1, 10 ** (-pan_db / 20)]) + noise


@pytest.mark.parametrize("backend", backends.FAST)
@pytest.mark.parametrize(("pan_db", "snr_db"), [(6, 0), (12, 5), (-10, 0), (20, 10)])
def test_a_panned_voice_stays_in_place(denoisers, backend, pan_db, snr_db):
    voice = speech()
    noisy = in_noise(voice, pan_db, snr_db)
    linked = denoisers(backend).denoise(noisy, 48000, link_channels=True)
    assert decibels(np.divide(*(voice @ linked))) == pytest.approx(pan_db, abs=0.25)
    assert decibels(np.divide(*linked.std(axis=0))) == pytest.approx(pan_db, abs=1)
    assert snr(voice, linked[:, 0]) > snr(voice, noisy[:, 0]) + 6


def test_without_the_link_it_moves(denoisers):
    voice = speech()
    unlinked = denoisers("cpu").denoise(in_noise(voice, 20, 10), 48000)
    assert decibels(np.divide(*(voice @ unlinked))) > 21


def test_the_link_changes_nothing_for_equal_silent_or_single_channels(denoisers):
    denoiser, mono = denoisers("cpu"), STEREO[:, 0]
    alone = denoiser.denoise(mono, 48000)
    linked = denoiser.denoise(np.outer(mono, [1, 1, 0]), 48000, link_channels=True)
    assert snr(alone, linked[:, 1]) > 100 and not linked[:, 2].any()
    np.testing.assert_array_equal(denoiser.denoise(mono, 48000, link_channels=True), alone)
    latencies = [denoiser.stream(48000, channels, 480, **BOTH).latency for channels in (1, 2)]
    assert latencies == [1440, 1920]


@given(st.lists(st.integers(0, 5000), max_size=8), st.sampled_from([8000, 48000]))
def test_how_the_input_is_cut_changes_no_bit(sizes, rate):
    with anr.Denoiser("spectral") as denoiser, denoiser.stream(rate, 2, **BOTH) as stream:
        whole = through_stream(stream, STEREO, [])
        np.testing.assert_array_equal(through_stream(stream, STEREO, sizes), whole)


def test_a_long_clip_is_aligned_and_a_limit_of_zero_gives_it_back():
    noisy = np.tile(STEREO, (8, 1))
    same = anr.denoise(noisy, 8000, "spectral", atten_limit_db=0, **BOTH)
    np.testing.assert_array_equal(same, noisy)


def test_bad_input_is_refused(denoisers):
    with pytest.raises(anr.AudioError, match="frame 1, channel 0 of clip 1"):
        denoisers("cpu").denoise_many([STEREO, [[0, 0], [np.nan, 0]]], 48000, **BOTH)
    for name in BOTH:
        with pytest.raises(anr.UsageError, match=name):
            denoisers("cpu").stream(**{name: "yes"})


@pytest.mark.parametrize("level", [0, 1e-38, 1e-6, 1e6])
def test_extreme_levels_stay_finite(denoisers, level):
    steps = np.repeat(np.float32([[0, level], [level, 1e-5], [1e6, -level], [0, 0]]), 4800, axis=0)
    assert np.isfinite(denoisers("cpu").denoise(steps, 48000, **BOTH)).all()


@pytest.mark.parametrize("backend", backends.FAST)
@pytest.mark.parametrize("dbfs", [-20, -50, -60])
def test_quiet_speech_is_kept_at_its_level(denoisers, backend, dbfs):
    voice, noisy = speech(), data.shared_audio("audio", "noisy", "p232_130.flac")
    scale = 10 ** (dbfs / 20) / noisy.std()
    kept = denoisers(backend).denoise(noisy * scale, 48000, keep_quiet_speech=True) / scale
    assert snr(voice, kept) > snr(voice, denoisers(backend).denoise(noisy, 48000)) - 1.5


def test_a_knock_does_not_cost_the_quiet_speech_after_it(denoisers):
    voice, noisy = speech(), data.shared_audio("audio", "noisy", "p232_130.flac")
    scale = 10 ** (-55 / 20) / noisy.std()
    knock = np.random.default_rng(0).normal(0, 0.2, 9600)
    audio = np.concatenate([np.zeros(4800), noisy[:9600] * scale, knock, noisy * scale])
    kept = denoisers("cpu").denoise(audio, 48000, keep_quiet_speech=True)[-len(voice) :] / scale
    assert snr(voice, kept) > snr(voice, denoisers("cpu").denoise(noisy, 48000)) - 2


def test_without_the_option_quiet_speech_is_erased(denoisers):
    quiet = speech() * 10 ** (-60 / 20) / speech().std()
    assert decibels(denoisers("cpu").denoise(quiet, 48000).std() / quiet.std()) < -10
