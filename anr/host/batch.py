"""Denoises whole clips in memory: together in the batch driver, or one through a stream."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

import numpy as np

from anr import native
from anr.backends.slots import Slots
from anr.host.stream import Stream
from anr.native import Floats, ffi, lib
from anr.processing import samples
from anr.processing.options import StreamOptions
from anr.resource import Resource


class Batcher(Resource):
    """Runs batches of clips, one after another, on slots that it owns."""

    _known_as = "Denoiser"

    def __init__(self, slots: Slots, threads: int) -> None:
        super().__init__()
        self.slots, self._threads = self._cleanup.enter_context(slots), threads
        self._under_way = self._cleanup.enter_context(ExitStack())

    def denoise(
        self, clips: Sequence[Floats], sample_rate: int, options: StreamOptions
    ) -> list[Floats]:
        outputs = [np.empty_like(clip) for clip in clips]
        lanes = [
            (native.floats(clip) + channel, native.floats(output) + channel, len(clip), channels)
            for clip, output in zip(clips, outputs, strict=True)
            for channels in [samples.channel_count(clip)]
            for channel in range(channels if len(clip) else 0)
        ]
        with self._in_use(), self.slots._in_use(), self._under_way:
            batch = native.created(
                lib.shim_batch_create(
                    self.slots.handle,
                    ffi.new("shim_lane[]", lanes),
                    len(lanes),
                    sample_rate,
                    options.dry,
                    options.post_filter_strength,
                    self._threads,
                )
            )
            self._under_way.callback(lib.shim_batch_destroy, batch)
            # Coming back to Python after each round lets signals through, whose handlers may close.
            while (status := lib.shim_batch_step(batch)) == lib.SHIM_PENDING and not self.closed:
                pass
            self._check_open()
            if status == lib.SHIM_BAD_SAMPLE:
                _refuse_bad_samples(clips)
            if status != lib.SHIM_OK:
                raise self.slots.failure()
        return outputs


def stream_clips(
    clips: Sequence[Floats],
    open_stream: Callable[[int], Stream],
    least_seconds: Callable[[int], float],
) -> list[Floats]:
    """One clip after another, through a stream for each channel count."""
    _refuse_bad_samples(clips)
    with ExitStack() as opened:
        streams = {
            channels: opened.enter_context(open_stream(channels))
            for channels in {samples.channel_count(clip) for clip in clips}
        }
        return [
            stream_clip(streams[channels], clip, least_seconds(channels))
            for clip in clips
            for channels in [samples.channel_count(clip)]
        ]


def stream_clip(stream: Stream, clip: Floats, least_seconds: float) -> Floats:
    """The aligned result of a stream that is fed at least that much audio at a time."""
    step = round(max(least_seconds, 10) * stream.sample_rate)  # Ctrl-C gets in between the steps.
    output = np.empty((len(clip) + stream.latency, *clip.shape[1:]), np.float32)
    last = len(clip) // step * step
    for start in range(0, last, step):
        output[start : start + step] = stream.process(clip[start : start + step])
    output[last:] = stream.flush(clip[last:])
    return output[stream.latency :]


def _refuse_bad_samples(clips: Sequence[Floats]) -> None:
    for index, clip in enumerate(clips):
        samples.refuse_bad_samples(clip, f" of clip {index}" if len(clips) > 1 else "")
