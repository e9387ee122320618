"""What the safeguards do for real speech. tests/backends shows that all back ends do the same."""

from functools import cache

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import anr
from anr.bench import quality
from tests.support import data, hard_audio
from tests.support.signals import snr, through_stream


@pytest.fixture
def denoiser(denoisers):
    return denoisers("cpu")


@cache
def speech(kind, rate=48000):
    """About ten seconds of it, `clean` or `noisy`."""
    files = sorted(data.shared("audio", kind).glob("*.flac"))[4:8]
    audio = np.concatenate([data.shared_audio("audio", kind, file.name) for file in files])
    return soxr.resample(audio[: len(audio) // 480 * 480], 48000, rate)


def scores(denoised, rate=48000):
    centred = (denoised - denoised.mean())[:, np.newaxis]
    return quality.score(speech("clean", rate)[:, np.newaxis], centred, rate)


def level(audio):
    return 20 * np.log10(np.std(audio))


@pytest.mark.parametrize(("rate", "keep_quiet_speech"), [(48000, False), (44100, True)])
def test_ordinary_audio_is_untouched(denoiser, rate, keep_quiet_speech):
    files = sorted(data.shared("audio", "noisy").glob("*.flac"))
    clips = [soxr.resample(data.shared_audio(file), 48000, rate) for file in files]
    clips.append(np.clip(30 * clips[0], -1, 1))
    on, off = (
        denoiser.denoise_many(clips, rate, keep_quiet_speech=keep_quiet_speech, safeguards=each)
        for each in (True, False)
    )
    np.testing.assert_array_equal(np.concatenate(on), np.concatenate(off))


@pytest.mark.parametrize(("own", "given_at"), [(8000, 48000), (8000, 16000), (16000, 44100)])
def test_audio_resampled_upward_scores_as_at_its_own_rate(denoiser, own, given_at):
    wide = np.round(soxr.resample(speech("noisy", own), own, given_at) * 2**15) / 2**15
    on, off = (
        soxr.resample(denoiser.denoise(wide, given_at, safeguards=each), given_at, own)
        for each in (True, False)
    )
    wanted = scores(denoiser.denoise(speech("noisy", own), own), own)["pesq"]
    assert scores(on, own)["pesq"] > max(wanted - 0.1, scores(off, own)["pesq"])


@pytest.mark.parametrize("hz", [2000, 3000])
def test_a_tone_is_not_taken_for_the_edge_of_the_band(denoiser, hz):
    noisy = speech("noisy") + 0.1 * np.sin(2 * np.pi * hz / 48000 * np.arange(len(speech("noisy"))))
    on, off = (denoiser.denoise(noisy, 48000, safeguards=each) for each in (True, False))
    np.testing.assert_array_equal(on, off)


def test_the_band_may_change_within_a_stream(denoiser):
    wide, narrow = speech("noisy"), hard_audio.narrowed(speech("noisy"), 8000)
    _, second, third = np.split(denoiser.denoise(np.concatenate([wide, narrow, wide]), 48000), 3)
    own_rate = denoiser.denoise(np.tile(speech("noisy", 8000), 2), 8000)
    wanted = scores(np.split(own_rate, 2)[1], 8000)["pesq"]
    assert scores(soxr.resample(second, 48000, 8000), 8000)["pesq"] > wanted - 0.1
    always_wide = np.split(denoiser.denoise(np.tile(wide, 3), 48000), 3)[2]
    assert scores(third)["pesq"] > scores(always_wide)["pesq"] - 0.1


def test_hiss_stays_down_through_a_long_pause_and_the_next_words_are_whole(denoiser):
    noisy = np.random.default_rng(1).normal(0, 10 ** (-46 / 20), 48000 * 100)
    words = len(speech("clean"))
    noisy[:words] += speech("clean")
    noisy[-words:] += speech("clean")
    on, off = (denoiser.denoise(noisy, 48000, safeguards=each) for each in (True, False))
    assert level(on[-2 * words : -words]) < -46 - 30 < level(off[-2 * words : -words])
    assert scores(on[-words:])["si_sdr"] > scores(on[:words])["si_sdr"] - 1


@pytest.mark.parametrize(
    ("rate", "gain", "offset", "options"),
    [
        (48000, 1, 0.2, {}),
        (8000, 1, -0.2, {}),
        (48000, 0.05, 0.03, {"keep_quiet_speech": True}),
        (44100, 0.05, 0.03, {"keep_quiet_speech": True, "link_channels": True}),
    ],
)
def test_a_dc_offset_costs_less_than_a_decibel(denoiser, rate, gain, offset, options):
    def si_sdr(added, **more):
        stereo = np.outer(speech("noisy", rate), [gain, gain / 2]) + added
        return scores(denoiser.denoise(stereo, rate, **options, **more)[:, 0], rate)["si_sdr"]

    assert si_sdr(offset) > si_sdr(0) - 1 > si_sdr(offset, safeguards=False)


@pytest.mark.parametrize(("gain", "silence"), [(2**15, 0), (2**15, 48000), (1000, 0)])
def test_floats_far_beyond_full_scale_sound_as_scaled_and_keep_their_level(denoiser, gain, silence):
    noisy = np.pad(speech("noisy"), (silence, 0))
    wanted = denoiser.denoise(noisy, 48000)[silence:]
    on, off = (
        denoiser.denoise(gain * noisy, 48000, safeguards=each)[silence:] / gain
        for each in (True, False)
    )
    assert scores(on)["pesq"] > scores(wanted)["pesq"] - 0.1 > scores(off)["pesq"]
    assert level(on) == pytest.approx(level(wanted), abs=0.2)


@pytest.mark.parametrize(("frames", "rms"), [(1, 100), (9600, 4), (48000, 10)])
def test_a_knock_beyond_full_scale_does_not_cost_the_speech_after_it(denoiser, frames, rms):
    noisy, after = speech("noisy").copy(), slice(2 * 48000 + 4800, 5 * 48000)
    noisy[2 * 48000 - frames : 2 * 48000] = np.random.default_rng(0).normal(0, rms, frames)
    on, off = (denoiser.denoise(noisy, 48000, safeguards=each) for each in (True, False))
    clean = speech("clean")[after]
    assert snr(clean, on[after]) > snr(clean, off[after]) - 1


def test_the_low_latency_model_has_them_too():
    with anr.Denoiser(data.dfn3_ll_archive(), "cpu") as denoiser:
        wanted = scores(denoiser.denoise(speech("noisy"), 48000))
        for faulty in (speech("noisy") + 0.2, speech("noisy") * 2**15):
            assert scores(denoiser.denoise(faulty, 48000))["si_sdr"] > wanted["si_sdr"] - 1


@settings(max_examples=12)
@given(
    make=st.sampled_from(hard_audio.AT_ONCE),
    rate=st.sampled_from([16000, 44100, 48000]),
    keep_quiet_speech=st.booleans(),
    sizes=st.lists(st.integers(1, 3000), min_size=1, max_size=30),
)
def test_they_add_no_delay_and_ignore_the_block_size(
    denoisers, make, rate, keep_quiet_speech, sizes
):
    audio, denoiser = make(60), denoisers("cpu")
    options = {"sample_rate": rate, "keep_quiet_speech": keep_quiet_speech}
    with denoiser.stream(**options) as cut, denoiser.stream(**options) as whole:
        np.testing.assert_array_equal(
            through_stream(cut, audio, sizes), through_stream(whole, audio, [len(audio)])
        )
        with denoiser.stream(**options, safeguards=False) as unguarded:
            assert cut.latency == unguarded.latency
