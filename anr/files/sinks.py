"""Puts the steps between the denoiser and an output's encoder in order."""

import tempfile
import threading
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, cast

from anr.files.edits import Edits
from anr.files.formats import writing
from anr.files.formats.base import Description, Metadata, NewTrack, Sink
from anr.files.formats.rates import converted_length


@dataclass
class Opener:
    """Opens the sinks of one output. `stack` closes them, and `folder` takes nameless files."""

    stack: ExitStack
    folder: Path | None
    kind: str
    edits: Edits
    warnings: list[str]
    cancelled: threading.Event

    def open(self, file: BinaryIO, sample_rate: int, output: Description) -> Sink:
        """The first step, which takes audio at `sample_rate`.

        Loudness comes after the change of rate, which moves the peaks. Each step is imported only
        when it is needed, since both load PyAV.
        """
        sink = self.stack.enter_context(closing(writing.open_sink(file, output, self.folder)))
        if (target := self.edits.loudness) is not None:
            from anr.files.loudness import LoudnessSink

            part = self.edits.part.frames(sample_rate)
            start = converted_length(part.start, sample_rate, output.sample_rate)
            part = range(
                start, start + converted_length(len(part), sample_rate, output.sample_rate)
            )
            sink = LoudnessSink(
                sink, output, target, part, self.folder, self.warnings, self.cancelled
            )
            self.stack.callback(sink.close)
        if sample_rate != output.sample_rate:
            from anr.files.formats.resampling import ResamplingSink

            sink = ResamplingSink(sink, sample_rate, output)
        return sink

    def open_track(self, main: Description, track: Description, wishes: writing.Wishes) -> Sink:
        """For a further sound track, which the output of `main` then takes in place of the old."""
        own, others = track.metadata.streams, main.metadata.streams
        assert own and others
        labels = Metadata(
            track_tags=track.metadata.track_tags, disposition=track.metadata.disposition
        )
        alone = replace(track, metadata=labels, sound_tracks=1)
        output = writing.describe_output(alone, self.kind, wishes, self.warnings)
        nameless = tempfile.TemporaryFile(buffering=0, dir=self.folder)  # noqa: SIM115
        file = cast(BinaryIO, self.stack.enter_context(nameless))
        others.replaced[own.own] = NewTrack(file, output, own.start)
        return self.open(file, track.sample_rate, output)
