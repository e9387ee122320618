"""What users do to PulseAudio and PipeWire, and what they can see of them."""

import os
import signal

import numpy as np
import psutil
import pytest

from tests.live.rig import eventually

both = pytest.mark.parametrize("backend", ["pulse", "pipewire"])
QUICK = ("--model", "spectral", "--buffer-ms", 100)
# With these, the noise of probe.play_noise is neither as it was nor gone.
LOWERED = ("--backend", "cpu", "--atten-limit", 30, "--buffer-ms", 100)
NOISE_DB, LOWERED_DB = -20, -50


def levels_db(audio):
    """Of each 50 ms."""
    pieces = audio[: len(audio) // 2400 * 2400].reshape(-1, 2400)
    return 10 * np.log10(np.mean(pieces**2, axis=1) + 1e-12)


def wait_for_level(recorder, decibels):
    eventually(lambda: abs(np.median(levels_db(recorder.next(0.25))) - decibels) < 3)


def names(server, kind):
    """Of the sources or the sinks, by index."""
    lines = server.pactl("list", "short", f"{kind}s").splitlines()
    return dict(line.split("\t")[:2] for line in lines)


def own_modules(server):
    return [line for line in server.pactl("list", "short", "modules").split("\n") if "anr_" in line]


def connected(server, kind, mark="anr.route"):
    """The name of the source or sink of the first stream that has the mark: by default, anr's."""
    devices = names(server, kind)
    streams = server.pactl("list", "source-outputs" if kind == "source" else "sink-inputs")
    for stream in streams.split("\n\n"):
        if mark in stream:
            return devices.get(stream.partition(f"\t{kind.title()}: ")[2].split()[0])
    return None


def plug_in(server, kind, name):
    """A microphone that hears what goes into `feed`, or an output."""
    module = ("module-remap-source", "master=feed.monitor")
    module = module if kind == "source" else ("module-null-sink", "norewinds=1")
    server.pactl("load-module", *module, f"{kind}_name={name}", "channels=1", "channel_map=mono")
    eventually(lambda: name in names(server, kind).values())


def unplug(server, name):
    modules = server.pactl("list", "short", "modules").splitlines()
    line = next(line for line in modules if f"_name={name} " in line.replace("\t", " "))
    server.pactl("unload-module", line.split()[0])


def kill_server(server):
    """With all of its parts, which PipeWire has three of."""
    parts = psutil.Process(server.pid).parent().children()
    for part in parts:
        if part.name().startswith(("pulseaudio", "pipewire", "wireplumber")):
            os.kill(part.pid, signal.SIGKILL)


def start_server_again(server):
    folder = server.env["VA_DIR"]
    env = server.env | {"HOME": folder, "XDG_CONFIG_HOME": f"{folder}/config"}
    env |= {"XDG_STATE_HOME": folder}

    def succeeds(*command):
        return server.spawn(*command).wait() == 0

    if server.backend == "pulse":
        socket = f"module-native-protocol-unix auth-anonymous=1 socket={folder}/pulse/native"
        options = ("-n", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm=yes")
        server.spawn("pulseaudio", *options, f"--load={socket}", env=env)
    else:
        server.spawn("pipewire", env=env)
        eventually(lambda: succeeds("pw-link", "--output"))
        server.spawn("wireplumber", env=env)
        server.spawn("pipewire-pulse", env=env)
    eventually(lambda: succeeds("pactl", "info"))
    for sink in ("speaker", "feed"):
        plug_in(server, "sink", sink)
    eventually(lambda: succeeds("pactl", "set-default-sink", "speaker"))
    plug_in(server, "source", "mic")
