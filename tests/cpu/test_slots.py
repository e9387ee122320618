"""A slot's samples depend on its own input and weights, and on nothing else."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import anr
from anr.backends.reference.channel import Channel
from anr.backends.slots import SlotShape
from tests.cpu import plans
from tests.cpu.running import open_backend, run_alone, run_clips
from tests.support.signals import snr, speech_like

AUDIO = speech_like(2)


@pytest.fixture(scope="module")
def small():
    with open_backend(plans.as_model(plans.random_plan(2))) as backend:
        yield backend


@given(
    lengths=st.lists(st.integers(0, 110), min_size=1, max_size=14),
    depth=st.sampled_from([1, 2, 7, 48, 49, 200]),
    banks=st.integers(1, 2),
    threads=st.integers(1, 7),
    random=st.randoms(use_true_random=True),
)
def test_shape_threads_and_neighbours_never_change_a_bit(
    small, lengths, depth, banks, threads, random
):
    clips = [AUDIO[100 * slot :][: 480 * hops] for slot, hops in enumerate(lengths)]
    with small.open_slots(SlotShape(len(clips) + 1, depth, banks, threads)) as slots:
        run_clips(slots, [AUDIO[:2400]] * len(clips))  # Leaves states that a fresh job must drop.
        outputs = run_clips(slots, clips, lambda _: random.choice([0, 1, 3, depth, depth]))
    for clip, output in zip(clips, outputs, strict=True):
        np.testing.assert_array_equal(output, run_alone(small, clip))


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_dfn3_gives_the_same_bits_as_a_stream_a_file_and_a_pool(dfn3, isa, precision):
    with open_backend(dfn3, precision) as backend:
        alone = run_alone(backend, AUDIO[:48000])
        with backend.open_slots(SlotShape(1, 100, threads=3)) as slots:
            np.testing.assert_array_equal(run_clips(slots, [AUDIO[:48000]])[0], alone)
        with backend.open_slots(SlotShape(50, threads=2)) as slots:
            np.testing.assert_array_equal(
                run_clips(slots, [AUDIO[:2400]] * 50), [alone[:2400]] * 50
            )


@pytest.mark.parametrize("hops_before", [4, 5])
def test_a_swap_keeps_the_state_and_nothing_of_the_old_weights(hops_before):
    """The GRUs work ahead, in a way that alternates from hop to hop."""
    old = plans.random_plan(2)
    new = plans.with_weights(old, {name: -weight for name, weight in old.weights.items()})
    before, after = np.split(AUDIO[:4800], [480 * hops_before])
    channel = Channel(old)
    expected = [
        channel.step(plan, hop, plans.DRY, plans.POST_FILTER)["output"]
        for plan, part in ((old, before), (new, after))
        for hop in part.reshape(-1, 480)
    ]
    with open_backend(plans.as_model(old)) as first, first.open_slots(SlotShape(1)) as slots:
        with open_backend(plans.as_model(new)) as second:
            switch = slots.prepare_swap(second)
            outputs = run_clips(slots, [before])
            switch()
        first.close()
        outputs += run_clips(slots, [after], fresh=False)
    assert snr(np.concatenate(expected), np.concatenate(outputs)) >= 100


def test_a_swap_to_other_layers_is_refused(small):
    with (
        small.open_slots(SlotShape(1)) as slots,
        open_backend(plans.as_model(plans.random_plan(5))) as other,
    ):
        with pytest.raises(anr.Error, match="other layers"):
            slots.prepare_swap(other)
        clip = AUDIO[:2400]
        np.testing.assert_array_equal(run_clips(slots, [clip])[0], run_alone(small, clip))


def test_denormals_are_flushed_inside_and_the_callers_mode_is_kept(small):
    tiny = np.full(4800, 1e-39, np.float32)
    assert not run_alone(small, tiny).any()
    assert (tiny * np.float32(0.5)).view(np.uint32).all()
