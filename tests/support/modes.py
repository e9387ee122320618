"""Each way to run audio through a denoiser, as a function that gives the aligned result.

The audio is float32 `(frames, channels)`, and holds values that 16 bits can. `options` are the
keywords of a stream.
"""

import asyncio
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import soundfile

import anr
from anr.backends.slots import SlotShape
from anr.host.runner import Runner
from anr.integrations.ray import DenoiseFiles
from anr.serve.client import RemoteStream
from anr.serve.devices import DevicePool
from tests.live.by_hand import ByHand
from tests.support.server import PATIENCE, running
from tests.support.signals import through_stream


def padded(audio, frames, block=1):
    return np.pad(audio, ((0, frames + -(len(audio) + frames) % block), (0, 0)))


def stream(denoiser, audio, rate, options):
    with denoiser.stream(rate, audio.shape[1], **options) as opened:
        return through_stream(opened, audio, [1, 700, 0, 5000])


def clip(denoiser, audio, rate, options):
    return denoiser.denoise(audio, rate, **options)


def batch(denoiser, audio, rate, options):
    others = [audio[:0], audio[:999], audio[:2000, 0], np.tile(audio[:500], 3)[:, :3]]
    return denoiser.denoise_many([*others, audio], rate, **options)[-1]


def pool(denoiser, audio, rate, options):
    """Its streams are mono and at the model's rate, so it has no `link_channels`."""
    with denoiser.pool(audio.shape[1] + 1) as opened:
        opened.open()
        slots = [opened.open(**options) for _ in audio.T]
        opened.active[:] = True
        hop, output = opened.input.shape[1], []
        for block in padded(audio, opened.latency, hop).reshape(-1, hop, len(slots)):
            opened.input[slots] = block.T
            opened.step()
            np.testing.assert_array_equal(opened.input[slots], block.T)
            output.append(opened.output[slots].T)
        return np.concatenate(output)[opened.latency :][: len(audio)]


def chain_stream(denoiser, audio, rate, options):
    with anr.Chain(["denoise"], denoiser.model, denoiser.backend) as chain:
        return stream(chain, audio, rate, options)


def chain_clip(denoiser, audio, rate, options):
    """The options are written in the stage."""
    stage = ",".join(f"{name}={value}" for name, value in ({"bypass": False} | options).items())
    stages = ["gain", f"denoise:{stage}", "gain"]
    with anr.Chain(stages, denoiser.model, denoiser.backend) as chain:
        return chain.process(audio, rate)


def through_files(audio, rate, run):
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.wav"), Path(folder, "out.wav")
        soundfile.write(source, audio, rate, "FLOAT")
        run(source, target)
        return soundfile.read(target, dtype="float32", always_2d=True)[0]


def file(denoiser, audio, rate, options):
    def run(source, target):
        anr.denoise_file(source, target, denoiser.model, denoiser.backend, **options)

    return through_files(audio, rate, run)


def folder(denoiser, audio, rate, options):
    def run(source, target):
        worker = DenoiseFiles(target.parent, denoiser.model, denoiser.backend, **options)
        assert worker({"input": [source], "output": [target.name]})["error"] == [""]

    return through_files(audio, rate, run)


def live(denoiser, audio, rate, options):
    with ByHand(denoiser, rate, 256, audio.shape[1], stream=options) as callback:
        callback.pipeline.guards[0].set_budget(PATIENCE)
        late = callback.callbacks.latency
        return callback.run(padded(audio, late, 256))[late:][: len(audio)]


def served(denoiser, stack):
    """The address of a server on that denoiser, which runs until `stack` closes."""
    slots = Runner(denoiser).open_slots(SlotShape(4))
    return stack.enter_context(running(DevicePool("only", slots, ""))).url


def client(url, audio, rate, options):
    with RemoteStream(url, rate, audio.shape[1], timeout=PATIENCE, **options) as remote:
        return through_stream(remote, audio, [1, 700, 0, 5000])


def server(denoiser, audio, rate, options):
    with ExitStack() as stack:
        return client(served(denoiser, stack), audio, rate, options)


def pipecat(audio, rate, options):
    """It takes and gives 16 bits."""
    pytest.importorskip("pipecat", reason="needs the test extra")
    from anr.integrations.pipecat import AnrFilter

    async def drive(noise_filter):
        await noise_filter.start(rate)
        late = noise_filter.latency
        answer = await noise_filter.filter((padded(audio, late) * 32768).astype("<i2").tobytes())
        await noise_filter.stop()
        return np.frombuffer(answer, "<i2").reshape(-1, audio.shape[1])[late:] / 32768

    return asyncio.run(drive(AnrFilter(channels=audio.shape[1], **options)))
