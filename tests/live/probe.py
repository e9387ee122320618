"""Measures delay from outside, with the sound server's own recorder and player."""

import os
import re
import threading
import time
from bisect import bisect_left

import numpy as np

from tests.live.rig import eventually, lag

RATE = 48000
PIECE = 2400
"""Each measurement of the delay uses this many frames."""
RAW = ("--raw", "--format=float32le", f"--rate={RATE}", "--channels=1")


class Recorder:
    """Records a source, and notes when its frames arrive."""

    def __init__(self, server, source):
        self._data, self._arrivals = bytearray(), []
        self.started = time.monotonic()
        self._process = server.spawn("parec", "-d", source, *RAW, "--latency-msec=5")
        pipe = os.dup(self._process.stdout.fileno())
        threading.Thread(target=self._read, args=[pipe], daemon=True).start()

    def _read(self, pipe):
        while chunk := os.read(pipe, 1 << 16):
            self._data += chunk
            self._arrivals.append((len(self._data) // 4, time.monotonic()))
        os.close(pipe)

    def audio(self):
        return np.frombuffer(self._data[: len(self._data) // 4 * 4], "<f4")

    def next(self, seconds):
        """What it hears from now on, once there is that much."""
        start, frames = len(self.audio()), round(seconds * RATE)
        eventually(lambda: len(self.audio()) >= start + frames)
        return self.audio()[start : start + frames]

    def when(self, frame):
        """When a frame was played, judged by the least delayed of the next arrivals.

        Earlier arrivals are not used, as frames may have been lost since.
        """
        first = bisect_left(self._arrivals, (frame,))
        return min(at - (end - frame) / RATE for end, at in self._arrivals[first : first + 20])

    def stop(self):
        self._process.terminate()
        self._process.wait()


def play_noise(server, sink="feed", seconds=120):
    """White noise at -20 dBFS, which never repeats."""
    noise = server.folder / f"noise-{seconds}.raw"
    if not noise.exists():
        np.random.default_rng(0).normal(0, 0.1, seconds * RATE).astype("<f4").tofile(noise)
    return server.spawn(
        "paplay", *(["-d", sink] if sink else []), *RAW, "--latency-msec=300", noise
    )


class Probe:
    """Plays noise into the microphone, and finds it again in another source."""

    def __init__(self, server, source):
        self._player = play_noise(server)
        self._server, self._sink = server, source.removesuffix(".monitor")
        self._mic, self.far_end = Recorder(server, "mic"), Recorder(server, source)

    def stop(self):
        self._player.terminate()
        self._mic.stop()
        self.far_end.stop()

    def sink_seconds(self):
        """The length of a sink's buffer. Its monitor gets audio that long before it is played."""
        sinks = self._server.pactl("list", "sinks")
        found = re.search(rf"Name: {self._sink}\n.*?configured (\d+) usec", sinks, re.S)
        return int(found[1]) / 1e6 if found else 0

    def delays(self, buffered):
        """When each piece was played, and how long after the microphone: NaN if it is damaged."""
        heard, sent, rows = self.far_end.audio(), self._mic.audio(), []
        for at in range(0, len(heard) - PIECE, PIECE):
            piece, when = heard[at : at + PIECE], self.far_end.when(at) + buffered
            now = round((when - self._mic.when(0)) * RATE)
            near = max(0, min(now, len(sent)) - 3 * RATE)
            found = near + lag(piece, sent[near : near + 4 * RATE])
            match = np.pad(sent[found : found + PIECE], (0, PIECE))[:PIECE]
            whole = np.sum((piece - match) ** 2) < 0.5 * np.sum(piece**2)
            rows.append((when, when - self._mic.when(found) if whole else np.nan))
        return np.array(rows).T
