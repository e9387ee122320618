"""The plugins in private PulseAudio and PipeWire servers.

A server decides how much silence the plugin hears first, and on a busy machine it drops audio. So
these tests look for short pieces of the golden in the recording, and cannot ask for equality.
"""

import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from anr.export import plugins
from tests.export import hosts
from tests.support import data
from tests.support.signals import snr

PLAY_AND_RECORD = shlex.quote(str(Path(__file__).with_name("play_and_record.sh")))
LENGTH, PIECE = 3 * 48000, 2400


def agreement(golden, heard):
    """The median SNR of the golden's loudest pieces, each where it fits the recording best."""
    size = 1 << len(heard).bit_length()
    spectrum = np.fft.rfft(heard, size)
    running = np.cumsum(np.append(0, heard**2))
    energy = running[PIECE:] - running[:-PIECE]
    figures = []
    for piece in sorted(golden.reshape(-1, PIECE), key=np.std)[-20:]:
        overlap = np.fft.irfft(spectrum * np.fft.rfft(piece, size).conj())[: len(energy)]
        start = np.argmin(energy - 2 * overlap)
        figures.append(snr(piece, heard[start : start + PIECE]))
    return np.median(figures)


def under_server(server, script, folder, **options):
    hosts.need("pactl", *{"pulse": ["pulseaudio"], "pipewire": ["pipewire", "wireplumber"]}[server])
    rig = ["timeout", "-k", "5", "90", data.ROOT / "tools/virtual-audio", "-b", server]
    return hosts.call(*rig, "-p", 2048, "bash", "-ec", script, cwd=folder, **options).stdout


def check_that_it_denoises(server, script, folder, **options):
    noisy = data.shared_audio("audio", "noisy_snr0.wav")[:LENGTH]
    golden = data.shared_audio("golden", "noisy_snr0.dfn3.wav")[:LENGTH]
    soundfile.write(folder / "in.wav", np.pad(noisy, (0, 24000)), 48000, "FLOAT")
    under_server(server, script, folder, **options)
    heard = np.fromfile(folder / "out.f32", np.float32).astype(float)
    assert agreement(golden, heard) > agreement(golden, noisy) + 6


@pytest.fixture
def microphone(tmp_path, monkeypatch):
    """The places of plugins that were installed with --pipewire, and the rig's environment.

    The rig gives its servers a new home, so a wrapper carries the configuration there.
    """
    hosts.need("pipewire")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    places = plugins.Places.of(tmp_path / 'Zoë\'s "plugins" \\ #1')
    plugins.install(places, None, microphone=True)
    wrapper = tmp_path / "pipewire"
    wrapper.write_text(
        '#!/bin/sh\ncp -r "$CONFIG/pipewire" "$XDG_CONFIG_HOME" && exec "$PIPEWIRE" "$@"\n'
    )
    wrapper.chmod(0o755)
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    return places, {
        "PATH": path,
        "CONFIG": tmp_path / "config",
        "PIPEWIRE": shutil.which("pipewire"),
    }


def test_pulseaudio_runs_the_documented_sink(installed, tmp_path):
    manual = (data.ROOT / "docs/export.md").read_text()
    commands = manual.partition("## PulseAudio")[2].split("```")[1].removeprefix("sh")
    (tmp_path / ".ladspa").symlink_to(installed)
    script = f"{commands}{PLAY_AND_RECORD} anr_denoised speaker.monitor"
    check_that_it_denoises("pulse", script, tmp_path, env={"HOME": tmp_path})


def test_the_pipewire_microphone_works_as_the_default_source(microphone, tmp_path):
    script = f"pactl set-default-source anr_denoised; {PLAY_AND_RECORD} feed @DEFAULT_SOURCE@"
    check_that_it_denoises("pipewire", script, tmp_path, env=microphone[1])


@pytest.mark.parametrize("missing", ["anr_ladspa.so", "anr_ladspa.plan"])
def test_pipewire_survives_a_microphone_that_cannot_run(microphone, tmp_path, missing):
    places, env = microphone
    places.ladspa.with_name(missing).unlink()
    script = """
        parec --device anr_denoised >/dev/null 2>&1 &
        timeout 30 sh -c 'until grep -q anr_ladspa "$VA_DIR/pipewire.log"; do sleep 0.1; done'
        kill $! || true
        pactl list short sources
        cat "$VA_DIR/pipewire.log"
    """
    shown = under_server("pipewire", script, tmp_path, env=env)
    assert "speaker.monitor" in shown
    assert missing in shown
