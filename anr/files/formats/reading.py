"""Opens a source by what a file holds, whatever its name."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import BinaryIO, cast

from anr.errors import AudioError, UsageError
from anr.files.formats import pcm, wav_header
from anr.files.formats.base import Description, Metadata, Source, check_track
from anr.files.formats.byte_io import Input
from anr.files.formats.wav_source import WavFormat, WavSource
from anr.processing.options import MAX_CHANNELS, check_sample_rate, whole_number

SIGNATURE_BYTES = 16

_SIGNATURES = (
    rb"(RIFF|RIFX|RF64|BW64).{4}(WAVE|AVI )|riff\.\x91|FORM.{4}(AIF|8SVX|MAUD)|caff|\.snd|NIST_1A"
    rb"|fLaC|OggS|ID3[\x02-\x04]|\xff[\xe2\xe3\xf2-\xf5\xfa-\xfd][\x10-\xef]|\xff[\xf0\xf1\xf8\xf9]"
    rb"|.{4}(ftyp|moov|mdat|wide)|\x1aE\xdf\xa3|FLV\x01|0&\xb2u\x8ef|#!AMR|wvpk|TTA1|MAC |\.SoX"
    rb"|nut/multi|Creative Voice"
)
_STREAM_SIGNATURES = rb"G[\x40-\x5f].[\x10-\x3f]|\0\0\x01\xba|\x0bw|\x7f\xfe\x80\x01|\x06\x0e\+4"
"""MPEG streams, AC-3, DTS and MXF. These are too short to pick the audio out of a folder by."""


@dataclass(frozen=True)
class RawFormat:
    """What a file with no header holds."""

    name: str
    sample_rate: int
    channels: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", self.name.lower())
        if self.name not in pcm.RAW_NAMES:
            raise UsageError(
                f"unknown raw format {self.name!r}; choose from {', '.join(pcm.RAW_NAMES)}"
            )
        check_sample_rate(self.sample_rate)
        whole_number("channels", self.channels, 1, MAX_CHANNELS)


def looks_like_audio(start: bytes) -> bool:
    return re.match(_SIGNATURES, start, re.DOTALL) is not None


@contextmanager
def open_source(
    file: Input, raw: RawFormat | None = None, track: int | None = None
) -> Iterator[Source]:
    with ExitStack() as stack:
        source = _open_raw(file, raw) if raw else _open(file, stack, track)
        stack.callback(source.close)
        check_track(track or 0, source.description.sound_tracks)
        yield source


def open_track(audio: Description, number: int) -> Source:
    """Another sound track of a file that is open, even if that came through a pipe."""
    if not audio.metadata.streams:
        raise UsageError(f"of {audio.container} files, anr takes one sound track at a time")
    from anr.files.formats.av_source import AvSource

    return AvSource(audio.metadata.streams.file, track=number)


def _open_raw(file: Input, raw: RawFormat) -> Source:
    subtype = pcm.RAW_NAMES[raw.name]
    frames = None if file.size is None else file.size // (pcm.WIDTHS[subtype] * raw.channels)
    return pcm.PcmSource(file, Description("RAW", subtype, raw.sample_rate, raw.channels, frames))


def _open(file: Input, stack: ExitStack, track: int | None) -> Source:
    start = file.peek(SIGNATURE_BYTES)
    if not start:
        raise AudioError("it is empty")
    header, known = None, looks_like_audio(start)
    if _is_wav(start):
        header = wav_header.read_header(file)
        if not (fmt := WavFormat.of(header)).compressed:
            return WavSource(file, header, fmt)
    elif file.size is None and not known and not re.match(_STREAM_SIGNATURES, start, re.DOTALL):
        raise AudioError("it is not audio in a format that anr knows; for raw samples give --raw")
    extension = os.path.splitext(str(file.file.name))[1][1:].lower()
    if file.size is None:
        file = _spooled(file, stack)

    # Imported here because plain WAV, the usual case, does without their start-up time.
    from anr.files.formats import outer_tags, w64
    from anr.files.formats.views import Window

    whole, outer = Window.of(file).cut(file.position), Metadata()
    if start == w64.MAGIC and (source := w64.open_uncompressed(file)):
        return source
    size = 0 if header else outer_tags.read_before(whole, outer)
    if size and _is_wav(whole.read_at(size, 12)):
        file.seek(file.position + size)
        source = _open(file, stack, track)
        source.description.metadata.tags += outer.tags
        source.description.metadata.extras += outer.extras
        source.description.metadata.before += outer.before
        return source

    from anr.files.formats import compressed

    if header:
        return compressed.open_wav(file, header, fmt)
    return compressed.open_file(whole, extension, known, track)


def _is_wav(start: bytes) -> bool:
    return start[:4] in wav_header.MAGICS and b"WAVE".startswith(start[8:12])


def _spooled(pipe: Input, stack: ExitStack) -> Input:
    """The rest of a pipe in a nameless file, since compressed formats need to seek."""
    file = stack.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
    pipe.copy_rest(cast(BinaryIO, file))
    file.seek(0)
    return Input(file)
