"""The virtual microphone under PulseAudio and PipeWire, as call apps meet it."""

import json
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

import anr
from tests.live.desktop import (
    LOWERED,
    LOWERED_DB,
    NOISE_DB,
    QUICK,
    both,
    connected,
    kill_server,
    levels_db,
    names,
    own_modules,
    plug_in,
    start_server_again,
    unplug,
    wait_for_level,
)
from tests.live.probe import Recorder, play_noise
from tests.live.rig import eventually, lag, stop
from tests.support.command import ANR
from tests.support.signals import speech_like

UNCHANGED = (*QUICK, "--atten-limit", 0)


@both
def test_a_recorder_hears_denoised_speech(serve, denoisers, backend):
    server, noisy = serve(backend), speech_like(3)
    expected = levels_db(denoisers("cpu").denoise(noisy, 48000))
    live = server.live("--virtual-mic", "--backend", "cpu", "--buffer-ms", 100)
    assert "anr-microphone" in server.pactl("list", "sources")
    speaker = Recorder(server, "speaker.monitor")
    for _ in range(3):
        heard = server.hear("anr_mic", noisy)
        levels = levels_db(np.pad(heard[lag(noisy, heard) :], (0, len(noisy)))[: len(noisy)])
        if np.median(np.abs(levels - expected)) < 3:
            break
    speech = expected > np.median(expected)
    assert np.median(np.abs(levels - expected)[speech]) < 3
    assert np.median((levels_db(noisy) - levels)[~speech]) > 10

    assert stop(live)["output"] == "anr-microphone"
    assert "feed back" not in live.messages()
    assert not own_modules(server)
    assert len(speaker.audio()) and not speaker.audio().any()


class Chromium:
    """A call in the browser, through call.html."""

    def __init__(self, server):
        if not shutil.which("chromium"):
            pytest.skip("no chromium: apt-get install chromium")
        self._process = server.spawn(
            *("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--enable-logging=stderr"),
            *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
            *("--use-fake-ui-for-media-stream", f"--user-data-dir={server.folder / 'profile'}"),
            Path(__file__).with_name("call.html").as_uri(),
        )

    def logged(self, what):
        return list(map(json.loads, re.findall(f"CALL {what} (.*?) END", self._process.messages())))

    def wait_for_level(self, decibels):
        before = len(self.logged("level"))

        def is_there():
            levels = self.logged("level")[before:]
            return len(levels) > 5 and abs(np.median(levels[-5:]) - decibels) < 3

        eventually(is_there, 120)


@both
def test_a_call_in_chromium_never_hears_the_raw_microphone(serve, backend):
    server = serve(backend)
    play_noise(server)
    live = server.live("--virtual-mic", *LOWERED)
    call = Chromium(server)
    call.wait_for_level(LOWERED_DB)
    outputs = [label for kind, label in call.logged("devices")[0] if kind == "audiooutput"]
    assert outputs and not any("anr" in label for label in outputs)

    stop(live)
    assert "anr-microphone stays" in live.messages()
    live = server.live("--virtual-mic", *LOWERED, "--channels", 2)  # The call keeps its mono.
    call.wait_for_level(LOWERED_DB)
    live.kill()
    live.wait()
    server.live("--virtual-mic", *LOWERED)
    call.wait_for_level(LOWERED_DB)
    assert max(call.logged("level")) < NOISE_DB - 15
    assert not call.logged("ended")
    assert len(own_modules(server)) == 1


@both
def test_desktop_audio_has_no_way_into_it(serve, backend):
    server = serve(backend)
    silent = ("module-null-source", "source_name=usb")
    if backend == "pipewire":
        silent = ("module-null-sink", "sink_name=usb", "media.class=Audio/Source/Virtual")
    server.pactl("load-module", *silent)
    for name in ("mic", "feed"):
        unplug(server, name)
    live = server.live("--virtual-mic", *UNCHANGED)
    assert list(names(server, "sink").values()) == ["speaker"]
    call = Recorder(server, "anr_mic")
    play_noise(server, None)
    wait_for_level(Recorder(server, "speaker.monitor"), NOISE_DB)

    unplug(server, "usb")  # The server now offers the speaker's monitor as the default source.
    eventually(lambda: "has no microphone; waiting" in live.messages() or "gone" in live.messages())
    call.next(0.5)
    unplug(server, "speaker")
    call.next(0.5)
    assert not call.audio().any()


def rest_and_wake():
    def wait_for(state):
        eventually(lambda: live.stats.state == state)

    def streams():
        return subprocess.check_output(["pactl", "list", "source-outputs"], text=True)

    with anr.Live(model="spectral", virtual_mic=True) as live:
        wait_for("idle")
        hops = live.stats.hops
        live.wait(0.3)
        assert live.stats.hops == hops and "anr.route" not in streams()
        with subprocess.Popen(["parec", "-d", "anr_mic"], stdout=subprocess.DEVNULL) as listener:
            wait_for("running")
            eventually(lambda: live.stats.hops > hops + 10)
            listener.terminate()
        wait_for("idle")
        return live.stats.reconnects


@both
def test_with_nobody_listening_the_real_microphone_is_released(serve, backend):
    assert serve(backend).python(rest_and_wake) <= 1  # A busy machine may lengthen the buffer.


def keep_audio_for_a_while():
    with anr.Live(model="spectral", virtual_mic=True, keep_audio=True) as live:
        eventually(lambda: live.stats.hops > 250)  # It would have gone to rest by then.
        return len(live.read()), live.stats.state


def test_a_program_that_keeps_the_audio_counts_as_a_listener(serve):
    frames, state = serve("pulse").python(keep_audio_for_a_while)
    assert frames > 250 * 480 and state == "running"


def test_a_program_that_links_to_its_port_counts_as_a_listener(serve):
    server = serve("pipewire")
    play_noise(server)
    server.live("--virtual-mic", *UNCHANGED)
    eventually(lambda: connected(server, "source") is None)
    server.run("pw-link", "anr_mic:capture_MONO", "speaker:playback_MONO")
    wait_for_level(Recorder(server, "speaker.monitor"), NOISE_DB)


@both
def test_it_survives_what_users_do_to_it(serve, backend):
    server = serve(backend)
    # These are what a killed run of version 0.1.0 left.
    server.pactl("load-module", "module-null-sink", "sink_name=anr_out", "channels=1")
    old = ("source_name=anr_mic", "master=anr_out.monitor")
    server.pactl("load-module", "module-remap-source", *old)
    eventually(lambda: "anr_mic" in names(server, "source").values())
    record = ("--record", server.folder / "listener.wav")
    live = server.live("--virtual-mic", *QUICK, *record, "--channels", 2, "--sample-rate", 16000)
    assert len(own_modules(server)) == 1
    second = server.spawn(*ANR, "live", "--virtual-mic", *QUICK)
    assert second.wait(60) == 1
    assert "another anr" in second.messages()

    plug_in(server, "source", "headset")
    for default, used in [("anr_mic", "mic"), ("headset", "headset"), ("anr_mic", "headset")]:
        server.pactl("set-default-source", default)
        time.sleep(0.3)
        eventually(lambda used=used: connected(server, "source") == used)

    old = names(server, "source").items()
    unplug(server, "anr_mic")
    eventually(lambda: "anr_mic" in dict(names(server, "source").items() - old).values())
    live.send_signal(signal.SIGSTOP)  # The nearest thing to the computer's sleep.
    time.sleep(0.5)
    live.send_signal(signal.SIGCONT)
    server.spawn("paplay", "-d", "feed", "--raw", "/dev/urandom")
    call = Recorder(server, "anr_mic")
    eventually(lambda: call.next(0.1).any())
    call.stop()
    assert stop(live)["reconnects"] >= 2
    assert not own_modules(server)


@both
def test_a_server_that_is_killed_is_joined_again_when_it_returns(serve, backend):
    server = serve(backend)
    live = server.live("--virtual-mic", *UNCHANGED)
    kill_server(server)
    eventually(lambda: "waiting for it to return" in live.messages())
    start_server_again(server)
    eventually(lambda: "the audio is back" in live.messages())
    play_noise(server)
    wait_for_level(Recorder(server, "anr_mic"), NOISE_DB)
    assert stop(live)["reconnects"] >= 1


def test_the_call_outlasts_its_log_and_a_lack_of_descriptors(serve):
    server = serve("pulse")
    live = server.spawn(*ANR, "live", "--json", "--virtual-mic", *QUICK, stderr=subprocess.PIPE)
    assert "of delay" in live.stderr.readline()
    live.stderr.close()
    limits = resource.prlimit(live.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(live.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    server.pactl("set-source-volume", "mic", "50%")
    time.sleep(0.3)
    resource.prlimit(live.pid, resource.RLIMIT_NOFILE, limits)
    for _ in range(2):  # Each is worth a warning.
        unplug(server, "anr_mic")
        eventually(lambda: own_modules(server))
    stop(live)
