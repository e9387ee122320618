"""Notices the four kinds of input that DeepFilterNet3 fails on. docs/safeguards.md has the method.

native/dsp/safeguards.cpp and anr/gpu/kernels/safeguards.cuh do the same, and are tested against
this file. A spectrum's power here is that of the model's transform, which divides by the window's
length. A frame is heard unless it is digital silence, which teaches these trackers nothing.
"""

from typing import NamedTuple

import numpy as np

from anr.backends.reference.network import Array
from anr.model.constants import BAND_WIDTHS, BANDS, FILTER_BINS, WINDOW

WINDOW_SHAPE = np.sin(np.pi / 2 * np.sin(np.pi * (np.arange(WINDOW) + 0.5) / WINDOW) ** 2)
MIN_POWER = 1e-10
"""The model's own floor under a band's power."""
ONSET_FRAMES = 2
"""The first frames of a stream hold the step from the silence before it."""

_OFFSET_BINS = 8
"""A constant reaches only this many bins through the window."""
_SPECTRUM_OF_ONE = np.fft.rfft(WINDOW_SHAPE)[:_OFFSET_BINS] / WINDOW
_SILENCE = 1e-7
"""A frame whose RMS is no more than this is not heard."""
_FIRST_FRAMES = 10


def _from_db(db: float) -> float:
    return float(10 ** (db / 20))


class Remedy(NamedTuple):
    """What is to be done about one hop. These defaults leave it alone."""

    offset: float = 0
    """To be taken out of the spectra."""
    gain: float = 1
    """The features are made as if the stream had been scaled by this."""
    floor: float = MIN_POWER
    empty: Array = np.zeros(BANDS, bool)
    retention: float = 1
    """The share of their state that the GRUs keep before this hop."""


class Safeguards:
    def __init__(self) -> None:
        self._offset, self._overload, self._bands = _Offset(), _Overload(), _EmptyBands()
        self._hears = False
        self._heard = self._pause = 0

    def watch(self, hop: Array, spectrum: Array, band_power: Array) -> Remedy:
        """Take the next hop, and the spectrum that ends with it."""
        mean = spectrum[0].real / _SPECTRUM_OF_ONE[0].real
        power = 4 * np.abs(without_offset(spectrum, mean)) ** 2  # It sums to the mean square.
        level = np.sqrt(power.sum())
        # After the first frames these two are a hop late, so that a GPU need not wait for them.
        offset, empty, settled = self._offset.value, self._bands.empty, self._heard > _FIRST_FRAMES
        self._hears = max(level, abs(mean)) > _SILENCE
        if self._hears:
            self._heard += 1
            if self._heard > ONSET_FRAMES:
                self._offset.follow(mean, power[:_OFFSET_BINS].sum())
            self._overload.follow(max(level, _SILENCE), np.abs(hop).max(), self._heard)
            self._bands.follow(np.append(band_power[:-1], np.mean(power[448:]) / 4), self._heard)
        if not settled:
            offset, empty = self._offset.value, self._bands.empty
        retention = 1.0
        if self._pause == 516:
            retention, self._pause = 0.95, 500
        return Remedy(offset, self._overload.gain, self._overload.floor, empty, retention)

    def watch_for_pause(self, feat_erb: Array, empty: Array) -> None:
        """Count the hops in which nothing rises above the steady noise."""
        if self._hears:
            rises = np.any(np.where(empty, 0, feat_erb).reshape(-1, 8).mean(axis=1) > 0.15)
            self._pause = max(self._pause - 25, 0) if rises else self._pause + 1


class _Offset:
    """Follows the mean of the audio, and calls it an offset once chance cannot explain it."""

    def __init__(self) -> None:
        self.value = 0.0
        self._found = False
        self._mean = self._variance = self._weight = 0.0

    def follow(self, mean: float, wander: float) -> None:
        """`wander` is the power with which the frame's lowest frequencies move about its mean."""
        change = mean - self._mean
        if self._weight and change**2 > 25 * (self._variance + wander):
            self._weight = 0  # The offset has jumped, so the average starts again.
            return
        self._weight = 0.99 * self._weight + 1
        self._mean += change / self._weight
        self._variance += (change * (mean - self._mean) + wander - self._variance) / self._weight
        least = (11 / self._weight + 0.06) ** 2 * self._variance
        self._found |= self._mean**2 > max(least, 2e-4**2)
        self.value = self._mean if self._found else 0


class _Overload:
    """Finds the gain that brings audio from beyond full scale into the model's range."""

    def __init__(self) -> None:
        self.gain = 1.0
        self._credit, self._loudest = 0, 0.0

    @property
    def floor(self) -> float:
        """The floor under a band's power. It follows the gain unless the overload is a click."""
        return MIN_POWER / self.gain**2 if self._credit > 32 else MIN_POWER

    def follow(self, level: float, peak: float, heard: int) -> None:
        overloads = peak > 1.5
        if not self._credit and (not overloads or (heard > _FIRST_FRAMES and level < 3)):
            return
        self._loudest = max(level, 0.998 * self._loudest if self._credit else 0)
        self.gain = max(self.gain, _from_db(-45) / level)
        change = 8 if overloads else -1 if level > 0.1 else -100
        self._credit = min(max(self._credit + change, 0), 1000)
        # Audio tends to begin with its noise.
        ceiling = _from_db(-38 if heard <= 3 else -12)
        self.gain = min(self.gain, ceiling / self._loudest, 1) if self._credit else 1


class _EmptyBands:
    """Finds the bands that a resampler or a codec has emptied."""

    def __init__(self) -> None:
        self.empty: Array = np.zeros(BANDS, bool)
        self._doubts: Array = np.zeros(BANDS, int)

    def follow(self, power: Array, heard: int) -> None:
        """The last band's power is to be that of the very top of the spectrum."""
        faint = (power < 10**-12.7) & (np.arange(BANDS) >= 25)
        raised = power * np.where(faint, 10**1.8, 10**3.5)
        # A tone has a steep side too, so a band further down must be strong as well.
        below = np.minimum(np.roll(power, 2), 10 * np.roll(power, 5))
        falls = below > np.maximum(raised, 1.6e-11)
        cliffs = [b for b in range(14, BANDS) if falls[b] and (b < 31 or faint[b])]
        looks_empty = np.zeros(BANDS, bool)
        if cliffs:
            looks_empty[cliffs[0] :] = raised[cliffs[0] :] < below[cliffs[0]]
        looks_used = ~looks_empty & (power > MIN_POWER)
        against = np.where(self.empty, looks_used, looks_empty)
        agrees = np.where(self.empty, looks_empty, looks_used)
        self._doubts = np.maximum(self._doubts + against - agrees, 0)
        turns = self._doubts >= (2 if heard <= _FIRST_FRAMES else np.where(self.empty, 5, 15))
        self.empty = self.empty ^ turns
        self._doubts[turns] = 0


def without_offset(spectra: Array, offset: float) -> Array:
    """A copy of one or more spectra. Digital silence, whose first bin is 0, has no offset."""
    centred = spectra.copy()
    centred[..., :_OFFSET_BINS] -= offset * _SPECTRUM_OF_ONE * (spectra[..., :1] != 0)
    return centred


def fill_empty_bands(empty: Array, hop: int, feat_erb: Array, feat_spec: Array) -> None:
    """Gives those bands the features of faint, steady noise."""
    bits = (hop % 2**16 * 128 + np.arange(FILTER_BINS + BANDS)).astype(np.uint32)
    for factor in (0x9E3779B1, 0x85EBCA77):
        bits *= np.uint32(factor)
        bits ^= bits >> 15
    chance = (bits[FILTER_BINS:] >> 16) / 2**15 - 1
    feat_erb[empty] = (0.1 + 0.375 * chance / np.sqrt(BAND_WIDTHS))[empty]
    signs = np.where(bits[:FILTER_BINS, np.newaxis] & [1 << 16, 1 << 17], 1, -1)
    empty_bins = np.repeat(empty, BAND_WIDTHS)[:FILTER_BINS]
    feat_spec[empty_bins] = 0.013 * signs[empty_bins]
