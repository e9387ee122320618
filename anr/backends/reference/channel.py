"""One mono stream, hop by hop: transform, features, network, filter and synthesis."""

import numpy as np

from anr.backends.reference.network import Array, initial_state, run_network
from anr.backends.reference.safeguards import (
    ONSET_FRAMES,
    WINDOW_SHAPE,
    Remedy,
    Safeguards,
    fill_empty_bands,
    without_offset,
)
from anr.model.constants import (
    BAND_WIDTHS,
    BANDS,
    BINS,
    FILTER_BINS,
    FILTER_TAPS,
    HOP,
    MAX_LSNR,
    MIN_LSNR,
    NORM_DECAY,
    WINDOW,
)
from anr.model.plan import Op, Plan

_BAND_STARTS = np.cumsum((0, *BAND_WIDTHS[:-1]))
_FIRST_LEVELS = np.linspace(-60, -90, BANDS)
_FIRST_MAGNITUDES = np.linspace(1e-3, 1e-4, FILTER_BINS)
_MIN_MAGNITUDE = 1e-20
"""Without this floor, 78 s of digital silence turn the spectral feature into 0/0."""


class Channel:
    def __init__(self, plan: Plan) -> None:
        self._hops = 0
        self._previous_hop: Array = np.zeros(HOP)
        self._tail: Array = np.zeros(HOP)
        self._spectra: Array = np.zeros((FILTER_TAPS, BINS), complex)  # Oldest first.
        self._mean_level: Array = _FIRST_LEVELS
        self._mean_magnitude: Array = _FIRST_MAGNITUDES
        self._network_state = initial_state(plan)
        self._safeguards = Safeguards()

    def step(
        self,
        plan: Plan,
        hop: Array,
        dry: float = 0,
        post_filter: float = 0,
        safeguards: bool = False,
    ) -> dict[str, Array]:
        """Take one hop. Returns `output` and `lsnr`, and every stage on the way to them."""
        stages, remedy = self._analyse(hop, safeguards)
        self._hops += 1
        if self._hops <= plan.lookahead:
            # These hops only fill the look-ahead: their features never reach the network.
            return stages | {"output": np.zeros(HOP), "lsnr": np.array(MIN_LSNR)}

        if remedy.retention < 1:
            for gru in (d.state for d in plan.dispatches if d.op is Op.GRU and d.state):
                self._network_state[gru] = self._network_state[gru] * remedy.retention
        features = {name: stages[name] for name in ("feat_erb", "feat_spec")}
        stages |= run_network(plan, features, self._network_state)
        spectra = self._spectra
        if remedy.offset:
            spectra = without_offset(spectra, remedy.offset)
            spectra[: max(FILTER_TAPS + ONSET_FRAMES - self._hops, 0)] = 0
        noisy = spectra[-1 - plan.lookahead]
        clean = noisy * np.repeat(stages["mask"].ravel(), BAND_WIDTHS)
        taps = stages["coefs"][:, 0::2] + 1j * stages["coefs"][:, 1::2]
        clean[:FILTER_BINS] = np.sum(taps.T * spectra[:, :FILTER_BINS], axis=0)
        if post_filter:
            gain = np.clip(np.abs(clean) / (np.abs(noisy) + 1e-12), 1e-12, 1)
            clean *= (1 + post_filter) / (1 + post_filter / np.sin(np.pi / 2 * gain) ** 2)
        clean = (1 - dry) * clean + dry * self._spectra[-1 - plan.lookahead]

        lsnr = MIN_LSNR + (MAX_LSNR - MIN_LSNR) * stages["lsnr_unit"].reshape(())
        return stages | {"spec_out": clean, "output": self._synthesise(clean), "lsnr": lsnr}

    def _analyse(self, hop: Array, safeguards: bool) -> tuple[dict[str, Array], Remedy]:
        spectrum = np.fft.rfft(WINDOW_SHAPE * np.concatenate([self._previous_hop, hop])) / WINDOW
        self._previous_hop = hop.copy()
        self._spectra = np.vstack([self._spectra[1:], spectrum])

        found = self._safeguards.watch(hop, spectrum, _band_power(spectrum))
        remedy = found if safeguards else Remedy()
        centred = without_offset(spectrum, remedy.offset)
        feat_erb, feat_spec = self._features(centred, remedy.gain, remedy.floor)
        if self._hops >= FILTER_TAPS:  # A GPU keeps no features of hops that fill the look-ahead.
            self._safeguards.watch_for_pause(feat_erb, remedy.empty)
        if remedy.empty.any():
            fill_empty_bands(remedy.empty, self._hops, feat_erb, feat_spec)
        stages = {"spec": spectrum, "feat_erb": feat_erb[:, np.newaxis], "feat_spec": feat_spec}
        return stages | {"retention": np.array(remedy.retention, np.float32)}, remedy

    def _features(self, spectrum: Array, gain: float, floor: float) -> tuple[Array, Array]:
        """What the features would be if all of the stream so far had been scaled by `gain`.

        The running means stay in the input's units, so a change of gain is not heard as a change
        of level. Only the share that they still hold of their first values is not to be scaled.
        """
        share = NORM_DECAY ** (self._hops + 1)
        level = 10 * np.log10(floor + _band_power(spectrum))
        self._mean_level = _follow(self._mean_level, level)
        if gain < 1:
            lowest = share * _FIRST_LEVELS + (1 - share) * 10 * np.log10(floor)
            self._mean_level = np.maximum(self._mean_level, lowest)
        feat_erb = (level - self._mean_level + share * 20 * np.log10(gain)) / 40

        low = spectrum[:FILTER_BINS]
        self._mean_magnitude = np.maximum(_follow(self._mean_magnitude, abs(low)), _MIN_MAGNITUDE)
        scaled_mean = gain * self._mean_magnitude + (1 - gain) * share * _FIRST_MAGNITUDES
        normalised = gain * low / np.sqrt(scaled_mean)
        return feat_erb, np.stack([normalised.real, normalised.imag], axis=1)

    def _synthesise(self, spectrum: Array) -> Array:
        # irfft discards the imaginary parts of the first and last bins, as it must.
        frame = WINDOW_SHAPE * np.fft.irfft(spectrum) * WINDOW
        output: Array = frame[:HOP] + self._tail
        self._tail = frame[HOP:]
        return output


def _band_power(spectrum: Array) -> Array:
    power: Array = np.add.reduceat(np.abs(spectrum) ** 2, _BAND_STARTS) / BAND_WIDTHS
    return power


def _follow(mean: Array, value: Array) -> Array:
    return NORM_DECAY * mean + (1 - NORM_DECAY) * value
