"""A batch of clips through a chain gives each clip what a stream of that chain gives."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import anr
from anr.host.runner import Runner
from anr.processing.options import StreamOptions
from tests.support.signals import speech_like, through_stream

STAGES = [
    "denoise",
    "denoise:bypass=true",
    "denoise:link_channels=true,keep_quiet_speech=true,atten_limit_db=20",
    "gain:db=60",
    "highpass",
    "gate",
    "limiter",
    "limiter:bypass=true",
]
AUDIO = np.stack([speech_like(0.1, seed=seed) for seed in range(3)], axis=1)


@given(
    st.lists(st.sampled_from(STAGES), min_size=1, max_size=5),
    st.lists(st.tuples(st.sampled_from([0, 1, 999, 4800]), st.integers(1, 3)), max_size=5),
    st.sampled_from([8000, 44100, 48000]),
    st.integers(1, 3),
)
def test_any_stages_give_what_a_stream_gives(stages, shapes, rate, threads):
    clips = [AUDIO[:frames, :channels] for frames, channels in shapes]
    with anr.Chain(stages, "spectral", threads=threads) as chain:
        results = Runner(chain).clips(clips, rate, StreamOptions())
        for clip, result in zip(clips, results, strict=True):
            with chain.stream(rate, clip.shape[1]) as stream:
                np.testing.assert_array_equal(result, through_stream(stream, clip, []))
