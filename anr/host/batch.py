"""Denoises whole clips in memory, many at once. native/signal/clip_batch.hpp does the work."""

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from anr import native
from anr.backends.slots import Slots
from anr.errors import OutOfMemoryError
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
        self,
        clips: Sequence[Floats],
        sample_rate: int,
        options: StreamOptions,
        totals: Sequence[native.Pointer] | None = None,
        delayed: bool = False,
    ) -> list[Floats]:
        """The results are aligned with the clips or, if `delayed`, as late as a stream's output."""
        options.check_post_filter(self.slots.has_post_filter)
        outputs = [np.empty_like(clip) for clip in clips]
        described = [
            (
                native.floats(clip),
                native.floats(output),
                len(clip),
                samples.channel_count(clip),
                sums,
            )
            for clip, output, sums in zip(
                clips, outputs, totals or [ffi.NULL] * len(clips), strict=True
            )
        ]
        settings = (
            sample_rate,
            options.switches,
            options.dry,
            options.post_filter_strength,
            delayed,
        )
        with self._in_use(), self.slots._in_use(), self._under_way:
            batch = native.created(
                lib.shim_clip_batch_create(
                    self.slots.handle,
                    ffi.new("shim_clip[]", described),
                    len(clips),
                    ffi.new("shim_clip_settings *", settings),
                    self._threads,
                )
            )
            self._under_way.callback(lib.shim_clip_batch_destroy, batch)
            # Coming back to Python after each round lets signals through, whose handlers may close.
            while (
                status := lib.shim_clip_batch_step(batch)
            ) == lib.SHIM_PENDING and not self.closed:
                pass
            self._check_open()
            if status == lib.SHIM_BAD_SAMPLE:
                samples.refuse_bad_clips(clips)
            if status < 0:
                raise OutOfMemoryError("not enough memory for a batch of these clips")
            if status != lib.SHIM_OK:
                raise self.slots.failure()
        return outputs
