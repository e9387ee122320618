"""Each instruction set and precision, on the published models and on shapes that fit no vector."""

import re

import numpy as np
import pytest

import anr
from anr.backends.cpu import instruction_sets
from anr.backends.slots import SlotShape
from tests.cpu import plans
from tests.cpu.running import open_backend, run_alone, run_clips, trace
from tests.support import data
from tests.support.command import run_anr
from tests.support.signals import snr, speech_like, through_stream

BOUNDS = pytest.mark.parametrize(
    ("precision", "bound"), [("fp32", 100), ("fp16", 65), ("int8", 30)]
)


@BOUNDS
def test_goldens(isa, precision, bound):
    names = ["noisy/p232_001.flac", "noisy/p232_130.flac", "noisy/p257_390.flac", "noisy_snr0.wav"]
    clips = [data.shared_audio("audio", name) for name in names]
    with anr.Denoiser(backend="cpu", precision=precision) as denoiser:
        assert re.search(rf"\({isa}(-vnni|-dot)?\)$", denoiser.device)
        for name, clean in zip(names, denoiser.denoise_many(clips, 48000), strict=True):
            golden = name.removeprefix("noisy/").partition(".")[0] + ".dfn3.wav"
            assert snr(data.shared_audio("golden", golden), clean) >= bound, name


@BOUNDS
def test_low_latency_golden(isa, precision, bound):
    noisy = data.shared_audio("audio", "noisy/p257_390.flac")
    with anr.Denoiser(data.dfn3_ll_archive(), "cpu", precision=precision) as denoiser:
        clean = denoiser.denoise(noisy, 48000)
        streamed = through_stream(denoiser.stream(), noisy[:9600], [480] * 20)
    assert snr(data.shared_audio("golden", "p257_390.dfn3_ll.wav"), clean) >= bound
    np.testing.assert_array_equal(streamed[:9000], clean[:9000])


@pytest.mark.parametrize("seed", range(12))
def test_random_networks_match_the_reference_in_any_company(isa, seed):
    plan, clip = plans.random_plan(seed), speech_like(0.12, seed=seed)
    with open_backend(plans.as_model(plan)) as backend:
        alone = run_alone(backend, clip)
        with backend.open_slots(SlotShape(seed + 1, depth=1 + seed % 5)) as slots:
            together = run_clips(slots, [clip] * (seed + 1))
    assert snr(plans.reference_output(plan, clip), alone) >= 100
    np.testing.assert_array_equal(together, [alone] * (seed + 1))


@pytest.mark.parametrize("scale", [1, 1e-4, 1e-7, 1e4])
def test_fp16_is_fp32_with_weights_rounded_to_the_nearest_half(isa, scale):
    plan, clip = plans.random_plan(0), speech_like(0.05)
    weight = plan.weights["coefs.weight"]
    plan = plans.with_weights(plan, {"coefs.weight": weight * np.float32(scale)})
    dense = [d for d in plan.dispatches if d.op.name in ("LINEAR", "GRU")]
    names = [name for d in dense for name in (d.weight, d.recurrent) if name]
    rounded = plans.with_weights(
        plan, {n: plan.weights[n].astype("f2").astype("f4") for n in names}
    )
    with (
        open_backend(plans.as_model(plan), "fp16") as half,
        open_backend(plans.as_model(rounded)) as full,
    ):
        np.testing.assert_array_equal(run_alone(half, clip), run_alone(full, clip))


def test_a_weight_beyond_fp16_is_refused():
    plan = plans.random_plan(0)
    plan = plans.with_weights(plan, {"mask.weight": np.full_like(plan.weights["mask.weight"], 7e4)})
    with pytest.raises(anr.Error, match="too large for fp16; use fp32"):
        open_backend(plans.as_model(plan), "fp16")


def test_activations_are_exact_from_tiny_to_huge(isa):
    """With no weights, a layer gives the activation of its bias."""
    plan = next(p for p in map(plans.random_plan, range(99)) if "coefs.bias" in p.weights)
    sizes = np.geomspace(1e-20, 1e20, 80).tolist() + np.linspace(0.01, 12, 400).tolist()
    bias = np.float32([*sizes, *np.negative(sizes)])
    changed = {"coefs.weight": 0 * plan.weights["coefs.weight"], "coefs.bias": bias}
    coefs = trace(plans.as_model(plans.with_weights(plan, changed)), speech_like(0.03))["coefs"]
    np.testing.assert_allclose(coefs[-1], np.tanh(bias.astype(float)), rtol=4e-7)


def test_the_fastest_instruction_set_is_the_default(monkeypatch):
    monkeypatch.delenv("ANR_CPU_ISA", raising=False)
    with anr.Denoiser(backend="cpu") as denoiser:
        assert denoiser.device.endswith(f"({instruction_sets()[0]})")
    assert instruction_sets()[-1] == "portable"


def test_an_instruction_set_that_the_machine_lacks_is_a_clear_error():
    lacking = "neon" if "neon" not in instruction_sets() else "avx2"
    result = run_anr("bench", "--backend", "cpu", env={"ANR_CPU_ISA": lacking})
    assert result.returncode == 1
    message = " ".join(result.stderr.split())
    assert f"ANR_CPU_ISA asks for '{lacking}'" in message
    assert f"choose from {', '.join(instruction_sets())}" in message
