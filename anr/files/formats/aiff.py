"""The chunks of AIFF files: markers, comments and tags, which libsndfile would drop."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

from anr.errors import AudioError
from anr.files.formats import caf, comments, id3, pcm, riff
from anr.files.formats.base import MAX_CHUNKS, Chunk, Description, Metadata, Tags
from anr.files.formats.byte_io import write_all
from anr.files.formats.views import Window

_NOT_COPIED = {b"COMM", b"SSND", b"FVER", b"PEAK", b"FLLR", b"CHAN", b"wave"}
_TEXT_CHUNKS = {b"NAME": "TITLE", b"AUTH": "ARTIST", b"ANNO": "COMMENT", b"(c) ": "COPYRIGHT"}
_PLACEHOLDERS = range(0x7E000000, 0x80000001)
"""The sizes that sox writes to a pipe."""


def end(file: Window) -> int | None:
    """Where the last chunk ends, or None if the audio has no size."""
    position = None
    for name, body in _chunks(file):
        if name == b"SSND" and (len(body) <= 8 or len(body) in _PLACEHOLDERS):
            return None
        if name == b"FORM" or (name != b"SSND" and body.stop > file.size):
            break
        position = body.stop
    return position


def read_metadata(file: Window, metadata: Metadata) -> None:
    plain: Tags = []
    for name, place in _chunks(file):
        if place.stop > file.size or (name == b"SSND" and len(place) <= 8):
            break
        if name in _NOT_COPIED:
            continue
        metadata.check_size(len(place))
        body = file.read_at(place.start, len(place))
        if name in id3.CHUNKS:
            body = id3.read(body, metadata)
        elif name in _TEXT_CHUNKS:
            plain.append((_TEXT_CHUNKS[name], comments.text(body.rstrip(b"\0"))))
        metadata.trailing.append(Chunk(name, body))
    known = comments.joined(metadata.tags)
    metadata.tags += [tag for tag in plain if tag[0] not in known]


def tag_chunks(tags: Tags) -> list[Chunk]:
    texts = comments.joined(tags)
    plain = [Chunk(name, texts[tag].encode()) for name, tag in _TEXT_CHUNKS.items() if tag in texts]
    return [*plain, Chunk(b"ID3 ", id3.pack(tags))] if texts else []


def copy_with_metadata(bare: Window, file: BinaryIO, audio: Description) -> None:
    places = {name: body.start for name, body in _chunks(bare)}
    header = bytearray(bare.read_at(0, places[b"SSND"]))
    if audio.layout:
        header[-8:-8] = riff.pack([Chunk(b"CHAN", caf.pack_layout(audio.layout))], ">")
    data = bare.cut(places[b"SSND"])
    chunks = bytes(data.size % 2) + riff.pack(audio.metadata.trailing, ">")
    if (size := len(header) + data.size + len(chunks)) > riff.NO_SIZE:
        raise AudioError("AIFF cannot hold more than 4 GB; write WAV or FLAC")
    struct.pack_into(">I", header, 4, size - 8)
    # libsndfile counts the byte that pads audio of an odd size as audio.
    frames, width = audio.frames or 0, pcm.WIDTHS.get(audio.subtype, 1)
    struct.pack_into(">I", header, places[b"COMM"] + 2, frames)
    struct.pack_into(">I", header, len(header) - 4, 8 + frames * audio.channels * width)
    write_all(file, bytes(header))
    data.copy_to(file)
    write_all(file, chunks)


def _chunks(file: Window) -> Iterator[tuple[bytes, range]]:
    position = 12
    for _ in range(MAX_CHUNKS):
        header = file.read_at(position, 8)
        if len(header) < 8 or not riff.is_name(header[:4]):
            return
        name, size = struct.unpack(">4sI", header)
        yield name, range(position + 8, position + 8 + size)
        position += 8 + size + size % 2
