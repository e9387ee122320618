"""The tags that programs put around a file of any format: ID3v2, ID3v1, APE and Lyrics3."""

import struct

from anr.files.formats import comments, id3, id3_values
from anr.files.formats.base import MAX_CHUNKS, Metadata
from anr.files.formats.views import Window

_ID3V1_BYTES, _ID3V1_EXTENSION_BYTES = 128, 227
_ID3V1_FIELDS = [("TITLE", 3, 33), ("ARTIST", 33, 63), ("ALBUM", 63, 93), ("DATE", 93, 97)]
_ID3V1_FIELDS += [("COMMENT", 97, 127)]
_APE_MAGIC = b"APETAGEX"
_APE = struct.Struct("<8sIIII8x")
"""The magic, version, size without the header, number of items, and flags."""
_APE_HAS_HEADER, _APE_IS_HEADER, _APE_NOT_TEXT = 1 << 31, 1 << 29, 2
_APE_NAMES = {"YEAR": "DATE", "TRACK": "TRACKNUMBER", "ALBUM ARTIST": "ALBUMARTIST"}


def read_before(file: Window, metadata: Metadata) -> int:
    """Add the tags at the start to the metadata, and return where they end."""
    start = 0
    for _ in range(MAX_CHUNKS):
        if not (size := id3.size(file.read_at(start, 10))):
            break
        metadata.check_size(min(size, file.size))
        metadata.before += id3.read(file.read_at(start, size), metadata)
        start += size
    return min(start, file.size)


def read_after(file: Window, metadata: Metadata) -> int:
    """Add the tags at the end to the metadata, and return where they begin."""
    end = file.size
    for _ in range(MAX_CHUNKS):
        if not 0 < (size := _size_of_last(file, end)) <= end:
            break
        metadata.check_size(size)
        end -= size
        metadata.after = _read(file.read_at(end, size), metadata) + metadata.after
    return end


def read_if_all(tail: Window, metadata: Metadata) -> bool:
    """Add a tail to the metadata if it is nothing but tags, as where ID3v2 was appended."""
    found = Metadata()
    rest = tail.cut(read_before(tail, found))
    if rest.cut(0, read_after(rest, found)).size_without_padding():
        return False
    metadata.after += found.before + found.after
    metadata.tags += found.tags
    metadata.extras += found.extras
    return True


def _size_of_last(file: Window, end: int) -> int:
    footer = file.read_at(end - _APE.size, _APE.size)
    if footer.startswith(_APE_MAGIC):
        _, _, size, _, flags = _APE.unpack(footer)
        return int(size + (_APE.size if flags & _APE_HAS_HEADER else 0))
    if footer.endswith(b"LYRICS200") and footer[-15:-9].isdigit():
        return int(footer[-15:-9]) + 15
    size = id3.size(b"ID3" + footer[-7:]) if footer[-10:-7] == b"3DI" else 0
    if size and file.read_at(end - size, 3) == b"ID3":
        return size
    if file.read_at(end - _ID3V1_BYTES, 3) != b"TAG":
        return 0
    extended = _ID3V1_BYTES + _ID3V1_EXTENSION_BYTES
    return extended if file.read_at(end - extended, 4) == b"TAG+" else _ID3V1_BYTES


def _read(tag: bytes, metadata: Metadata) -> bytes:
    """Returns the tag without what no longer holds."""
    if tag[-_APE.size :].startswith(_APE_MAGIC):
        return _read_ape(tag, metadata)
    if tag.endswith(b"LYRICS200"):
        metadata.extras.append("lyrics")
    elif tag.startswith(b"TAG"):
        _read_id3v1(tag[-_ID3V1_BYTES:], metadata)
    return id3.read(tag, metadata)


def _read_id3v1(tag: bytes, metadata: Metadata) -> None:
    for name, start, stop in _ID3V1_FIELDS:
        _add_if_new(name, tag[start:stop].partition(b"\0")[0].strip(), metadata)
    end_of_comment, track, genre = tag[-3:]
    if track and not end_of_comment:
        _add_if_new("TRACKNUMBER", b"%d" % track, metadata)
    if genre:  # 0 stands for blues, but is far more often a field that nobody filled in.
        _add_if_new("GENRE", id3_values.genre_name(genre).encode(), metadata)


def _read_ape(tag: bytes, metadata: Metadata) -> bytes:
    _, version, size, count, flags = _APE.unpack(tag[-_APE.size :])
    data, position, kept = tag[-size : -_APE.size], 0, []
    for _ in range(count):
        if (name_end := data.find(b"\0", position + 8)) < 0:
            return tag
        length, kind = struct.unpack_from("<II", data, position)
        name, end = comments.text(data[position + 8 : name_end]), name_end + 1 + length
        if not comments.is_stale(name):
            kept.append(data[position:end])
            if kind & _APE_NOT_TEXT:
                metadata.extras.append("cover art" if "cover" in name.lower() else f"{name} tag")
            else:
                _add_if_new(name, data[name_end + 1 : end].replace(b"\0", b";"), metadata)
        position = end
    items = b"".join(kept)
    fields = (_APE_MAGIC, version, len(items) + _APE.size, len(kept))
    header = _APE.pack(*fields, flags | _APE_IS_HEADER) if flags & _APE_HAS_HEADER else b""
    return items and header + items + _APE.pack(*fields, flags)


def _add_if_new(name: str, value: bytes, metadata: Metadata) -> None:
    """Tags at the end mostly repeat those at the start, cut shorter."""
    name = _APE_NAMES.get(name.upper(), name.upper())
    if value and not any(name == known.upper() for known, _ in metadata.tags[:MAX_CHUNKS]):
        metadata.tags.append((name, comments.text(value)))
