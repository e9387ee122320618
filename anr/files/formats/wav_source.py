"""Reads WAV files, also from a pipe. libsndfile misreads several kinds without an error."""

import struct
from typing import NamedTuple

import numpy as np

from anr.errors import AudioError
from anr.files.formats import pcm, riff
from anr.files.formats.base import Description, check_limits
from anr.files.formats.byte_io import Bytes, Input
from anr.files.formats.wav_header import WavHeader, read_trailing_chunks
from anr.native import Floats


class WavFormat(NamedTuple):
    """The fmt chunk."""

    tag: int
    channels: int
    sample_rate: int
    byte_rate: int
    frame_bytes: int
    bits: int
    layout: int | None = None
    ambisonic: bool = False

    @classmethod
    def of(cls, header: WavHeader) -> "WavFormat":
        plain = cls(*struct.unpack_from(f"{header.order}HHIIHH", header.fmt))
        check_limits(plain.sample_rate, plain.channels)
        if plain.tag != riff.EXTENSIBLE or len(header.fmt) < 40:
            return plain
        bits, layout, tag = struct.unpack_from(f"{header.order}HII", header.fmt, 18)
        return plain._replace(
            tag=tag & 0xFFFF or tag >> 16,  # Big-endian writers differ on the GUID's order.
            bits=bits or plain.bits,
            layout=layout,
            ambisonic=header.fmt[28:40] == riff.AMBISONIC_GUID_TAIL,
        )

    @property
    def compressed(self) -> bool:
        return self.tag not in (riff.PCM, riff.FLOAT, riff.ALAW, riff.ULAW)


class WavSource(pcm.PcmSource):
    """Reads a WAV file whose samples are not compressed."""

    def __init__(self, file: Input, header: WavHeader, fmt: WavFormat) -> None:
        width = _sample_width(fmt, header)
        self._header = header
        self._padded = fmt.tag == riff.PCM and (width, fmt.bits) == (4, 24)
        self._padded_on_top: bool | None = None
        sizes = [header.size, None if file.size is None else file.size - file.position]
        size = min((size for size in sizes if size is not None), default=None)
        description = Description(
            "WAV",
            "PCM_24" if self._padded else _subtype(fmt, width),
            fmt.sample_rate,
            fmt.channels,
            None if size is None else size // (width * fmt.channels),
            exact=file.size is not None,
            layout=fmt.layout,
            ambisonic=fmt.ambisonic,
            metadata=header.metadata,
        )
        super().__init__(file, description, header.size, width)
        self.warnings = header.warnings

    def _decode(self, data: Bytes) -> Floats:
        if self._header.order == ">":
            data = np.ascontiguousarray(data.reshape(-1, self._width)[:, ::-1]).reshape(-1)
        if self._padded:
            return pcm.decode(self._left_justified(data), "PCM_32")
        return super()._decode(data)

    def _left_justified(self, data: Bytes) -> Bytes:
        """WAV puts 24 bits at the top of 4 bytes, ALSA at the bottom. Only the samples tell."""
        if not data.any():
            return data
        low, high, top = data[0::4], data[2::4], data[3::4]
        on_top = bool(low.any() and np.all((top == 0) | ((top == 255) & (high >= 128))))
        if self._padded_on_top is None:
            self._padded_on_top = on_top
        fits_on_top = on_top or (not low.any() and np.isin(top, (0, 255)).all())
        if not fits_on_top if self._padded_on_top else on_top:
            raise AudioError(
                "it keeps 24 bits in 4 bytes, and its samples disagree on which three; "
                "export it again as plain 24-bit"
            )
        return (data.view("<u4") << 8).view(np.uint8) if self._padded_on_top else data

    def _end(self) -> None:
        super()._end()
        if self._file.size is not None:
            return
        read_trailing_chunks(self._file, self._header)
        stray = 0
        while count := len(self._file.read_array(1 << 20, 1)):
            stray += count
        if stray >= 8:
            self.warnings.append(
                f"{stray:,} bytes after the end that its header gives are left out; "
                "if they are audio, read it as a file instead of through a pipe"
            )


def _sample_width(fmt: WavFormat, header: WavHeader) -> int:
    least = -(-fmt.bits // 8)
    width, spare = divmod(fmt.frame_bytes, fmt.channels)
    if not spare and 0 < least <= width <= max(least, 4):
        return width
    problem = (
        f"its header's block size of {fmt.frame_bytes} bytes contradicts "
        f"{fmt.channels} channels of {fmt.bits} bits"
    )
    if not least or fmt.byte_rate != fmt.sample_rate * fmt.channels * least:
        raise AudioError(f"it is damaged: {problem}")
    header.warnings.append(f"{problem}, and was ignored")
    return least


def _subtype(fmt: WavFormat, width: int) -> str:
    by_width = {
        riff.PCM: pcm.INTEGERS,
        riff.FLOAT: pcm.FLOATS,
        riff.ALAW: {1: "ALAW"},
        riff.ULAW: {1: "ULAW"},
    }[fmt.tag]
    if width not in by_width:
        raise AudioError(
            f"it has {fmt.bits}-bit samples, and anr reads integers of up to 32 bits and floats "
            "of 32 or 64; convert it first"
        )
    return by_width[width]
