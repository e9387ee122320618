"""Writes FLAC, AIFF, MP3, Ogg and others through libsndfile, and puts their metadata back."""

import os
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, cast

import numpy as np
import soundfile

from anr.errors import AudioError
from anr.files.formats import aiff, flac, mp3, ogg
from anr.files.formats.base import Description, Sink
from anr.files.formats.byte_io import Input
from anr.files.formats.views import CheckedFile
from anr.native import Floats
from anr.processing import samples

_COPIERS = {
    "AIFF": aiff.copy_with_metadata,
    "FLAC": flac.copy_with_metadata,
    "MP3": mp3.copy_with_metadata,
    "OGG": ogg.copy_with_metadata,
}
_BITS = {"PCM_S8": 8, "PCM_U8": 8, "PCM_16": 16, "ULAW": 16, "ALAW": 16, "PCM_24": 24, "PCM_32": 32}
_TEXT_TAGS = ("title", "artist", "album", "comment", "date", "genre", "copyright", "tracknumber")
_LIMITS = {
    "FLAC": "up to 8 channels at up to 655,350 Hz",
    "MP3": "1 or 2 channels at 8, 11.025, 12, 16, 22.05, 24, 32, 44.1 or 48 kHz",
    "OPUS": "8, 12, 16, 24 or 48 kHz",
    "VORBIS": "up to 255 channels at up to 200,000 Hz",
}
_PIECE = 1 << 15
"""Frames a call. The Vorbis encoder puts them on its stack."""


class SndfileSink(Sink):
    """Encodes into a nameless file in `folder`, then copies that with the metadata spliced in."""

    def __init__(self, file: BinaryIO, description: Description, folder: Path | None) -> None:
        self._file, self._audio = file, description
        self._copy = _COPIERS.get(description.container)
        order = ogg.WAV_ORDER.get(description.channels) if description.container == "OGG" else None
        self._order = None if order is None else np.argsort(order)
        self._frames = 0
        with ExitStack() as stack:
            if self._copy:
                self._bare = stack.enter_context(tempfile.TemporaryFile(buffering=0, dir=folder))
            self._view = CheckedFile(cast(BinaryIO, self._bare) if self._copy else file)
            self._sound = stack.enter_context(self._open())
            self._stack = stack.pop_all()

    def spooled_bytes(self) -> int:
        return os.fstat(self._bare.fileno()).st_size if self._copy else 0

    def write(self, block: Floats) -> None:
        if self._order is not None:
            block = block.take(self._order, axis=1)
        for start in range(0, len(block), _PIECE):
            try:
                self._sound.write(self._rounded(block[start : start + _PIECE]))
            except soundfile.LibsndfileError as error:
                raise self._refusal(error) from None
            self._view.check()
        self._frames += len(block)

    def finish(self) -> None:
        self._sound.close()
        self._view.check()
        if not self._frames and self._audio.subtype in ("OPUS", "MPEG_LAYER_III"):
            raise AudioError("there is no audio, which MP3 and Opus cannot hold; write WAV or FLAC")
        if self._copy:
            self._bare.seek(0)
            self._copy(Input(self._bare), self._file, replace(self._audio, frames=self._frames))

    def close(self) -> None:
        self._stack.close()

    def _open(self) -> soundfile.SoundFile:
        audio, metadata = self._audio, self._audio.metadata
        if audio.subtype == "VORBIS" and (audio.sample_rate > 200_000 or audio.channels > 255):
            raise self._refusal(None)  # libsndfile would crash.
        try:
            sound = soundfile.SoundFile(
                self._view,
                "w",
                audio.sample_rate,
                audio.channels,
                audio.subtype,
                format=audio.container,
            )
        except soundfile.LibsndfileError as error:
            self._view.check()
            raise self._refusal(error) from None
        if audio.container in ("AIFF", "CAF") and not metadata.leading + metadata.trailing:
            for name, text in metadata.tags:
                if name.lower() in _TEXT_TAGS and text:
                    setattr(sound, name.lower(), text)
        return sound

    def _rounded(self, block: Floats) -> samples.Samples:
        """For some formats libsndfile would round down, or wrap."""
        bits = _BITS.get(self._audio.subtype)
        if bits is None:
            return block
        self.clipped += int(np.count_nonzero(np.abs(block) > 1))
        if bits in (8, 24):
            block = np.rint(block * 2.0 ** (bits - 1)) / 2.0 ** (bits - 1)
        return samples.from_float(block, np.dtype(np.int16 if bits == 16 else np.int32))

    def _refusal(self, error: soundfile.LibsndfileError | None) -> AudioError:
        audio = self._audio
        name = audio.subtype if audio.container == "OGG" else audio.container
        limit = f"it takes {_LIMITS[name]}" if name in _LIMITS else error and error.error_string
        return AudioError(
            f"{name} cannot hold {audio.channels} channel(s) at {audio.sample_rate:,} Hz "
            f"({limit}); write WAV instead"
        )
