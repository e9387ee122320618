"""The engines against the reference stage by stage, and the quality of what comes out."""

import numpy as np
import pytest

import anr
from anr.backends.reference.channel import Channel
from anr.backends.slots import SlotShape
from anr.backends.tensorrt import sections
from anr.bench import quality
from anr.model.load import load
from anr.model.plan import INPUTS, OUTPUTS, Op
from tests.support import data
from tests.support.signals import EQUAL_DB, snr, speech_like


@pytest.mark.parametrize("lanes", [1, 16], ids=["fused", "products"])
@pytest.mark.parametrize("archive", [data.dfn3_archive, data.dfn3_ll_archive])
def test_every_tensor_and_state_of_the_engines_matches_the_reference(bound, archive, lanes):
    plan = load(archive()).plan
    channel = Channel(plan)
    with anr.Denoiser(archive(), "tensorrt") as denoiser:
        slots = denoiser._open_slots(SlotShape(lanes))
        for count, hop in enumerate(speech_like(0.08).reshape(-1, 480), 1):
            slots.buffers.input[0, 0], slots.buffers.jobs[0, 0] = hop, (1, count == 1, 0, 0, 0)
            slots.run()
            stages = channel.step(plan, hop)

        expected = {n: stages[n] for n in [*INPUTS, *OUTPUTS, *sections.scratch_sizes(plan, False)]}
        for d in filter(lambda d: d.state, plan.dispatches):
            state = channel._network_state[d.state]
            expected[d.state] = state[::-1].transpose(1, 2, 0) if d.op is Op.TAP_SUM else state
        address_of = slots._tensors.addresses(parity=count % 2)
        with slots.device.current():
            found = {n: slots._streams[0].read(address_of(n), x.shape) for n, x in expected.items()}
    assert len(found) >= 19
    # TF32's errors add up in the GRUs' states, which reach 54.7 dB while the sound stays above 70.
    bounds = {n: 50 if n in plan.states and bound < 100 and lanes > 2 else bound for n in expected}
    assert not {n: db for n, x in expected.items() if not (db := snr(x, found[n])) > bounds[n]}


@pytest.mark.parametrize("shape", [SlotShape(1), SlotShape(16), SlotShape(1, 8)], ids=str)
def test_fp16_is_close_and_survives_the_loudest_input(bound, denoisers, shape):
    noisy = speech_like(0.16).reshape(-1, shape.depth * 480)

    def run(denoiser, audio):
        outputs, slots = [], denoiser._open_slots(shape)
        for index, piece in enumerate(audio):
            slots.buffers.input[0, 0] = piece
            slots.buffers.jobs[0, 0] = (shape.depth, index == 0, 0, 0, 0)
            slots.run()
            outputs.append(slots.buffers.output[0, 0].copy())
        return np.array(outputs)

    with anr.Denoiser(backend="tensorrt", precision="fp16") as half:
        assert 55 < snr(run(denoisers("reference"), noisy), run(half, noisy)) < 100
        assert np.isfinite(run(half, 1e6 * np.sign(noisy))).all()


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_mean_pesq_of_the_21_pairs_as_clips_and_as_live_streams(denoisers, precision):
    names = sorted(path.name for path in data.shared("audio", "noisy").iterdir())
    clean, noisy = ([data.shared_audio("audio", s, n) for n in names] for s in ("clean", "noisy"))
    assert len(names) == 21
    with anr.Denoiser(backend="tensorrt", precision=precision) as denoiser:
        clips = denoiser.denoise_many(noisy, 48000)
        pool = denoiser.pool(len(names))
        pool.active[[pool.open() for _ in names]] = True
        length = -(-(max(map(len, noisy)) + pool.latency) // 480) * 480
        audio = np.stack([np.pad(clip, (0, length - len(clip))) for clip in noisy])
        for hops in np.split(audio, length // 480, axis=1):
            pool.input[:] = hops
            pool.step()
            hops[:] = pool.output
    streams = [row[1440:][: len(clip)] for row, clip in zip(audio, noisy, strict=True)]
    exact = denoisers("cpu").denoise_many(noisy, 48000)
    for outputs in (clips, streams):
        worst = min(map(snr, exact, outputs))
        scores = [quality.score(*pair, 48000)["pesq"] for pair in zip(clean, outputs, strict=True)]
        print(f"{precision}: PESQ {np.mean(scores):.4f}, worst clip {worst:.1f} dB")
        assert np.mean(scores) == pytest.approx(3.108, abs=0.01)
        assert worst > EQUAL_DB["tensorrt"]
