"""The pages of Ogg files (RFC 3533): their tags, and where they end."""

import struct
import zlib
from collections.abc import Iterator
from itertools import chain, takewhile
from typing import BinaryIO, NamedTuple

from anr.files.formats import comments, flac
from anr.files.formats.base import MAX_METADATA_BYTES, Description, Metadata
from anr.files.formats.byte_io import write_all
from anr.files.formats.views import Window

MAGIC = b"OggS"

WAV_ORDER = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 5, 3, 4],
    7: [0, 2, 1, 6, 5, 3, 4],
    8: [0, 2, 1, 7, 5, 6, 3, 4],
}
"""For each channel of a WAV file, its place in Vorbis, where the two differ."""

_HEADER = struct.Struct("<4sBBqIIIB")
_LARGEST_PAGE = _HEADER.size + 255 + 255 * 255
_CONTINUED, _FIRST, _LAST = 1, 2, 4
_FLAC = b"\x7fFLAC"
_SOUND = (b"\x01vorbis", b"OpusHead", b"Speex   ", _FLAC)
_COMMENT_MAGICS = {"VORBIS": b"\x03vorbis", "OPUS": b"OpusTags"}
_REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class _Page(NamedTuple):
    flags: int
    granule: int
    serial: int
    lacing: bytes
    body: bytes
    number: int = 0

    @property
    def size(self) -> int:
        return _HEADER.size + len(self.lacing) + sum(self.lacing)


def headers_end(file: Window) -> int:
    """Where the first pages of its streams end. Any later such page begins another link."""
    return sum(page.size for page in takewhile(lambda page: page.flags & _FIRST, _pages(file)))


def end(file: Window) -> int | None:
    """Where the last page ends, which is past the file's end if that page is not whole."""
    start = max(file.size - 2 * _LARGEST_PAGE, 0)
    if (found := file.read_at(start, file.size).rfind(MAGIC + b"\0")) < 0:
        return None
    last = file.cut(start + found)
    page = next(_pages(last), None)
    whole = page and _pack(page, page.number) == last.read_at(0, page.size)
    return start + found + page.size if page and whole else file.size + 1


def only_page(file: Window) -> int | None:
    """The length in frames, if there is one stream and all its audio is on one page."""
    pages = (page for page in _pages(file) if page.granule > 0)
    first = next(pages, None)
    is_only = first and first.flags & _LAST and next(pages, None) is None
    return first.granule if first and is_only else None


def is_damaged(file: Window) -> bool:
    """FFmpeg skips a bad or missing page, and near either end its timestamps do not show that."""
    position = 0
    following: dict[int, int] = {}
    for page in _pages(file):
        whole = _pack(page, page.number) == file.read_at(position, page.size)
        if not whole or following.get(page.serial, page.number) != page.number:
            return True
        if page.granule > 0 or page.serial in following:  # A broadcast may be joined at any page.
            following[page.serial] = page.number + 1
        position += page.size
    return MAGIC in file.read_at(position, 2 * _LARGEST_PAGE)


def read_metadata(file: Window, metadata: Metadata) -> None:
    """Reads the tags and pictures of the first sound track."""
    firsts = takewhile(lambda page: page.flags & _FIRST, _pages(file))
    if not (first := next((page for page in firsts if page.body.startswith(_SOUND)), None)):
        return
    pages = (page for page in _pages(file) if page.serial == first.serial)
    if first.body.startswith(_FLAC):
        for packet in _packets(pages, 1 + max(int.from_bytes(first.body[7:9]), 1))[1:]:
            flac.read_block(packet, metadata)
    else:
        for packet in _packets(pages, 2)[1:2]:
            magic = next(filter(packet.startswith, _COMMENT_MAGICS.values()), b"")
            metadata.tags = comments.unpack(packet.removeprefix(magic)) + metadata.tags


def copy_with_metadata(bare: Window, file: BinaryIO, audio: Description) -> None:
    if audio.metadata.tracks:  # FFmpeg has written the tags of them all.
        bare.copy_to(file)
        return
    pages = _pages(bare)
    first = next(pages)
    _, *packets = _packets(pages, 2 if audio.codec == "VORBIS" else 1)
    if audio.codec == "FLAC":
        packets = flac.pack_blocks(audio)
        first = first._replace(body=first.body[:7] + len(packets).to_bytes(2) + first.body[9:])
    else:
        tags = _COMMENT_MAGICS[audio.codec] + comments.pack(audio.metadata.tags)
        packets.insert(0, tags + (b"\1" if audio.codec == "VORBIS" else b""))
    headers = [first, *(page for packet in packets for page in _paged(packet, first.serial))]
    for number, page in enumerate(chain(headers, pages)):
        write_all(file, _pack(page, number))


def _pages(file: Window) -> Iterator[_Page]:
    position = 0
    while len(start := file.read_at(position, _HEADER.size + 255)) >= _HEADER.size:
        magic, _, flags, granule, serial, number, _, segments = _HEADER.unpack_from(start)
        if magic != MAGIC:
            return
        lacing = start[_HEADER.size :][:segments]
        position += _HEADER.size + segments
        yield _Page(flags, granule, serial, lacing, file.read_at(position, sum(lacing)), number)
        position += sum(lacing)


def _packets(pages: Iterator[_Page], count: int) -> list[bytes]:
    """The next packets, taking no more pages than hold them."""
    packets, packet = [], bytearray()
    for page in pages:
        position = 0
        for size in page.lacing:
            packet += page.body[position : position + size]
            position += size
            if size < 255:
                packets.append(bytes(packet))
                packet.clear()
        if len(packets) >= count or len(packet) > MAX_METADATA_BYTES:
            break
    return packets


def _paged(packet: bytes, serial: int) -> Iterator[_Page]:
    lacing = b"\xff" * (len(packet) // 255) + bytes([len(packet) % 255])
    for start in range(0, len(lacing), 255):
        granule = 0 if start + 255 >= len(lacing) else -1  # -1: no packet ends on the page.
        body = packet[start * 255 : (start + 255) * 255]
        yield _Page(_CONTINUED if start else 0, granule, serial, lacing[start : start + 255], body)


def _pack(page: _Page, number: int) -> bytes:
    def with_checksum(checksum: int) -> bytes:
        fields = (page.flags, page.granule, page.serial, number, checksum, len(page.lacing))
        return _HEADER.pack(MAGIC, 0, *fields) + page.lacing + page.body

    # Ogg's CRC is zlib's with the bits in the other order, and with no inversions.
    mirrored = zlib.crc32(with_checksum(0).translate(_REVERSED_BITS), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return with_checksum(int(f"{mirrored:032b}"[::-1], 2))
