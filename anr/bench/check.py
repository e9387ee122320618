"""Compares a benchmark's output with the reference, and refuses a figure for wrong output."""

from anr.bench.signals import snr
from anr.errors import BackendError
from anr.host.denoiser import Denoiser
from anr.model.constants import HOP, SAMPLE_RATE
from anr.model.load import SPECTRAL
from anr.native import Floats

CHECKED_HOPS = 60
"""The reference is slow, so only the start of each signal is compared."""

_FP32_DB = {"reference": 100, "cpu": 100, "cuda": 90}
_REDUCED_PRECISION_DB = 55
_EXACT_DB = 200.0
"""This is reported for an infinite SNR, which JSON cannot hold."""


def finite_snr(expected: Floats, actual: Floats) -> float:
    return min(snr(expected, actual), _EXACT_DB)


def checked_snr(denoiser: Denoiser, noisy: Floats, clean: Floats) -> float | None:
    """The SNR of `clean` against the reference's result for `noisy`, or None without a model."""
    if denoiser.model == SPECTRAL:
        return None
    frames = min(CHECKED_HOPS * HOP, len(clean))
    with Denoiser(denoiser.model, "reference") as reference:
        expected = reference.denoise(noisy[: frames + 8 * HOP], SAMPLE_RATE)[:frames]
    result = finite_snr(expected, clean[:frames])
    bound = _REDUCED_PRECISION_DB
    if denoiser.precision == "fp32":
        bound = _FP32_DB.get(denoiser.backend, bound)
    if not result >= bound:
        raise BackendError(
            f"the output of {denoiser.backend} agrees with the reference at only {result:.1f} dB, "
            f"where {bound} dB is due; run `anr models clean`, and report it if it persists"
        )
    return result
