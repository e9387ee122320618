"""Finds and reads noisy recordings together with their clean originals."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from anr.errors import AudioError, UsageError
from anr.files import walk
from anr.files.job import Reader
from anr.native import Floats

log = logging.getLogger(__name__)

MAX_SECONDS = 1800
"""The limit counts every channel. Scoring holds a whole pair in memory, several times over."""


@dataclass(frozen=True)
class Pair:
    name: str
    clean: Path
    noisy: Path

    def read(self) -> tuple[Floats, Floats, int]:
        """The clean and the noisy `(frames, channels)`, and their sample rate."""
        (clean, clean_rate), (noisy, rate) = _read(self.clean), _read(self.noisy)
        if (clean.shape, clean_rate) != (noisy.shape, rate):
            raise AudioError(
                f"{self.clean} is {clean.shape} (frames, channels) at {clean_rate} Hz, but "
                f"{self.noisy} is {noisy.shape} at {rate} Hz; a pair must match sample for sample"
            )
        return clean, noisy, rate


def find(clean_folder: Path, noisy_folder: Path) -> list[Pair]:
    """The files that have the same place in both folders, whatever their extensions."""
    clean, noisy = _audio_files(clean_folder), _audio_files(noisy_folder)
    pairs = [Pair(name, clean[name], noisy[name]) for name in noisy if name in clean]
    if not pairs:
        raise AudioError(
            f"no audio file in {noisy_folder} has a clean original of the same name in "
            f"{clean_folder}"
        )
    if alone := [path for name, path in noisy.items() if name not in clean]:
        log.warning("left out for want of a clean original: %s (%d in all)", alone[0], len(alone))
    return pairs


def _audio_files(folder: Path) -> dict[str, Path]:
    if not os.path.isdir(folder):
        raise UsageError(f"{folder} is not a folder")
    files: dict[str, Path] = {}
    for path in walk.audio_files(folder):
        other = files.setdefault(str(path.relative_to(folder).with_suffix("")), path)
        if other != path:
            raise AudioError(f"{other} and {path} would pair with the same file; move one away")
    return files


def _read(path: Path) -> tuple[Floats, int]:
    with Reader(path) as reader:
        rate, channels = reader.description.sample_rate, reader.description.channels
        blocks, samples = [np.empty((0, channels), np.float32)], 0
        while len(block := reader.read(rate)):
            blocks.append(block.copy())
            if (samples := samples + block.size) > MAX_SECONDS * rate:
                raise AudioError(
                    f"{path} has more than the {MAX_SECONDS // 60} minutes of audio that can be "
                    "scored at once; cut it into clips"
                )
        for warning in reader.warnings:
            log.warning("%s: %s", path, warning)
    return np.concatenate(blocks), rate
