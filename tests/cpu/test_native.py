"""The cpu back end with no Python: under sanitizers, 16 lanes wide, and on an emulated Arm."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from anr.backends.cpu import instruction_sets
from anr.model import plan_file
from anr.model.plan import Op
from tests.cpu import plans
from tests.support import programs
from tests.support.programs import ADDRESS, ARM, THREAD
from tests.support.signals import snr, speech_like

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent


@cache
def backend_check(flavour):
    wide = [HERE / "sixteen_lanes.cpp"] if flavour is ADDRESS else []
    flags = ["-ffp-contract=off", "-Wno-psabi"]
    return programs.build(flavour, "backend_check", HERE / "backend_check.cpp", *wide, flags=flags)


def run(flavour, mode, plan, clip, folder, *arguments):
    (folder / "plan").write_bytes(plan_file.pack(plan))
    clip.tofile(folder / "clip")
    flavour.run(backend_check(flavour), mode, folder / "plan", folder / "clip", *arguments)


def check_kernels(flavour, names, plan, hops, streams, folder):
    clip = speech_like(1)[: 480 * hops]
    run(flavour, "kernels", plan, clip, folder, folder, streams)
    expected = plans.reference_output(plan, clip)
    for name in names:
        assert snr(expected, np.fromfile(folder / f"{name}-fp32", "f4")) >= 100, name
        assert 55 <= snr(expected, np.fromfile(folder / f"{name}-fp16", "f4")) < 120, name
        assert 30 <= snr(expected, np.fromfile(folder / f"{name}-int8", "f4")) < 100, name


def test_every_path_is_clean_under_sanitizers(dfn3, tmp_path):
    names = [*instruction_sets(), "sixteen"]
    names += ["avx512-alone"] if "avx512" in names else []
    check_kernels(ADDRESS, names, dfn3.plan, 8, 2, tmp_path)
    check_kernels(ADDRESS, names, plans.dense_plan(6144, 33, op=Op.GRU), 3, 2, tmp_path)
    for seed in range(6):
        check_kernels(ADDRESS, names, plans.random_plan(seed), 5, 10, tmp_path)


def test_the_host_is_clean_under_sanitizers_at_odd_rates_and_blocks(tmp_path):
    run(ADDRESS, "host", plans.random_plan(2), speech_like(0.5), tmp_path)


@pytest.mark.parametrize("flavour", [ADDRESS, THREAD], ids=lambda flavour: flavour.name)
def test_threads_and_swaps_are_clean_under_sanitizers(flavour, tmp_path):
    plan = plan_file.unpack((HERE.parent / "model/version-1.plan").read_bytes())
    run(flavour, "swap", plan, speech_like(1.2), tmp_path)


def test_an_unknown_operation_or_activation_is_refused():
    program = programs.build(ADDRESS, "unknown_check", HERE / "unknown_check.cpp")
    ADDRESS.run(program, HERE.parent / "model/version-1.plan")


def test_arm(dfn3, tmp_path):
    """The emulator's default processor has the dot product instructions."""
    check_kernels(ARM, ["neon", "portable"], dfn3.plan, 7, 1, tmp_path)
    for seed in range(2):
        check_kernels(ARM, ["neon", "portable"], plans.random_plan(seed), 4, 5, tmp_path)


def test_an_arm_processor_without_dot_products(tmp_path, monkeypatch):
    monkeypatch.setenv("QEMU_CPU", "cortex-a53")
    check_kernels(ARM, ["neon"], plans.random_plan(0), 4, 5, tmp_path)
