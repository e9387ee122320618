"""What becomes of metadata when the output's container is not the input's."""

import re
from dataclasses import replace

from anr.files.formats import aiff, caf, comments, id3, riff
from anr.files.formats.base import Metadata

_M4A_TAGS = {"TITLE", "ARTIST", "ALBUMARTIST", "ALBUM", "COMPOSER", "DATE", "COMMENT", "GENRE"}
_M4A_TAGS |= {"COPYRIGHT", "GROUPING", "LYRICS", "DESCRIPTION", "TRACKNUMBER", "DISCNUMBER"}
_MOV_TAGS = {"TITLE", "ARTIST", "ALBUM", "DATE", "COMMENT", "GENRE", "COPYRIGHT"}
_TAKEN = {"WAV": set(riff.INFO_NAMES), "RF64": set(riff.INFO_NAMES), "M4A": _M4A_TAGS}
_TAKEN |= {"MOV": _MOV_TAGS, "AU": set(), "W64": set(), "RAW": set()}
"""The tags that a container has names for. The others take any."""
_TAKE_CHAPTERS = ("M4A", "MOV", "MKA", "WEBM")
_NOT_MISSED = re.compile("SOFTWARE|CREATION_TIME")
"""Programs add these by themselves."""
_TAG_CHUNKS = (b"NAME", b"AUTH", b"ANNO", b"(c) ", b"udta", b"meta", b"info", *id3.CHUNKS)
"""What these hold is among the tags and the extras."""
_MOST_TAGS_NAMED = 8
_COUNT_FRAMES = {b"cue ", b"smpl", b"plst", b"acid", b"cart", b"bext", b"iXML", b"cue sheet"}
_COUNT_FRAMES |= {b"MARK", b"INST", b"mark", b"regn", b"inst"}
"""The chunks that give places or times as numbers of frames."""


def metadata_for(container: str, old: Metadata, lost: list[str]) -> Metadata:
    """Adds to `lost` the name of all that stays behind."""
    new = Metadata()
    dropped: dict[str, None] = {}
    for kind, body in old.leading + old.trailing:
        if kind not in _TAG_CHUNKS and not (kind == b"LIST" and body.startswith(b"INFO")):
            lost.append(kind.decode().strip())
    lost += [extra for extra in old.extras if extra != "other sound tracks"]
    if container in _TAKE_CHAPTERS:
        new.chapters = old.chapters
    elif old.chapters:
        lost.append("chapters")
    for name, text in old.tags:
        if (meaning := comments.stands_for(name)) and container not in ("FLAC", "OGG"):
            lost.append(meaning)
        elif name.upper() in _TAKEN.get(container, [name.upper()]):
            new.tags.append((name, text))
        elif text and not _NOT_MISSED.fullmatch(name.upper()):
            dropped[ascii(name.lower())[1:-1][:40]] = None
    if dropped:
        more = ", ..." if len(dropped) > _MOST_TAGS_NAMED else ""
        lost.append(f"tags ({', '.join(list(dropped)[:_MOST_TAGS_NAMED])}{more})")
    if container in ("WAV", "RF64"):
        new.leading = riff.info_chunks(new.tags)
    elif container == "AIFF":
        new.trailing = aiff.tag_chunks(new.tags)
    elif container == "CAF":
        new.leading = caf.tag_chunks(new.tags)
    elif container in ("MP3", "AAC"):
        new.before = id3.pack(new.tags)
    return new


def metadata_of_part(container: str, old: Metadata) -> Metadata:
    """For a part of a recording, which chapters, markers and other tracks would not fit."""
    tags = [(name, text) for name, text in old.tags if not comments.stands_for(name)]
    return metadata_for(container, Metadata(tags), [])


def metadata_at_new_rate(old: Metadata, lost: list[str]) -> Metadata:
    """Adds to `lost` the name of all that would be wrong at another sample rate."""
    lost += [
        name.decode().strip() for name, _ in old.leading + old.trailing if name in _COUNT_FRAMES
    ]
    leading, trailing = (
        [chunk for chunk in chunks if chunk.name not in _COUNT_FRAMES]
        for chunks in (old.leading, old.trailing)
    )
    return replace(old, leading=leading, trailing=trailing, links=[])
