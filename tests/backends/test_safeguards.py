"""Every back end applies the safeguards as the reference does, in slots of every kind."""

from functools import cache

import numpy as np
import pytest

from anr.backends import select
from anr.backends.base import BackendOptions
from anr.backends.slots import SlotShape
from anr.model.constants import HOP
from anr.model.load import load
from tests.support import backends, hard_audio
from tests.support.signals import EQUAL_DB, snr

HOPS = 900
MAKERS = (*hard_audio.AT_ONCE, hard_audio.pause)


@cache
def clips():
    """All but the pause are short, and padded with digital silence."""
    made = [make(HOPS if make is hard_audio.pause else 200) for make in MAKERS]
    return np.stack([np.pad(clip, (0, HOPS * HOP - len(clip))) for clip in made])


def play(name, shape, kinds, safeguards=True):
    """The output of the slots that are given the clips `kinds`, each up to its padding."""
    audio, output = clips()[kinds], np.zeros((len(kinds), HOPS * HOP), np.float32)
    hops = np.where(np.equal(kinds, len(MAKERS) - 1), HOPS, 200)
    backend = select.open_named(name, load(), BackendOptions())
    with backend, backend.open_slots(shape) as slots:
        jobs = slots.buffers.jobs[0]
        for first in range(0, hops.max(), shape.depth):
            part = slice(first * HOP, (first + shape.depth) * HOP)
            jobs["hops"], jobs["fresh"] = (first < hops) * shape.depth, first == 0
            jobs["safeguards"], slots.buffers.input[0] = safeguards, audio[:, part]
            slots.run(0)
            output[first < hops, part] = slots.buffers.output[0, first < hops]
    return output


@cache
def wanted():
    return play("reference", SlotShape(len(MAKERS), 100), list(range(len(MAKERS))))


@pytest.mark.parametrize("name", backends.FAST)
@pytest.mark.parametrize(
    ("capacity", "depth"),
    [(1, 1), (5, 1), (10, 1), (1, 100), (10, 20)],
    ids=["stream", "channels", "pool", "clip", "clips"],
)
def test_a_back_end_agrees_with_the_reference(name, capacity, depth):
    for first in range(0, len(MAKERS), capacity):
        kinds = [(first + slot) % len(MAKERS) for slot in range(capacity)]
        for kind, output in zip(kinds, play(name, SlotShape(capacity, depth), kinds), strict=True):
            assert snr(wanted()[kind], output) > EQUAL_DB[name], MAKERS[kind].__name__


def test_each_clip_sets_a_safeguard_off():
    unguarded = play("cpu", SlotShape(len(MAKERS), 100), list(range(len(MAKERS))), False)
    assert max(map(snr, wanted(), unguarded)) < 45
