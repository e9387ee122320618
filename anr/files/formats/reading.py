"""Opens a source by what a file holds, whatever its name."""

import importlib.util
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import BinaryIO, cast

from anr.errors import AudioError, UsageError
from anr.extras import install_command
from anr.files.formats import pcm, w64, wav_header
from anr.files.formats.base import Description, Source
from anr.files.formats.byte_io import Input
from anr.files.formats.wav_source import WavFormat, WavSource
from anr.processing.options import MAX_CHANNELS, check_sample_rate, whole_number

SIGNATURE_BYTES = 16

_FOR_PYAV = rb".{4}(ftyp|moov|mdat|wide)|\x1aE\xdf\xa3|RIFF.{4}AVI |\xff[\xf0\xf1\xf8\xf9]|FLV\x01"
_FOR_PYAV += rb"|0&\xb2u\x8ef|#!AMR|wvpk"
_FOR_SNDFILE = rb"(RIFF|RIFX|RF64|BW64).{4}WAVE|fLaC|OggS|FORM.{4}AIF|ID3[\x02-\x04]|caff|\.snd"
_FOR_SNDFILE += rb"|NIST_1A|riff\.\x91|\xff[\xe2\xe3\xf2\xf3\xfa\xfb][\x10-\xef]"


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
    return re.match(_FOR_SNDFILE + b"|" + _FOR_PYAV, start, re.DOTALL) is not None


@contextmanager
def open_source(file: Input, raw: RawFormat | None = None) -> Iterator[Source]:
    with ExitStack() as stack:
        source = _open_raw(file, raw) if raw else _open(file, stack)
        yield stack.enter_context(closing(source))


def _open_raw(file: Input, raw: RawFormat) -> Source:
    subtype = pcm.RAW_NAMES[raw.name]
    frames = None if file.size is None else file.size // (pcm.WIDTHS[subtype] * raw.channels)
    return pcm.PcmSource(file, Description("RAW", subtype, raw.sample_rate, raw.channels, frames))


def _open(file: Input, stack: ExitStack) -> Source:
    start = file.peek(SIGNATURE_BYTES)
    if not start:
        raise AudioError("it is empty")
    header = None
    if start[:4] in wav_header.MAGICS and b"WAVE".startswith(start[8:12]):
        header = wav_header.read_header(file)
        if not (fmt := WavFormat.of(header)).compressed:
            return WavSource(file, header, fmt)
    elif file.size is None and not looks_like_audio(start):
        raise AudioError("it is not audio in a format that anr knows; for raw samples give --raw")
    if file.size is None:
        file = _spooled(file, stack)
    if start == w64.MAGIC and (source := w64.open_uncompressed(file)):
        return source

    # Imported here because plain WAV, the usual case, does without libsndfile's start-up time.
    from anr.files.formats import sndfile_source

    try:
        if header:
            return sndfile_source.open_compressed_wav(file, file.size or 0, header, fmt)
        return sndfile_source.open_file(file, file.size or 0)
    except sndfile_source.Unsupported as error:
        problem = f"its WAV encoding {fmt.tag:#06x} cannot be read: {error}" if header else error
        return _open_with_pyav(file, start, str(problem))


def _open_with_pyav(file: Input, start: bytes, problem: str) -> Source:
    known = re.match(_FOR_SNDFILE, start, re.DOTALL)
    if importlib.util.find_spec("av") is None:
        if re.match(_FOR_PYAV, start, re.DOTALL):
            raise AudioError(f"M4A, WebM and video need PyAV: {install_command('av')}")
        problem = problem if known else "it is not audio in a format that anr knows"
        raise AudioError(f"{problem}; {install_command('av')} adds further formats")
    from anr.files.formats.pyav import AvSource

    try:
        return AvSource(file)
    except AudioError:
        if known:
            raise AudioError(f"it is damaged or of an unusual kind: {problem}") from None
        raise


def _spooled(pipe: Input, stack: ExitStack) -> Input:
    """The rest of a pipe in a nameless file, since compressed formats need to seek."""
    file = stack.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115
    pipe.copy_rest(cast(BinaryIO, file))
    file.seek(0)
    return Input(file)
