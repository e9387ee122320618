"""Drives the cpu back end's slots directly."""

from collections import defaultdict

import numpy as np

from anr.backends.base import BackendOptions
from anr.backends.cpu import CpuBackend, CpuSlots
from anr.backends.slots import SlotShape
from anr.native import ffi
from tests.cpu.plans import DRY, POST_FILTER


def open_backend(model, precision="fp32"):
    return CpuBackend(model, BackendOptions(precision=precision))


def run_clips(slots, clips, hops_for=lambda slot: 1 << 30, fresh=True):
    """Clip i runs in slot i, which is given at most `hops_for(i)` hops in each round."""
    buffers, shape = slots.buffers, slots.shape
    outputs, done, bank = [np.empty_like(clip) for clip in clips], [0] * len(clips), 0
    while any(start < len(clip) for start, clip in zip(done, clips, strict=True)):
        pieces = [
            clip[done[slot] :][: 480 * min(shape.depth, hops_for(slot))]
            for slot, clip in enumerate(clips)
        ]
        buffers.jobs[bank] = 0
        for slot, piece in enumerate(pieces):
            buffers.input[bank, slot, : len(piece)] = piece
            starts = fresh and done[slot] == 0
            buffers.jobs[bank, slot] = (len(piece) // 480, starts, False, DRY, POST_FILTER)
        slots.run(bank)
        for slot, piece in enumerate(pieces):
            outputs[slot][done[slot] :][: len(piece)] = buffers.output[bank, slot, : len(piece)]
            done[slot] += len(piece)
        bank = (bank + 1) % shape.banks
    return outputs


def run_alone(backend, clip):
    with backend.open_slots(SlotShape(1)) as slots:
        return run_clips(slots, [clip])[0]


def trace(model, clip, precision="fp32"):
    """Every tensor that the back end makes, flattened, with time as the first axis."""
    seen = defaultdict(list)

    @ffi.callback("void(char*, float*, int32_t)")
    def probe(name, values, count):
        seen[ffi.string(name).decode()].append(
            np.frombuffer(ffi.buffer(values, 4 * count)[:], "f4")
        )

    with (
        open_backend(model, precision) as backend,
        CpuSlots(backend, SlotShape(1, len(clip) // 480), probe) as slots,
    ):
        slots.buffers.input[0, 0] = clip
        slots.buffers.jobs[0, 0] = (slots.shape.depth, True, False, 0, 0)
        slots.run()
    stages = {name: np.array(rows) for name, rows in seen.items()}
    for name in ("spec", "spec_out"):
        real, imaginary = np.hsplit(stages[name], 2)
        stages[name] = (real + 1j * imaginary)[:, :481]
    return stages
