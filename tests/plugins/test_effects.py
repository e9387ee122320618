"""The built-in effects, against their definitions."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import anr
from tests.support import programs, talk
from tests.support.data import ROOT
from tests.support.signals import snr, speech_like, through_stream

RATE = 48000
EFFECTS = ["gain:db=3", "highpass", "gate:threshold_db=-30", "compressor", "leveler:target_db=-40"]
EFFECTS.append("limiter:ceiling_db=-20")


def run(plugin, audio, rate=RATE):
    return anr.Chain([plugin]).process(audio, rate)


def tone(level_db, seconds, hz=1000):
    time = np.arange(round(seconds * RATE)) / RATE
    return (10 ** (level_db / 20) * np.sin(2 * np.pi * hz * time)).astype(np.float32)


def peak_db(audio):
    return 20 * np.log10(np.abs(audio).max())


def test_gain_scales():
    audio = tone(-12, 0.1)
    assert snr(audio * 10 ** (-6 / 20), run("gain:db=-6", audio)) > 130
    assert np.array_equal(run("gain", audio), audio)


@pytest.mark.parametrize(("rate", "hz"), [(8000, 300), (44100, 80), (192000, 20)])
def test_highpass_is_scipys_butterworth(rate, hz):
    audio = np.random.default_rng(0).uniform(-1, 1, (rate // 2, 2)).astype(np.float32)
    sections = signal.butter(2, hz, "highpass", fs=rate, output="sos")
    expected = signal.sosfilt(sections, audio.astype(float), axis=0)
    assert snr(expected, run(f"highpass:hz={hz}", audio, rate)) > 130


def test_highpass_stays_stable_above_the_nyquist_frequency():
    assert np.abs(run("highpass:hz=20000", tone(0, 0.5), 8000)).max() < 1


def test_the_gate_keeps_a_quiet_word_ending_and_lowers_the_pause():
    word, ending, pause = tone(-20, 0.3), tone(-60, 0.2), tone(-60, 1)
    audio = np.concatenate([pause, word, ending, pause])
    spoken = slice(len(pause) + 240, -len(pause))
    output = run("gate:range_db=40", audio)
    assert np.array_equal(output[spoken], audio[spoken])
    assert peak_db(output[: len(pause)]) == pytest.approx(-100, abs=0.01)
    assert peak_db(output[-RATE // 2 :]) == pytest.approx(-100, abs=0.01)
    assert peak_db(run("gate:hold_ms=0", audio)[spoken][-480:]) < -120


@pytest.mark.parametrize(("level", "expected"), [(-40, -38), (-20, -18.5625), (-4, -14)])
def test_the_compressor_follows_its_curve(level, expected):
    output = run("compressor:threshold_db=-20,ratio=4,knee_db=6,makeup_db=2", tone(level, 0.5))
    assert peak_db(output[-4800:]) == pytest.approx(expected, abs=0.05)


def test_the_compressor_releases_with_its_time_constant():
    audio = np.concatenate([np.ones(RATE), np.full(RATE, 0.01)]).astype(np.float32)
    output = run("compressor:threshold_db=-20,ratio=2,attack_ms=0,release_ms=100", audio)
    gain_db = 20 * np.log10(output / audio)
    assert gain_db[RATE + 4800] == pytest.approx(-10 / np.e, abs=0.01)


@pytest.mark.parametrize(("host", "guest", "sentences"), [(-20, -40, 1), (-48, -28, 2)])
def test_the_leveler_brings_speakers_20_db_apart_within_4_lu(host, guest, sentences):
    audio, speaker = talk.conversation(6, sentences, host, guest)
    output = run("leveler", audio)
    (first, peak), (second, other_peak) = (talk.ebur128(output[speaker == n]) for n in (1, 2))
    assert abs(first - second) < 4
    assert first == pytest.approx(-23, abs=3)
    assert max(peak, other_peak) < -3  # The loud voice does not get the quiet one's gain.


@pytest.mark.parametrize("noise_db", [-70, -55])
def test_the_leveler_does_not_raise_a_pause(noise_db):
    word = talk.sentences("p257", -40)[1]
    audio = np.concatenate([np.zeros(2 * RATE), word, np.zeros(4 * RATE)]).astype(np.float32)
    audio += talk.hum(len(audio), noise_db)
    output, spoken = run("leveler", audio), slice(2 * RATE, -4 * RATE)
    assert output[spoken].std() > 3 * audio[spoken].std()
    for pause in (slice(2 * RATE), slice(-7 * RATE // 2, None)):
        assert (np.abs(output[pause]) <= np.abs(audio[pause])).all()


@pytest.mark.parametrize("rate", [1000, 8000, 44100])
def test_the_leveler_keeps_to_its_most_gain_at_any_rate(rate):
    time = np.arange(3 * rate) / rate
    words = (0.01 * np.sin(2 * np.pi * 230 * time) * (time % 0.5 > 0.2)).astype(np.float32)
    raised = peak_db(run("leveler:max_gain_db=10", words, rate)) - peak_db(words)
    assert raised == pytest.approx(10, abs=0.01)


@given(
    seed=st.integers(0, 1000),
    ceiling=st.integers(-60, 0),
    lookahead=st.sampled_from([0, 0.05, 1, 5]),
    release=st.sampled_from([0, 60]),
    scale=st.sampled_from([0.3, 10, 1e4]),
)
def test_no_sample_leaves_the_limiter_above_its_ceiling(seed, ceiling, lookahead, release, scale):
    audio = (np.random.default_rng(seed).laplace(size=(3000, 2)) * scale).astype(np.float32)
    text = f"limiter:ceiling_db={ceiling},lookahead_ms={lookahead},release_ms={release}"
    assert -0.1 < peak_db(run(text, audio).astype(float)) - ceiling <= 0


def test_the_limiter_does_not_clip_and_leaves_quiet_audio_alone():
    loud = run("limiter:ceiling_db=-6", tone(6, 0.5))
    assert snr(tone(-6, 0.5)[4800:-4800], loud[4800:-4800]) > 60
    assert np.array_equal(run("limiter", tone(-3, 0.5)), tone(-3, 0.5))


@pytest.mark.parametrize("plugin", EFFECTS[2:])
def test_dynamics_give_every_channel_one_gain(plugin):
    voice = speech_like(0.5)
    output = run(plugin, np.stack([voice, voice / 4], axis=1))
    assert not np.array_equal(output[:, 0], voice)
    assert snr(output[:, 0], output[:, 1] * 4) > 130


@given(sizes=st.lists(st.integers(0, 3000), max_size=12))
def test_how_the_audio_is_cut_changes_no_bit(sizes):
    chain, audio = anr.Chain(EFFECTS), speech_like(0.25)
    with chain.stream() as stream:
        for _ in range(2):  # The second round shows that a flush leaves nothing behind.
            assert np.array_equal(
                through_stream(stream, audio, sizes or [0]), chain.process(audio, RATE)
            )


@pytest.mark.parametrize(
    ("plugin", "change"),
    [
        ("gain", {"db": -40}),
        ("gain:db=-40", {"bypass": True}),
        ("highpass:hz=20", {"hz": 2000}),
        ("highpass:hz=2000,bypass=on", {"bypass": False}),
        ("gate:threshold_db=0,range_db=0", {"range_db": 40}),
        ("compressor", {"makeup_db": -30, "ratio": 1}),
        ("limiter", {"ceiling_db": -30}),
    ],
)
def test_a_change_makes_no_click_and_ends_at_the_new_setting(plugin, change):
    audio, name = tone(-6, 1, hz=100), plugin.partition(":")[0]
    cut = 4800 + 120  # At a crest, where a jump would be largest.
    with anr.Chain([plugin]).stream() as stream:
        before = stream.process(audio[:cut])
        stream.set(0, **change)
        output = np.concatenate([before, stream.process(audio[cut:])])
        settings = ",".join(f"{key}={value}" for key, value in stream.get(name).items())
    assert np.abs(np.diff(output[2400:])).max() < 3 * np.abs(np.diff(audio)).max()
    expected = anr.Chain([f"{name}:{settings}"]).stream().process(audio)
    assert snr(expected[-2400:], output[-2400:]) > 50
    assert snr(expected[2400:cut], output[2400:cut]) < 10


@pytest.mark.slow
def test_a_chain_of_effects_allocates_nothing_and_stays_within_its_buffers():
    native = ROOT / "native"
    sources = [native / name for name in ("bindings/effects.cpp", "effects/effect.cpp")]
    sources += [native / "effects/limiter.cpp", *sorted(native.glob("chain/*.cpp"))]
    sources.append(Path(__file__).with_name("chain_check.cpp"))
    program = programs.build(programs.ADDRESS, "chain_check", *sources)
    programs.ADDRESS.run(program)
    with pytest.raises(AssertionError, match="the audio thread allocated"):
        programs.ADDRESS.run(program, "allocate")
