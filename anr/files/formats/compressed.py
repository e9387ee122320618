"""Opens all but uncompressed WAV: with FFmpeg, or with libsndfile where FFmpeg has no decoder."""

import re
import struct
from contextlib import suppress
from dataclasses import replace

from anr.errors import AudioError
from anr.files.formats import av_files, caf, joins, riff
from anr.files.formats.av_source import AvSource
from anr.files.formats.av_track import NotAudio
from anr.files.formats.base import Chunk, Source
from anr.files.formats.byte_io import Input
from anr.files.formats.views import Window
from anr.files.formats.wav_header import WavHeader
from anr.files.formats.wav_source import WavFormat

_MISREAD_TAGS = (0x38, 0x40)
"""WAV format tags: FFmpeg takes NMS ADPCM for AMR, and reads G.721's bits in the wrong order."""
_ONLY_FFMPEG = re.compile(rb"ID3|OggS|fLaC|caff|\xff[\xe0-\xff]")
"""When FFmpeg fails on these formats, libsndfile would silently give a part or nothing."""


def open_file(file: Window, extension: str, known: bool, track: int | None) -> Source:
    """`known` says whether it begins as an audio file does."""
    start = file.read_at(0, 4)
    if start == caf.MAGIC:
        caf.check_header(file)
    try:
        if extension != "vox" or known:
            return AvSource(
                file, "" if known or extension not in av_files.HEADERLESS else extension, track
            )
        reason = ""
    except NotAudio as error:
        file.check()
        reason = str(error)
    if extension in ("mp2", "mp3") or joins.mp3_size(file):
        with suppress(NotAudio):  # FFmpeg may not recognise MPEG audio of only a few frames.
            return AvSource(file, "mp3")
    if not _ONLY_FFMPEG.match(start):
        with suppress(AudioError):
            return _open_with_libsndfile(file, "" if known else extension)
    if known:
        raise AudioError(f"it is damaged, truncated or of an unusual kind ({reason})")
    raise AudioError("it is not audio in a format that anr knows")


def open_wav(file: Input, header: WavHeader, fmt: WavFormat) -> Source:
    """The decoder gets the samples under a new header, whose sizes are right."""
    audio = range(file.position, file.size or 0)[: header.size]
    chunks = riff.pack([Chunk(b"fmt ", header.fmt)], header.order)
    beginning = struct.pack(
        f"{header.order}4sI4s{len(chunks)}s4sI",
        b"RIFF" if header.order == "<" else b"RIFX",
        min(12 + len(chunks) + len(audio), riff.NO_SIZE),
        *(b"WAVE", chunks, b"data", min(len(audio), riff.NO_SIZE)),
    )
    view = Window(file, audio, beginning)
    try:
        source = _open_with_libsndfile(view) if fmt.tag in _MISREAD_TAGS else AvSource(view)
    except AudioError as error:
        raise AudioError(f"its WAV encoding {fmt.tag:#06x} cannot be read: {error}") from None
    source.description = replace(source.description, container="WAV", metadata=header.metadata)
    source.warnings += header.warnings
    if len(audio) < (header.size or 0):
        source.warnings.append(
            f"it is truncated: it has {len(audio):,} bytes of audio of the {header.size:,} that "
            "its header promises"
        )
    return source


def _open_with_libsndfile(file: Window, extension: str = "") -> Source:
    from anr.files.formats.sndfile_source import SndfileSource

    return SndfileSource(file, extension)
