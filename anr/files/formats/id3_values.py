"""Turns ID3's numbered genres and split dates into the plain text that other formats hold."""

import io
import re
from functools import cache

from anr.files.formats.base import Tags

_NO_GENRE = 255
_MOST_GENRES = 16
"""Further ones stay as they are, so that a huge tag takes little time."""
_REFERENCE = r"\d{1,3}|RX|CR"
_REFERENCES_AND_TEXT = re.compile(rf"((?:\((?:{_REFERENCE})\)){{0,{_MOST_GENRES}}})(.*)", re.DOTALL)
_WORDS = {"RX": "Remix", "CR": "Cover"}
_SILENT_MP3 = b"\xff\xfb\x90\0".ljust(417, b"\0") * 3


def genres(values: list[str]) -> list[str]:
    """Version 4 writes `17`, and the earlier ones `(17)`, `(17)(9)` or `(17)Punk rock`."""
    found: list[str] = []
    for value in values[:_MOST_GENRES]:
        _, references, text, _ = _REFERENCES_AND_TEXT.split(value, maxsplit=1)
        found += [*re.findall(_REFERENCE, references), re.sub(r"^\(\(", "(", text)]
    return [*dict.fromkeys(map(_in_words, found)), *values[_MOST_GENRES:]]


@cache
def genre_name(number: int) -> str:
    """From FFmpeg's list, which it gives out only through a file. Empty if it has no such name."""
    if number >= _NO_GENRE:
        return ""
    import av  # Most WAV files need no PyAV.

    tag = b"TAG".ljust(127, b"\0") + bytes([number])
    with av.open(io.BytesIO(_SILENT_MP3 + tag), "r", "mp3") as file:
        return file.metadata.get("genre", "")


def with_whole_date(tags: Tags) -> Tags:
    """Before version 4, the year, the day (DDMM) and the time (HHMM) each have a frame."""
    four_digits = {name: text for name, text in tags if re.fullmatch("[0-9]{4}", text)}
    year = four_digits.get("DATE")
    day, time = (four_digits.get(name) or four_digits.get(name[:3]) for name in ("TDAT", "TIME"))
    if not (year and day):
        return tags
    date = f"{year}-{day[2:]}-{day[:2]}" + (f"T{time[:2]}:{time[2:]}" if time else "")
    parts = {("TDAT", day), ("TDA", day), ("TIME", time), ("TIM", time)}
    return [("DATE", date) if tag == ("DATE", year) else tag for tag in tags if tag not in parts]


def _in_words(genre: str) -> str:
    if re.fullmatch("[0-9]{1,3}", genre):
        return genre_name(int(genre)) or genre
    return _WORDS.get(genre, genre)
