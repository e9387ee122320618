"""One mono stream through a streaming denoiser: transform, network, inverse and overlap-add."""

import math

import numpy as np

from anr.backends.onnxruntime.session import Session
from anr.model.constants import MAX_LSNR, MIN_LSNR
from anr.model.framing import Doubles, Framing
from anr.native import Floats

_MOST_ENERGY = 1e30
"""A frame with more, or with a NaN, shows that the model's states have run away."""
_LEAST_ENERGY = 1e-20


class Channel:
    def __init__(
        self, session: Session, framing: Framing, windows: tuple[Doubles, Doubles]
    ) -> None:
        self._session, self._hop, self._n_fft = session, framing.hop, framing.n_fft
        self._analysis, self._synthesis = windows
        self._states = session.initial_states()
        # It ends with the next frame, and begins with the input that the next output belongs to.
        self._history = np.zeros(framing.delay + framing.hop)
        self._overlap = np.zeros(framing.n_fft + framing.hop)  # Its last hop stays zero.

    def step(self, noisy: Floats, dry: float, output: Floats) -> float:
        """Fill a hop of `output`. Returns its local SNR: what was kept over what was removed."""
        hop, n_fft, history, overlap = self._hop, self._n_fft, self._history, self._overlap
        audio = self._session.graph.audio
        history[:-hop] = history[hop:]
        history[-hop:] = noisy
        spectrum = np.fft.rfft(history[-n_fft:] * self._analysis).view(np.float64)
        result = self._session.run(spectrum.astype(audio.dtype).reshape(audio.shape), self._states)
        cleaned = result.astype(np.float64).ravel()
        if not cleaned.dot(cleaned) < _MOST_ENERGY:
            self._states = self._session.initial_states()
            cleaned[:] = 0
        frame = np.fft.irfft(cleaned.view(np.complex128), n_fft)
        frame *= self._synthesis
        frame += overlap[hop:]
        overlap[:n_fft] = frame
        kept = frame[:hop]
        removed = history[:hop] - kept
        output[:] = kept + dry * removed if dry else kept
        ratio = kept.dot(kept) / (removed.dot(removed) + _LEAST_ENERGY)
        return min(max(10 * math.log10(ratio + _LEAST_ENERGY), MIN_LSNR), MAX_LSNR)
