"""The file of `anr live --record`."""

import logging
import os
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from typing import BinaryIO, Self, cast

from anr.errors import AudioError, UsageError
from anr.files.formats import writing
from anr.files.formats.base import Description
from anr.files.formats.byte_io import write_all
from anr.files.formats.pcm import PcmSink
from anr.files.output import STANDARD, Output
from anr.live.live import Live
from anr.native import Floats

log = logging.getLogger(__name__)

_SLACK_BYTES = 32 << 10
"""What an encoder may hold back, and then write at once."""
_MATROSKA_SLACK_BYTES = 256 << 10
"""WebM and MKA are written some seconds at a time."""


class Recording:
    """It claims the file at once, so that a bad path is refused before any audio runs.

    A nameless file holds the room that finishing will take, whoever else fills the disk.
    """

    def __init__(self, path: Path, overwrite: bool) -> None:
        if path == STANDARD:
            raise UsageError("--record takes the name of a file")
        self._kind = writing.extension(path) or "wav"
        writing.check_choice(self._kind, None)
        self._stack = ExitStack()
        self._output = self._stack.enter_context(Output(path, overwrite))
        self._failure: AudioError | None = None
        self._frames = 0
        self._reserve: BinaryIO | None = None
        if not self._output.direct:
            with self._output.explained():
                reserve = tempfile.TemporaryFile(buffering=0, dir=self._output.folder)  # noqa: SIM115
            self._reserve = cast(BinaryIO, self._stack.enter_context(reserve))

    def start(self, live: Live) -> None:
        self._live, stats = live, live.stats
        audio = Description("WAV", "FLOAT", stats.sample_rate, stats.channels)
        audio = writing.describe_output(audio, self._kind, writing.Wishes(), [])
        with self._output.explained():
            sink = writing.open_sink(self._output.file, audio, self._output.folder)
        self._sink = self._stack.enter_context(closing(sink))
        if audio.sample_rate != stats.sample_rate:
            from anr.files.formats.resampling import ResamplingSink

            log.warning("the recording is converted to %s Hz", f"{audio.sample_rate:,}")
            self._sink = ResamplingSink(sink, stats.sample_rate, audio)
        self._is_plain = isinstance(sink, PcmSink)
        self._slack = _MATROSKA_SLACK_BYTES if audio.container in ("WEBM", "MKA") else _SLACK_BYTES

    def catch_up(self) -> None:
        """A full disk ends the recording, but not the call."""
        block = self._live.read()
        if self._failure or not len(block):
            return
        try:
            with self._output.explained():
                self._write(block.reshape(len(block), -1))
        except (AudioError, BrokenPipeError) as error:
            self._failure = AudioError(str(error))
            log.warning("%s; the audio goes on unrecorded", error)

    def finish(self) -> None:
        """Keep all that was recorded, and then raise if that is not everything."""
        self.catch_up()
        if self._failure and (self._output.direct or not self._frames):
            raise self._failure
        if self._reserve:
            self._reserve.close()
        with self._output.explained():
            self._sink.finish()
        self._output.publish()
        if lost := self._live.stats.unread_frames:
            log.warning("the recording lacks %d frames, as the disk was too slow", lost)
        if self._failure:
            seconds = self._frames / self._live.stats.sample_rate
            raise AudioError(f"{self._failure}; it has the first {seconds:,.1f} s")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._stack.close()

    def _write(self, block: Floats) -> None:
        if self._reserve is None:
            self._sink.write(block)
            return
        file = self._output.file
        needed = self._slack + block.nbytes
        if not self._is_plain:  # The copy of all that is encoded, and an index of it.
            needed += (self._sink.spooled_bytes() + os.fstat(file.fileno()).st_size) * 51 // 50
        # An encoder cannot finish after a failed write, so the room for this one is tried first.
        _resize(self._reserve, needed + self._slack + block.nbytes)
        _resize(self._reserve, needed)
        end = file.tell()
        try:
            self._sink.write(block)
        except OSError:
            if self._is_plain:
                file.truncate(file.seek(end))
            raise
        self._frames += len(block)


def _resize(file: BinaryIO, size: int) -> None:
    """It grows by random bytes, since a file system may give zeros no room."""
    if (more := size - file.seek(0, os.SEEK_END)) > 0:
        write_all(file, os.urandom(more))
    else:
        file.truncate(size)
