"""Samples of a fixed width, as WAV and raw files hold them: integers, floats and G.711."""

import io
from functools import cache
from typing import BinaryIO

import numpy as np

from anr import native
from anr.files.formats.base import Description, Sink, Source
from anr.files.formats.byte_io import Bytes, Input, write_all
from anr.native import Floats, ffi, lib

INTEGERS = {1: "PCM_U8", 2: "PCM_16", 3: "PCM_24", 4: "PCM_32"}
FLOATS = {4: "FLOAT", 8: "DOUBLE"}
G711 = ("ULAW", "ALAW")
WIDTHS = {name: width for width, name in [*INTEGERS.items(), *FLOATS.items()]}
WIDTHS |= dict.fromkeys(G711, 1)

RAW_NAMES = {
    "u8": "PCM_U8",
    "s16le": "PCM_16",
    "s24le": "PCM_24",
    "s32le": "PCM_32",
    "f32le": "FLOAT",
    "f64le": "DOUBLE",
    "mulaw": "ULAW",
    "alaw": "ALAW",
}
"""The subtypes by the names that ffmpeg gives them."""


def decode(data: Bytes, subtype: str) -> Floats:
    width = WIDTHS[subtype]
    if subtype in G711:
        return _g711_levels(subtype)[data]
    if subtype in FLOATS.values():
        with np.errstate(over="ignore", invalid="ignore"):  # Refused later, with its position.
            return data.view(f"<f{width}").astype(np.float32, copy=False)
    samples = np.empty(len(data) // width, np.float32)
    lib.shim_pcm_decode(
        ffi.from_buffer("uint8_t[]", data), width, native.floats(samples), len(samples)
    )
    return samples


def encode(samples: Floats, subtype: str) -> tuple[Bytes, int]:
    """The bytes, and how many samples were clipped."""
    width = WIDTHS[subtype]
    if subtype in G711:
        linear, clipped = encode(samples, "PCM_16")
        return _g711_codes(subtype)[linear.view(np.uint16)], clipped
    if subtype in FLOATS.values():
        return samples.astype(f"<f{width}", copy=False).reshape(-1).view(np.uint8), 0
    data = np.empty(samples.size * width, np.uint8)
    target = ffi.from_buffer("uint8_t[]", data)
    return data, lib.shim_pcm_encode(native.floats(samples), width, target, samples.size)


class PcmSource(Source):
    """Reads `size` bytes of samples or, if that is None, all there are."""

    def __init__(
        self, file: Input, description: Description, size: int | None = None, width: int = 0
    ) -> None:
        super().__init__()
        self.description = description
        self._file = file
        self._width = width or WIDTHS[description.subtype]
        self._frame_bytes = self._width * description.channels
        self._size = size
        self._done = 0
        self._ended = False

    def read(self, frames: int) -> Floats:
        wanted = frames * self._frame_bytes
        if self._size is not None:
            wanted = min(wanted, self._size - self._done)
        data = self._file.read_array(0 if self._ended else wanted, self._frame_bytes)
        whole = len(data) - len(data) % self._frame_bytes
        self._done += whole or len(data)
        if whole:
            self._file.put_back(data[whole:].tobytes())
            return self._decode(data[:whole]).reshape(-1, self.description.channels)
        if not self._ended:
            self._ended = True
            self._end()
        return np.empty((0, self.description.channels), np.float32)

    def _decode(self, data: Bytes) -> Floats:
        return decode(data, self.description.subtype)

    def _end(self) -> None:
        found = self._done // self._frame_bytes
        padding = found * self._frame_bytes % 2  # WAV makes an odd size even.
        if self._size is not None and found < self._size // self._frame_bytes:
            self._warn_truncated(found, self._size // self._frame_bytes)
        elif self._size is None and self._done % self._frame_bytes > padding:
            self._warn_truncated(found)


class PcmSink(Sink):
    def __init__(self, file: BinaryIO, description: Description) -> None:
        self._file = file
        self._description = description
        self._size = 0

    def write(self, block: Floats) -> None:
        data, clipped = encode(block, self._description.subtype)
        write_all(self._file, data)
        self._size += len(data)
        self.clipped += clipped

    def finish(self) -> None:
        """Raw samples have no header to mend."""


@cache
def _g711_levels(subtype: str) -> Floats:
    """What each of the 256 codes stands for, according to libsndfile."""
    import soundfile

    raw = {"samplerate": 8000, "channels": 1, "format": "RAW", "subtype": subtype}
    levels: Floats = soundfile.read(io.BytesIO(bytes(range(256))), dtype="float32", **raw)[0]
    return levels


@cache
def _g711_codes(subtype: str) -> Bytes:
    """The code that libsndfile gives each 16-bit sample, indexed by the sample's bits."""
    import soundfile

    samples = np.arange(65536, dtype=np.uint16).view(np.int16)
    soundfile.write(file := io.BytesIO(), samples, 8000, subtype, format="RAW")
    return np.frombuffer(file.getvalue(), np.uint8)
