"""Writes all but WAV and raw: encodes into a nameless file, and copies that with the metadata."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, cast

from anr.files.formats import containers
from anr.files.formats.base import Description, Metadata, Sink
from anr.files.formats.byte_io import write_all
from anr.files.formats.encoder import Encoder
from anr.files.formats.views import Window
from anr.native import Floats

_FOR_SNDFILE = {"AIFF", "AU", "CAF", "W64", "FLAC"}


class EncodedSink(Sink):
    """The nameless files are in `folder`."""

    def __init__(self, file: BinaryIO, audio: Description, folder: Path | None) -> None:
        self._file, self._audio, self._folder = file, audio, folder
        self._links = audio.metadata.links
        self._links_begun = 0
        self._frames = self._link_start = 0
        self._begin()
        write_all(file, audio.metadata.before)

    def spooled_bytes(self) -> int:
        return os.fstat(self._bare.fileno()).st_size

    def write(self, block: Floats) -> None:
        while self._links_begun < len(self._links):
            start, tags = self._links[self._links_begun]
            if (count := start - self._frames) >= len(block):
                break
            self._encode(block[:count])
            block = block[count:]
            self._links_begun += 1
            if start > self._link_start:
                self._end()
                self._begin()
            self._audio = replace(
                self._audio, metadata=Metadata(tags, after=self._audio.metadata.after)
            )
        self._encode(block)

    def finish(self) -> None:
        self._end()
        write_all(self._file, self._audio.metadata.after)

    def close(self) -> None:
        self._stack.close()

    def _encode(self, block: Floats) -> None:
        self._encoder.write(block)
        self._frames += len(block)

    def _begin(self) -> None:
        """Start the file, or the next link of an Ogg chain."""
        self._link_start = self._frames
        with ExitStack() as stack:
            self._bare = stack.enter_context(self._nameless())
            self._encoder = stack.enter_context(closing(_open_encoder(self._bare, self._audio)))
            self._stack = stack.pop_all()

    def _end(self) -> None:
        audio, bare = replace(self._audio, frames=self._frames), self._bare
        self._encoder.finish()
        self.clipped += self._encoder.clipped
        if audio.metadata.tracks or (audio.codec == "VORBIS" and audio.container != "OGG"):
            from anr.files.formats import av_muxing

            bare = self._stack.enter_context(self._nameless())
            av_muxing.remux(Window.of_written(self._bare), bare, audio)
        containers.copy_with_metadata(Window.of_written(bare), self._file, audio)
        self._stack.close()

    @contextmanager
    def _nameless(self) -> Iterator[BinaryIO]:
        with tempfile.TemporaryFile(buffering=0, dir=self._folder) as file:
            yield cast(BinaryIO, file)


def _open_encoder(file: BinaryIO, audio: Description) -> Encoder:
    """Each library is imported only for the formats that need it."""
    if audio.codec == "VORBIS" or (audio.container in _FOR_SNDFILE and audio.codec != "ALAC"):
        from anr.files.formats.sndfile_encoder import SndfileEncoder

        return SndfileEncoder(file, audio)
    from anr.files.formats.av_encoder import AvEncoder

    return AvEncoder(file, audio)
