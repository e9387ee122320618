"""Conversations and music made to measure, and ffmpeg's opinion of their loudness."""

import re
import subprocess

import numpy as np
import soundfile

from tests.files.helpers import program
from tests.support.data import shared

RATE = 48000


def sentences(speaker, level_db):
    """The clean recordings of `p232` or `p257`, each at that RMS level."""
    clips = [soundfile.read(path)[0] for path in sorted(shared("audio/clean").glob(f"{speaker}*"))]
    return [clip * 10 ** (level_db / 20) / clip.std() for clip in clips]


def conversation(turns, sentences_a_turn=1, host_db=-22, guest_db=-42, pause=0.3):
    """The audio, and for each frame who has the turn: 0 in a pause, 1 the host and 2 the guest."""
    voices = [sentences("p232", host_db), sentences("p257", guest_db)]
    parts, speakers = [], []
    for turn in range(turns):
        clips, first = voices[turn % 2], turn // 2 * sentences_a_turn
        spoken = np.concatenate([clips[(first + n) % len(clips)] for n in range(sentences_a_turn)])
        parts += [spoken, np.zeros(round(pause * RATE))]
        speakers += [np.full(len(spoken), 1 + turn % 2, np.int8), np.zeros_like(parts[-1], np.int8)]
    return np.concatenate(parts).astype(np.float32), np.concatenate(speakers)


def music(seconds, level_db=-20, rate=RATE):
    """Organ-like chords that change twice a second."""
    time = np.arange(round(seconds * rate)) / rate
    root = 220 * 2 ** (np.array([0, 5, 7, 3])[(2 * time).astype(int) % 4] / 12)
    phase = 2 * np.pi * np.cumsum(root) / rate
    audio = sum(np.sin(phase * note * n) / n for note in (1, 1.26, 1.5) for n in (1, 2, 3))
    return (audio * 10 ** (level_db / 20) / audio.std()).astype(np.float32)


def hum(frames, level_db=-50):
    """Mains hum with its overtones, and a little hiss."""
    time = np.arange(frames) / RATE
    audio = sum(np.sin(2 * np.pi * 50 * n * time) / n for n in (1, 2, 3, 5))
    audio += 0.2 * np.random.default_rng(0).standard_normal(frames)
    return (audio * 10 ** (level_db / 20) / audio.std()).astype(np.float32)


def ebur128(source, track=0):
    """The integrated loudness and the true peak, of a file or of mono samples."""
    samples = isinstance(source, np.ndarray)
    reading = ["-f", "f32le", "-ar", str(RATE), "-i", "-"] if samples else ["-i", str(source)]
    command = [program("ffmpeg"), "-nostats", *reading, "-map", f"0:a:{track}"]
    command += ["-af", "ebur128=peak=true:framelog=verbose", "-f", "null", "-"]
    data = source.astype(np.float32).tobytes() if samples else b""
    log = subprocess.run(command, input=data, capture_output=True, check=True).stderr.decode()
    found = re.findall(r"I: +(\S+) LUFS.*?Peak: +(\S+) dBFS", log, re.DOTALL)
    return tuple(map(float, found[-1]))
