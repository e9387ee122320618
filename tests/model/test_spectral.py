"""The built-in denoiser."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anr
from anr.backends.slots import SlotShape
from anr.bench import quality
from tests.support import data
from tests.support.signals import snr, speech_like, through_stream

NOISY = speech_like(1.5)


@pytest.fixture(scope="module")
def spectral():
    with anr.Denoiser("spectral") as denoiser:
        yield denoiser


def hiss(seconds, level=0.02):
    return np.random.default_rng(3).normal(0, level, round(seconds * 48000)).astype(np.float32)


def lowered_db(before, after):
    return 20 * np.log10(before.std() / after.std())


def test_it_lifts_pesq_on_real_speech(spectral):
    scores = []
    for path in sorted(data.shared("audio", "noisy").iterdir()):
        clean, noisy = (data.shared_audio("audio", side, path.name) for side in ("clean", "noisy"))
        scores.append(quality.score(clean, spectral.denoise(noisy, 48000), 48000))
    assert len(scores) == 21
    assert quality.mean(scores)["pesq"] >= 2.3


def test_it_needs_no_weights_and_runs_on_the_cpu(empty_cache):
    with anr.Denoiser("spectral") as denoiser:
        assert (denoiser.model, denoiser.backend) == ("spectral", "cpu")
        assert denoiser.stream(block_size=480).latency == 480
        with pytest.raises(anr.ModelError, match="no weights"):
            denoiser.swap_weights(data.dfn3_archive())
    assert not empty_cache.exists()


@pytest.mark.parametrize("backend", ["cuda", "tensorrt", "reference"])
def test_other_back_ends_refuse_it(backend):
    with pytest.raises(anr.BackendError, match="only on the cpu back end"):
        anr.Denoiser("spectral", backend)


@given(st.lists(st.integers(0, 3000), max_size=8), st.sampled_from([8000, 44100, 48000]))
def test_a_stream_equals_the_whole_clip(spectral, sizes, rate):
    stereo = NOISY[:24000].reshape(2, -1).T
    with spectral.stream(rate, 2) as stream:
        assert snr(spectral.denoise(stereo, rate), through_stream(stream, stereo, sizes)) >= 100


def test_a_pool_equals_the_whole_clip_despite_idle_and_bad_hops(spectral):
    options = {"atten_limit_db": 9, "post_filter": True}
    with spectral.pool(2) as pool:
        slot, output = pool.open(**options), []
        for hop in np.pad(NOISY, (0, 480)).reshape(-1, 480):
            for active, sample in ((False, 1), (True, np.nan)):
                pool.active[slot], pool.input[slot] = active, sample
                pool.step()
                assert not pool.output.any() and pool.invalid[slot] == active
            pool.input[slot] = hop
            pool.step()
            output.append(pool.output[slot].copy())
    assert snr(spectral.denoise(NOISY, 48000, **options), np.concatenate(output[1:])) >= 100


def test_clips_that_share_a_slot_do_not_mix(spectral):
    clips = [NOISY[start : start + 1500] for start in range(300)]
    for clip, cleaned in zip(clips, spectral.denoise_many(clips, 48000), strict=True):
        np.testing.assert_array_equal(cleaned, spectral.denoise(clip, 48000))


def test_the_limit_and_the_post_filter(spectral):
    noise = hiss(2)

    def lowered(**options):
        return lowered_db(noise, spectral.denoise(noise, 48000, **options))

    assert lowered(atten_limit_db=0) == 0
    assert 4 < lowered(atten_limit_db=6) <= 6
    assert 16 < lowered() <= 20
    assert lowered(post_filter=True) > lowered() + 2


def test_it_follows_noise_that_grows_louder(spectral):
    noise = np.concatenate([hiss(1, 0.00002), hiss(3.5)])
    assert lowered_db(noise[-48000:], spectral.denoise(noise, 48000)[-48000:]) > 15


def test_lsnr_tells_speech_from_noise(spectral):
    with spectral._open_slots(SlotShape(1)) as slots:
        readings = []
        voice = np.pad(speech_like(0.16, noise=0), (48000, 0))
        for index, hop in enumerate((voice + hiss(1.16, 0.005)).reshape(-1, 480)):
            slots.buffers.input[0, 0], slots.buffers.jobs[0, 0] = hop, (1, index == 0, 0, 0, 0)
            slots.run()
            readings.append(slots.buffers.reports["lsnr"][0, 0, 0])
    assert -15 <= min(readings) <= max(readings[20:100]) < -10
    assert 10 < readings[108] <= 35


def test_digital_silence_stays_silent_and_is_forgotten(spectral):
    noise = hiss(1)
    with spectral.stream(block_size=480) as stream:
        assert not stream.process(np.zeros(48000, np.float32)).any()
        assert lowered_db(noise, stream.process(noise)) > 12
        assert not stream.process(np.zeros(120 * 48000, np.float32))[960:].any()
        assert lowered_db(noise, stream.process(noise)) > 15


@pytest.mark.parametrize("level", [1e-38, 1e-15, 1e6])
def test_extreme_levels_stay_finite(spectral, level):
    steps = np.repeat(np.float32([0, level, 1e-30, -level, 0, 1e6, level]), 9600)
    assert np.isfinite(spectral.denoise(steps, 48000, post_filter=True)).all()
