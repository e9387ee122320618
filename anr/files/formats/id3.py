"""ID3v2 tags, versions 2 to 4. Their frames are copied as they are, but for the stale ones."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from anr.files.formats import comments, id3_values
from anr.files.formats.base import Metadata, Tags

START = rb"ID3[\x02-\x04]\0[\0\x10\x20\x40\x80\xc0][\0-\x7f]{4}"
CHUNKS = (b"id3 ", b"ID3 ")
"""The names under which WAV and AIFF hold such a tag."""

_HEADER_BYTES = 10
_UNSYNCHRONISED, _EXTENDED, _HAS_FOOTER = 0x80, 0x40, 0x10
_SIZE_SHIFTS = (21, 14, 7, 0)
_ENCODINGS = {b"\1": "utf-16", b"\2": "utf-16-be"}
_FRAME_NAME = re.compile(rb"[A-Z][A-Z0-9]{2}[A-Z0-9 ]?")
_TEXT_FRAMES = {
    "TITLE": "TIT2 TT2",
    "ARTIST": "TPE1 TP1",
    "ALBUMARTIST": "TPE2 TP2",
    "ALBUM": "TALB TAL",
    "COMPOSER": "TCOM TCM",
    "DATE": "TDRC TYER TYE",
    "GENRE": "TCON TCO",
    "COPYRIGHT": "TCOP TCR",
    "PUBLISHER": "TPUB TPB",
    "TRACKNUMBER": "TRCK TRK",
    "DISCNUMBER": "TPOS TPA",
    "ENCODED_BY": "TENC TEN",
    "LANGUAGE": "TLAN TLA",
    "COMMENT": "COMM COM",
    "LYRICS": "USLT ULT",
}
"""The frames that stand for each tag. The first is that of version 4, which anr writes."""
_TAG_NAMES = {frame: name for name, frames in _TEXT_FRAMES.items() for frame in frames.split()}
_WITH_LANGUAGE = ("COMM", "COM", "USLT", "ULT")
_USER_TEXT = ("TXXX", "TXX")
_EXTRAS = {"APIC": "cover art", "PIC": "cover art", "CHAP": "chapters", "CTOC": "chapters"}
# Loudness, places in the old bytes, and the old encoder.
_STALE_FRAMES = {
    "RVA2",
    "RVAD",
    "RVA",
    "RGAD",
    "XRVA",
    "MLLT",
    "MLL",
    "ASPI",
    "SEEK",
    "TSIZ",
    "TSI",
}
_STALE_FRAMES |= {"TSSE", "TSS"}
_STALE_PRIVATE = (b"PeakValue\0", b"AverageLevel\0")


class _Frame(NamedTuple):
    name: str
    body: bytes
    whole: bytes


def size(start: bytes) -> int:
    """The size of the tag that begins with these ten bytes, or 0."""
    if len(start) < _HEADER_BYTES or start[:3] != b"ID3" or start[3] > 4:
        return 0
    return _number(start[6:10]) + _HEADER_BYTES * (2 if start[5] & _HAS_FOOTER else 1)


def read(tag: bytes, metadata: Metadata) -> bytes:
    """Add a tag's text to the metadata, and return the tag without what no longer holds."""
    if not size(tag):
        return tag
    frames, rest = _frames(tag)
    kept, tags = [], []
    for frame in frames:
        name, value = _named_text(frame)
        private = frame.name == "PRIV" and frame.body.startswith(_STALE_PRIVATE)
        if private or frame.name in _STALE_FRAMES or comments.is_stale(name):
            continue
        kept.append(frame.whole)
        if name:
            tags.append((name, value))
        else:
            metadata.extras.append(_EXTRAS.get(frame.name, f"{frame.name} tag"))
    metadata.tags += id3_values.with_whole_date(tags)
    if len(kept) == len(frames):
        return tag
    body = b"".join(kept) + rest
    flags = tag[5] & _UNSYNCHRONISED if tag[3] == 4 else 0
    return tag[:5] + bytes([flags]) + _packed_size(body) + body


def pack(tags: Tags) -> bytes:
    """A tag of version 4, or nothing."""
    frames = b""
    for name, value in comments.joined(tags).items():
        frame = _TEXT_FRAMES.get(name, "TXXX")[:4]
        start = "XXX\0" if frame in _WITH_LANGUAGE else f"{name}\0" if frame == "TXXX" else ""
        body = f"\3{start}{value}".encode()  # 3 stands for UTF-8.
        frames += frame.encode() + _packed_size(body) + bytes(2) + body
    return frames and b"ID3\4\0\0" + _packed_size(frames) + frames


def _frames(tag: bytes) -> tuple[list[_Frame], bytes]:
    """The frames, and what follows the last that can be made out."""
    version, flags, data = tag[3], tag[5], tag[_HEADER_BYTES:][: _number(tag[6:10])]
    if flags & _UNSYNCHRONISED and version < 4:
        data = data.replace(b"\xff\0", b"\xff")
    if flags & _EXTENDED and version > 2:
        data = data[_number(data[:4]) + (4 if version == 3 else 0) :]
    frames = list(_split(data, version))
    return frames, data[sum(len(frame.whole) for frame in frames) :]


def _split(data: bytes, version: int) -> Iterator[_Frame]:
    width, header = (3, 6) if version == 2 else (4, 10)
    start = 0
    while _FRAME_NAME.fullmatch(name := data[start : start + width]):
        field = data[start + width : start + 2 * width]
        if len(field) < width:
            return
        # Version 4 uses seven bits of each byte, which some writers overlook.
        plain = version < 4 or max(field) > 0x7F
        end = start + header + (int.from_bytes(field) if plain else _number(field))
        if end > len(data):
            return
        body, flags = data[start + header : end], data[start + 9] if version == 4 else 0
        body = body.replace(b"\xff\0", b"\xff") if flags & 2 else body
        yield _Frame(name.decode().strip(), body[4:] if flags & 1 else body, data[start:end])
        start = end


def _named_text(frame: _Frame) -> tuple[str, str]:
    """Two empty strings for a frame that is not text."""
    has_language = frame.name in _WITH_LANGUAGE
    if not has_language and frame.name[0] != "T":
        return "", ""
    data, encoding = frame.body[4 if has_language else 1 :], _ENCODINGS.get(frame.body[:1])
    text = data.decode(encoding, "replace") if encoding else comments.text(data)
    values = text.replace("\ufeff", "").split("\0")
    name = _TAG_NAMES.get(frame.name, frame.name)
    if has_language or frame.name in _USER_TEXT:
        name = values.pop(0) or name
    elif name == "GENRE":
        values = id3_values.genres(values)
    return name, ";".join(filter(None, values))


def _number(field: bytes) -> int:
    return sum((byte & 0x7F) << shift for byte, shift in zip(field, _SIZE_SHIFTS, strict=False))


def _packed_size(data: bytes) -> bytes:
    return bytes(len(data) >> shift & 0x7F for shift in _SIZE_SHIFTS)
