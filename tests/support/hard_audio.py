"""Synthetic audio at 48 kHz that sets off the safeguards. Each function takes a number of hops."""

import numpy as np
import soxr

from anr.model.constants import HOP
from tests.support.signals import speech_like


def plain(hops, seed=0):
    return speech_like(hops / 100, seed=seed)


def narrowed(audio, rate):
    low = soxr.resample(np.pad(audio, (0, HOP)), 48000, rate)
    return soxr.resample(low, rate, 48000)[: len(audio)]


def offset(hops):
    """It jumps half way, and has a stretch of digital silence."""
    audio = plain(hops, 1) + np.where(np.arange(hops * HOP) < hops // 2 * HOP, 0.2, -0.1)
    audio[hops * 3 // 4 * HOP :][: hops // 10 * HOP] = 0
    return audio.astype(np.float32)


def overload(hops):
    """Unscaled 16-bit values after digital silence, and then ordinary audio."""
    gains = np.repeat(np.select([np.arange(hops) < hops * k for k in (0.1, 0.2)], [0, 3e4], 1), HOP)
    return (plain(hops, 2) * gains).astype(np.float32)


def narrow(hops):
    """Telephone audio, then full-band audio, then audio from 16 kHz."""
    audio = plain(hops, 3)
    third = np.arange(len(audio)) * 3 // len(audio)
    return np.choose(third, [narrowed(audio, 8000), audio, narrowed(audio, 16000)])


def everything(hops):
    return np.round(30000 * narrowed(plain(hops, 4), 8000)) + 20000


def pause(hops):
    """Hiss that ends with speech. The pause counts as long after some 600 hops."""
    audio = np.random.default_rng(5).normal(0, 0.005, hops * HOP).astype(np.float32)
    audio[-hops // 10 * HOP :] += plain(-(-hops // 10), 5)
    return audio


AT_ONCE = (offset, overload, narrow, everything)
"""Those that take only a few hops to be noticed."""
