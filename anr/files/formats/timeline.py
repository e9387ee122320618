"""Keeps decoded audio at the times that its container gives it, with silence in the gaps."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from anr.errors import AudioError
from anr.native import Floats

MAX_GAP_SECONDS = 3600
MAX_SILENCE_SECONDS = 4 * 3600
"""The limit on all the gaps of a file together."""

_LOOK_AHEAD_SECONDS = 0.5
"""Timestamps jitter. A gap is only what all of those in this much audio agree on."""
_LEAST_GAP_SECONDS = 0.004
_MOST_DRIFT_SECONDS = 0.1
"""A clock that merely runs fast is let be until then, since each correction can be heard."""
_RESTART_SECONDS = 0.5
"""A clock that falls this far behind was set back, as where two streams were joined."""
_SILENCE_SAMPLES = 1 << 16


class Piece(NamedTuple):
    samples: Floats
    """`(frames, channels)`"""
    sample_rate: int
    layout: int | None
    time: float | None = None

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.sample_rate

    def silence(self, seconds: float) -> Iterator["Piece"]:
        """Gives that much silence in this piece's format."""
        frames, channels = round(seconds * self.sample_rate), self.samples.shape[1]
        step = _SILENCE_SAMPLES // channels
        for start in range(0, frames, step):
            zeros = np.zeros((min(step, frames - start), channels), np.float32)
            yield self._replace(samples=zeros, time=None)


class Timeline:
    """Counts the gaps of one file, and refuses those past the limits."""

    def __init__(self) -> None:
        self.gaps = 0
        self.seconds = 0.0

    def add_gap(self, seconds: float) -> None:
        self.gaps += 1
        self.seconds += seconds
        if seconds > MAX_GAP_SECONDS or self.seconds > MAX_SILENCE_SECONDS:
            raise AudioError(
                f"its timestamps skip {self.seconds:,.0f} s, and anr fills a gap of up to "
                f"{MAX_GAP_SECONDS:,} s with silence, and {MAX_SILENCE_SECONDS:,} s in all; "
                "ffmpeg -i IN OUT.wav closes the gaps"
            )

    def fill(self, pieces: Iterable[Piece]) -> Iterator[Piece]:
        """Where timestamps overlap or go back, all the audio is kept."""
        followed = previous = None
        for piece, lag, lags, settled in _with_lags(pieces):
            if followed is None or previous is None:
                followed = previous = lag
            least = _LEAST_GAP_SECONDS if settled else _MOST_DRIFT_SECONDS
            jumped = lag - previous > least or lag - followed > _MOST_DRIFT_SECONDS
            if jumped and (gap := min(lags) - followed) > least:
                self.add_gap(gap)
                yield from piece.silence(gap)
                followed += gap
            elif followed - lag > _RESTART_SECONDS and followed - max(lags) > _RESTART_SECONDS:
                followed = max(lags)
            previous = lag
            yield piece


def _with_lags(pieces: Iterable[Piece]) -> Iterator[tuple[Piece, float, deque[float], bool]]:
    """Each piece, its lag, the lags from it on, and whether enough of those are known.

    The lag is how far a piece's timestamp is past the length of the audio before it.
    """
    waiting: deque[Piece] = deque()
    lags: deque[float] = deque()
    taken = given = lag = 0.0
    for piece in pieces:
        lag = lag if piece.time is None else piece.time - taken
        waiting.append(piece)
        lags.append(lag)
        taken += piece.seconds
        while len(waiting) > 1 and taken - given > _LOOK_AHEAD_SECONDS:
            given += waiting[0].seconds
            yield waiting.popleft(), lags[0], lags, True
            lags.popleft()
    while waiting:
        yield waiting.popleft(), lags[0], lags, len(lags) > 4
        lags.popleft()
