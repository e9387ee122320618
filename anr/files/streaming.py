"""Takes a file of any length through a stream, while other threads read ahead and write behind."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from anr.files.cleaner import Cleaner
from anr.files.job import Outcome, Reader, Writer
from anr.host.stream import Stream
from anr.native import Floats
from anr.processing.hearing import Totals
from anr.processing.processor import Format

Progress = Callable[[int], None]
"""Is told after each block how many frames are done. It may raise to end the work."""

_LEAST_BLOCK_SAMPLES = 1 << 18
"""Enough to make the cost of handing a block from thread to thread vanish."""


def stream_file(cleaner: Cleaner, reader: Reader, writer: Writer, progress: Progress) -> Outcome:
    """Leaves the outputs finished, for the caller to publish."""
    audio = reader.description
    seconds = cleaner.block_seconds(audio.channels)
    frames = Format.checked(audio.sample_rate, audio.channels, None, seconds).max_frames
    frames *= -(-_LEAST_BLOCK_SAMPLES // (frames * audio.channels))
    totals = Totals(audio.channels)
    with (
        cleaner.stream(audio.sample_rate, audio.channels, totals) as stream,
        _helper(reader.may_stall) as reading,
        _helper(writer.may_stall) as writing,
    ):
        blocks = _read_ahead(reader, frames, reading)
        written: Future[None] | None = None
        done = 0
        for before, after in _aligned(stream, blocks, writer.needs_input):
            if written:
                written.result()
            written = writing.submit(writer.write, before, after)
            if reader.may_stall:  # A failure must not wait for the next input to be seen.
                written.result()
            done += len(after)
            progress(done)
        if written:
            written.result()
        return writing.submit(writer.finish, reader.warnings).result().with_estimate(totals)


def _read_ahead(reader: Reader, frames: int, helper: Executor) -> Iterator[Floats]:
    if reader.may_stall:
        while len(block := reader.read(frames)):
            yield block
        return
    coming = helper.submit(reader.read, frames)
    while len(block := coming.result()):
        coming = helper.submit(reader.read, frames)
        yield block


def _aligned(
    stream: Stream, blocks: Iterator[Floats], with_input: bool
) -> Iterator[tuple[Floats | None, Floats]]:
    """The output without its latency and, if wanted, the input that each part was made from."""
    early = stream.latency
    held = nothing = np.empty((0, stream.channels), np.float32)
    while True:
        block = next(blocks, nothing)
        output = stream.process(block) if len(block) else stream.flush(nothing)
        after, early = output[early:], max(early - len(output), 0)
        before = None
        if with_input:
            before, held = np.split(np.concatenate([held, block]), [len(after)])
        yield before, after
        if not len(block):
            return


def _helper(may_stall: bool) -> Executor:
    """A thread that waits on a pipe could not be stopped, so pipes stay on the caller's."""
    return _Inline() if may_stall else ThreadPoolExecutor(1, "anr-file")


class _Inline(Executor):
    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*args, **kwargs))
        return future
