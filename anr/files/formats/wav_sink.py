"""Writes WAV files with the chunks of their source, as RF64 once they pass 4 GB."""

import struct
from typing import BinaryIO

from anr.files.formats import pcm, riff
from anr.files.formats.base import Chunk, Description
from anr.files.formats.byte_io import can_rewind, write_all

MAX_RIFF_BYTES = 0xFFFF0000 - 1
"""Just under 4 GB, below the sizes that readers take for placeholders."""

_DS64 = struct.Struct("<QQQI")
_TAGS = {"FLOAT": riff.FLOAT, "DOUBLE": riff.FLOAT, "ALAW": riff.ALAW, "ULAW": riff.ULAW}


class WavSink(pcm.PcmSink):
    def __init__(self, file: BinaryIO, description: Description) -> None:
        super().__init__(file, description)
        metadata = description.metadata
        self._frame_bytes = pcm.WIDTHS[description.subtype] * description.channels
        self._rewinds = can_rewind(file)
        # Where the header cannot be mended, a reader may take all that follows it for audio.
        leading = metadata.leading + ([] if self._rewinds else metadata.trailing)
        if metadata.before:  # Few programs would find a WAV behind such a tag.
            leading.append(Chunk(b"id3 ", metadata.before))
        self._leading = riff.pack(leading)
        self._fmt = riff.pack([Chunk(b"fmt ", pack_format(description))])

        size = (description.frames or 0) * self._frame_bytes if description.exact else None
        self._promised = size, len(self._trailing())
        self._room_for_ds64 = description.container == "RF64" or (
            self._rewinds
            if size is None
            else self._riff_size(size, self._promised[1]) > MAX_RIFF_BYTES
        )
        write_all(file, self._header(*self._promised))

    def finish(self) -> None:
        trailing = self._trailing()
        if self._rewinds or self._description.exact:
            write_all(self._file, bytes(self._size % 2) + trailing)
        if self._rewinds and (self._size, len(trailing)) != self._promised:
            end = self._file.tell()
            self._file.seek(0)
            write_all(self._file, self._header(self._size, len(trailing)))
            self._file.seek(end)
        if self._rewinds:
            write_all(self._file, self._description.metadata.after)

    def _trailing(self) -> bytes:
        return riff.pack(self._description.metadata.trailing) if self._rewinds else b""

    def _riff_size(self, size: int, trailing: int) -> int:
        """Without the ds64 chunk."""
        chunks = len(self._fmt) + len(self._fact(0)) + len(self._leading) + trailing
        return 4 + chunks + 8 + size + size % 2

    def _header(self, size: int | None, trailing: int) -> bytes:
        """The header has one length for any size, so that it can be written over at the end."""
        frames = riff.NO_SIZE if size is None else size // self._frame_bytes
        first = [Chunk(b"JUNK", bytes(_DS64.size))] if self._room_for_ds64 else []
        magic, riff_size, data_size = b"RIFF", riff.NO_SIZE, riff.NO_SIZE
        if size is not None:
            whole = self._riff_size(size, trailing) + len(riff.pack(first))
            if first and (whole > MAX_RIFF_BYTES or self._description.container == "RF64"):
                magic, first = b"RF64", [Chunk(b"ds64", _DS64.pack(whole, size, frames, 0))]
            else:
                riff_size, data_size = whole, size
        start = struct.pack("<4sI4s", magic, riff_size, b"WAVE") + riff.pack(first)
        data = struct.pack("<4sI", b"data", data_size)
        return start + self._fmt + self._fact(frames) + self._leading + data

    def _fact(self, frames: int) -> bytes:
        """All but integers need this chunk."""
        if self._description.subtype not in _TAGS:
            return b""
        return struct.pack("<4sII", b"fact", 4, min(frames, riff.NO_SIZE))


def pack_format(audio: Description) -> bytes:
    """The body of the fmt chunk."""
    frame_bytes = pcm.WIDTHS[audio.subtype] * audio.channels
    tag, bits = _TAGS.get(audio.subtype, riff.PCM), 8 * pcm.WIDTHS[audio.subtype]
    rates = (audio.sample_rate, audio.sample_rate * frame_bytes)
    fields = struct.pack("<HIIHH", audio.channels, *rates, frame_bytes, bits)
    if audio.layout is None:
        return struct.pack("<H", tag) + fields + (b"" if tag == riff.PCM else bytes(2))
    guid = riff.AMBISONIC_GUID_TAIL if audio.ambisonic else riff.GUID_TAIL
    extension = struct.pack("<HHII", 22, bits, audio.layout, tag) + guid
    return struct.pack("<H", riff.EXTENSIBLE) + fields + extension
