"""One web page that shows and plays a file before and after, with nothing to fetch."""

import base64
import html
import io
import math
import struct
import zlib
from importlib import resources
from pathlib import PurePath
from string import Template
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from anr.files.edits import Edits
from anr.files.formats.base import Description
from anr.files.formats.byte_io import write_all
from anr.files.formats.wav_sink import WavSink
from anr.files.times import clock
from anr.native import Floats

MOST_SECONDS = 120
_MOST_SAMPLES = 12_000_000
_COLUMNS, _ROWS = 1400, 256
_TOP_HZ = 12_000
_RANGE_DB = 80
_MOST_DRY = 0.9
"""Under a limit of about 1 dB, 16 bits keep too little of the denoised audio to recover it."""
_COLOURS = [(8, 8, 20), (50, 20, 105), (160, 45, 115), (240, 120, 50), (252, 245, 180)]


class Report:
    """Measures all that it is given, and keeps the beginning to show and play.

    `dry` is the share of the input that the run's limit leaves in the output, or None if the output
    is no such mix. From it the page works out any other limit.
    """

    def __init__(
        self, name: str, audio: Description, edits: Edits | None = None, dry: float | None = None
    ) -> None:
        self._name, self._rate, self._channels = name, audio.sample_rate, audio.channels
        self._edits, self._dry = edits or Edits(), dry
        self._room = min(MOST_SECONDS * self._rate, _MOST_SAMPLES // min(self._channels, 2))
        self._frames = 0
        self._sides = {"before": _Side(self._channels), "after": _Side(self._channels)}

    def add(self, before: Floats, after: Floats) -> None:
        for side, block in zip(self._sides.values(), (before, after), strict=True):
            side.add(block, max(self._room - self._frames, 0))
        self._frames += len(after)

    def save(self, file: BinaryIO) -> None:
        seconds, shown = self._frames / self._rate, min(self._frames, self._room) / self._rate
        top = min(_TOP_HZ, self._rate // 2)
        layout = {1: "mono", 2: "stereo"}.get(self._channels, f"{self._channels} channels, mixed")
        start, loudness = self._edits.start, self._edits.loudness
        facts = [f"{self._rate:,} Hz, {layout}, {seconds:,.1f} s."]
        if self._edits.is_preview:
            facts.append(f"This is the part from {clock(start)} to {clock(start + seconds)}.")
        if shown < seconds:
            facts.append(f"The first {shown:.0f} s are shown and played.")
        if loudness is not None:
            facts.append(
                f"The output is then brought to {loudness:g} LUFS, which this page is not."
            )
        can_remix = self._dry is not None and self._dry <= _MOST_DRY
        fields = {
            "name": html.escape(PurePath(self._name).name),
            "facts": " ".join(facts),
            "start": clock(start),
            "end": clock(round(start + shown, 1)),
            "dry": repr(self._dry) if can_remix else "null",
            "top": f"{top / 1000:g}",
            "range": str(_RANGE_DB),
        }
        excerpts = {name: np.concatenate(side.excerpt) for name, side in self._sides.items()}
        levels = {name: _spectrogram(audio, self._rate, top) for name, audio in excerpts.items()}
        floor = max(levels["before"].max(), -_RANGE_DB) - _RANGE_DB
        for name, side in self._sides.items():
            mean_power = side.energy / max(self._frames * self._channels, 1)
            fields[f"{name}_level"] = _decibels(mean_power)
            fields[f"{name}_peak"] = _decibels(side.peak**2)
            fields[f"{name}_image"] = _base64(_png((levels[name] - floor) / _RANGE_DB))
            fields[f"{name}_audio"] = _base64(_wav(excerpts[name], self._rate))
        template = resources.files(__package__).joinpath("report.html").read_text("utf-8")
        write_all(file, Template(template).substitute(fields).encode(errors="replace"))


class _Side:
    def __init__(self, channels: int) -> None:
        self.energy = self.peak = 0.0
        self.excerpt = [np.empty((0, 2 if channels == 2 else 1), np.float32)]

    def add(self, block: Floats, room: int) -> None:
        self.energy += float(np.square(block).sum(dtype=np.float64))
        self.peak = max(self.peak, float(np.abs(block).max(initial=0)))
        if room:
            part = block[:room]
            self.excerpt.append(part.mean(1, keepdims=True) if part.shape[1] > 2 else part.copy())


def _spectrogram(audio: Floats, rate: int, top_hz: int) -> NDArray[np.float64]:
    """Decibels as `(rows, columns)`, the highest frequency first."""
    size = round(_ROWS * rate / top_hz)
    padded = np.pad(audio, ((size // 2, size), (0, 0)))
    starts = np.linspace(0, len(audio), _COLUMNS).astype(int)
    window = np.hanning(size) * 4 / size
    power = np.empty((_ROWS, _COLUMNS))
    for column, start in enumerate(starts):
        spectra = np.fft.rfft(padded[start : start + size].T * window)[:, :_ROWS]
        power[::-1, column] = np.mean(np.abs(spectra) ** 2, axis=0)
    return 10 * np.log10(power + 1e-20)


def _png(brightness: NDArray[np.float64]) -> bytes:
    def chunk(name: bytes, body: bytes) -> bytes:
        return (
            struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))
        )

    stops = np.linspace(0, 255, len(_COLOURS))
    palette = np.stack([np.interp(range(256), stops, c) for c in zip(*_COLOURS, strict=True)], 1)
    rows = np.pad((brightness.clip(0, 1) * 255).astype(np.uint8), ((0, 0), (1, 0)))  # No filter.
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", _COLUMNS, _ROWS, 8, 3, 0, 0, 0))
        + chunk(b"PLTE", palette.astype(np.uint8).tobytes())
        + chunk(b"IDAT", zlib.compress(rows.tobytes()))
        + chunk(b"IEND", b"")
    )


def _wav(audio: Floats, rate: int) -> bytes:
    file = io.BytesIO()
    sink = WavSink(file, Description("WAV", "PCM_16", rate, audio.shape[1], len(audio), exact=True))
    sink.write(audio)
    sink.finish()
    return file.getvalue()


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _decibels(power: float) -> str:
    return f"{10 * math.log10(power):.1f} dBFS".replace("-", "−") if power else "silent"
