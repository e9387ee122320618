"""What the host does around any plugin, shown with pure delays."""

import itertools
import threading

import numpy as np
import pytest

import anr
from anr.host.runner import Runner
from anr.processing.options import StreamOptions
from anr.processing.processor import Format
from tests.support import backends
from tests.support.signals import EQUAL_DB, snr, speech_like, through_stream

RATES = [8000, 16000, 22050, 44100, 48000, 96000]
CHANNELS = [1, 2, 3]
BLOCKS = [None, 1, 65, 480, 8193]


def noise(frames, channels=1):
    return np.random.default_rng(0).uniform(-0.5, 0.5, (frames, channels)).astype(np.float32)


def tones(rate, channels):
    """A burst that every rate of the grid can carry, at another pitch in each channel."""
    time = np.arange(rate // 5)[:, None] / rate
    burst = np.hanning(len(time))[:, None] ** 2
    return (burst * np.sin(2 * np.pi * 700 * time * np.arange(1, channels + 1))).astype(np.float32)


def in_blocks(stream, audio, block):
    return through_stream(stream, audio, [1, 0, 64, 999] if block is None else [block] * 20)


@pytest.mark.parametrize("rate", RATES)
def test_the_latencies_of_delays_add_up_and_are_removed_exactly(known, python_plugins, rate):
    chain = anr.Chain(["ladspa:late:delay=37", "late:frames=5", "lv2:urn:anr-test:late"])
    for channels, block in itertools.product(CHANNELS, BLOCKS):
        audio = noise(9000, channels)
        with chain.stream(rate, channels, block) as stream:
            assert [frames for _, frames in stream.latencies] == [37, 5, 100]
            assert stream.latency == 142
            for _ in range(2):  # The plugins cannot forget by themselves.
                assert np.array_equal(in_blocks(stream, audio, block), audio)
        assert np.array_equal(chain.process(audio, rate), audio)


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize(
    "needs", ["rate=16000,block=256,width=1", "rate=44100,width=2", "block=100"]
)
def test_a_delay_gets_the_format_it_needs_and_stays_aligned(python_plugins, rate, needs):
    chain = anr.Chain([f"late:frames=77,{needs}"])
    for channels, block in itertools.product(CHANNELS, BLOCKS):
        audio = tones(rate, channels)
        with chain.stream(rate, channels, block) as stream:
            assert snr(audio, in_blocks(stream, audio, block)) > 80


def test_a_promised_block_size_spares_the_delay_of_re_blocking(python_plugins):
    chain = anr.Chain(["late:frames=7,block=120"])
    assert chain.stream(block_size=480).latency == 7
    assert chain.stream().latency == 7 + 119


@pytest.mark.parametrize(
    ("label", "gains"),
    [
        ("late_2_2", [0.75]),
        ("late_2_2", [1, 0.5, 0.75]),
        ("late_2_2", [1, 0.5, 1, 0.5]),
        ("late_1_2", [0.75, 0.75]),
        ("late_2_1", [1, 1]),
    ],
)
def test_channels_are_spread_over_ports_and_never_mixed(known, label, gains):
    audio = noise(3000, len(gains))
    assert snr(audio * gains, anr.Chain([f"ladspa:{label}"]).process(audio, 48000)) > 130


def test_bypass_keeps_the_delay_and_fades(known):
    stream = anr.Chain(["ladspa:late:gain=0"]).stream()
    steady = np.ones(2000, np.float32)
    assert not stream.process(steady).any()
    stream.set("ladspa:late", bypass=True)
    assert np.diff(stream.process(steady), prepend=0).max() == pytest.approx(1 / 480, rel=1e-3)
    audio = noise(2000)[:, 0]
    assert np.array_equal(stream.process(audio)[100:], audio[:-100])


@pytest.mark.parametrize("plugin", ["ladspa:late", "lv2:urn:anr-test:late"])
def test_the_control_of_a_hosted_plugin_glides_however_the_audio_is_cut(known, plugin):
    chain, outputs = anr.Chain([plugin]), []
    for size in (600, 3):
        stream = chain.stream()
        stream.process(np.ones(200, np.float32))
        stream.set(0, gain=0)
        blocks = np.ones((600 // size, size), np.float32)
        outputs.append(np.concatenate([stream.process(block) for block in blocks]))
    assert np.array_equal(*outputs)
    assert np.abs(np.diff(outputs[0], prepend=1)).max() < 0.02
    assert not outputs[0][480:].any()


def test_a_nan_from_one_plugin_does_not_poison_the_next(known):
    stream = anr.Chain(["ladspa:late:gain=13", "highpass", "denoise"], model="spectral").stream()
    assert not stream.process(noise(4800)).any()
    stream.set(0, gain=1)
    output = stream.process(speech_like(0.5))
    assert np.isfinite(output).all()
    assert np.abs(output).max() > 0.01


@pytest.mark.parametrize("backend", backends.FAST)
def test_a_chain_is_its_stages_one_after_another(denoisers, backend):
    audio = speech_like(0.6, 44100)
    filtered = anr.Chain(["highpass"]).process(audio, 44100)
    expected = denoisers(backend).denoise(filtered, 44100, atten_limit_db=20) * 10 ** (-6 / 20)
    with anr.Chain(
        ["highpass", "denoise:atten_limit_db=20", "gain:db=-6"], backend=backend
    ) as chain:
        whole = chain.process(audio, 44100)
        streamed = through_stream(chain.stream(44100), audio, [441] * 30)
    assert snr(whole, streamed) > EQUAL_DB[backend]
    end = -4410  # In the chain the filter rings on past the clip, where the denoiser looks ahead.
    assert snr(expected[:end], whole[:end]) > EQUAL_DB[backend]


def test_the_options_of_a_stream_reach_the_denoiser_and_override_its_stage():
    chain = anr.Chain(["gain", "denoise:atten_limit_db=12,post_filter=on"], model="spectral")
    audio = speech_like(0.3)
    stream = chain.stream(block_size=480)
    assert (stream.atten_limit_db, stream.post_filter) == (12, True)
    stream.atten_limit_db, stream.post_filter = None, 0.1
    with chain.denoiser.stream(block_size=480, post_filter=0.1) as plain:
        assert np.array_equal(stream.flush(audio), plain.flush(audio))
    stream.set("denoise", atten_limit_db=3)
    assert stream.atten_limit_db == 3
    assert np.array_equal(chain.process(audio, 48000, atten_limit_db=0), audio)


def test_a_chain_without_a_denoiser_needs_no_model_and_takes_none_of_its_options():
    chain = anr.Chain(["gain"], model="no-such-model")
    assert chain.denoiser is None
    audio = (noise(100) * 1000).astype(np.int16)
    assert np.array_equal(chain.process(audio, 8000), audio)
    with pytest.raises(anr.UsageError, match="no stage named denoise"):
        chain.stream(atten_limit_db=6)
    with pytest.raises(anr.UsageError, match="no stage named denoise"):
        chain.stream().post_filter = True


@pytest.mark.parametrize(
    ("stage", "change", "message"),
    [
        ("limiter", {"ceiling_db": -9, "release_ms": -1}, "from 0 to 10000, not -1"),
        ("limiter", {"ceiling_db": -9, "lookahead_ms": 1}, "cannot change while"),
        ("limiter", {"ceiling_db": float("nan")}, "not nan"),
        ("gain", {"db": 1}, "several stages"),
        (3, {"db": 1}, r"0 \(gain\), 1 \(gain\), 2 \(limiter\)"),
    ],
)
def test_a_refused_change_sets_nothing(stage, change, message):
    stream = anr.Chain(["gain", "gain", "limiter"]).stream()
    before = [stream.get(index) for index in range(3)]
    with pytest.raises(anr.UsageError, match=message):
        stream.set(stage, **change)
    assert [stream.get(index) for index in range(3)] == before


@pytest.mark.parametrize("plugins", [["gain"], ["gain", "denoise"]])
def test_closing_a_chain_while_another_thread_uses_its_stream_is_an_error_there(plugins):
    chain = anr.Chain(plugins, model="spectral")
    stream, errors, started = chain.stream(), [], threading.Event()

    def work():
        try:
            while True:
                stream.set(0, db=-3)
                stream.process(noise(480))
                started.set()
        except anr.UsageError as error:
            errors.append(str(error))

    thread = threading.Thread(target=work)
    thread.start()
    started.wait()
    chain.close()
    thread.join()
    assert "closed" in errors[0]


HOPS = Format.checked(48000, 1, 480)


def test_only_chains_that_run_no_python_are_safe_on_the_audio_thread(known, python_plugins):
    def safe(plugins, backend):
        with anr.Chain(plugins, backend=backend) as chain:
            return Runner(chain).processor(HOPS, StreamOptions()).realtime_safe

    assert safe(["ladspa:late_2_2", "denoise", "limiter"], "cpu")
    assert not safe(["late", "denoise"], "cpu")
    assert not safe(["denoise"], "reference")


def test_the_denoiser_of_a_chain_can_be_opened_in_another_way():
    opened = []

    def open_denoiser(denoiser, *arguments):
        opened.append(Runner(denoiser).processor(*arguments))
        return opened[-1]

    chain = anr.Chain(["denoise", "limiter"], model="spectral")
    processor = Runner(chain).processor(HOPS, StreamOptions(), open_denoiser)
    assert processor.latency == opened[0].latency + 240
    processor.close()
    assert opened[0].closed
