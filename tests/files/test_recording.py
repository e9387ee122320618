"""The file of `anr live --record` when there is no more room for it."""

import resource
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

import anr
from anr.cli.live_recording import Recording
from tests.files.helpers import ffmpeg, names, noise


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def record(path, room):
    """Offers noise until the recording stops. Gives what it says, and the noise."""
    audio = noise(20 * 48000, 2).astype(np.float32)
    blocks = iter(np.split(audio, 400))
    stats = SimpleNamespace(sample_rate=48000, channels=2, unread_frames=0)
    with Recording(path, overwrite=True) as recording:
        recording.start(SimpleNamespace(stats=stats, read=lambda: next(blocks)))
        with pytest.raises(anr.AudioError, match="File too large") as caught, room_for(room):
            for _ in range(399):
                recording.catch_up()
            recording.finish()
    return str(caught.value), audio


@pytest.mark.parametrize(
    ("extension", "room"),
    [
        *((extension, 600_001) for extension in ("wav", "flac", "aiff", "caf")),
        *((extension, 160_001) for extension in ("mp3", "ogg", "opus", "m4a")),
        ("webm", 700_001),
    ],
)
def test_a_full_disk_keeps_what_was_recorded(extension, room, tmp_path):
    message, audio = record(path := tmp_path / f"take.{extension}", room)
    kept = np.frombuffer(ffmpeg("-i", path, "-f", "f32le", "-"), "<f4").reshape(-1, 2)
    seconds = float(message.split()[-2])
    assert len(kept) / 48000 == pytest.approx(seconds, abs=0.1) and seconds >= 1
    if room == 600_001:
        np.testing.assert_array_equal(kept, audio[: len(kept)])
    assert names(tmp_path) == {path.name}


def test_a_recording_of_nothing_replaces_nothing(tmp_path):
    (path := tmp_path / "take.wav").write_bytes(b"earlier")
    record(path, 20_000)
    assert path.read_bytes() == b"earlier"
