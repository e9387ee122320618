"""Against JACK, which loses no sample however busy the machine is."""

import ctypes
import json
import os
import pty
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import soundfile

import anr
from anr.live import connection, supervisor
from tests.live.rig import PATIENCE, eventually, lag, stop
from tests.support import backends
from tests.support.command import ANR
from tests.support.signals import EQUAL_DB, snr, speech_like


@pytest.mark.parametrize("backend", backends.FAST)
def test_a_clip_comes_out_as_a_stream_makes_it(serve, denoisers, tmp_path, backend):
    jack, clip, path = serve("jack"), speech_like(2), tmp_path / "out.wav"
    options = ("--backend", backend, "--no-worker", "--record", path, "--overwrite")
    stream = jack.enter_context(denoisers(backend).stream(block_size=480))  # Fills the cache too.
    for _ in range(3):  # Only a GPU's late hop changes the audio, and a busy card can have one.
        live = jack.live(*jack.devices, *options)
        heard = jack.play_through(np.pad(clip, (9600, 19200)))
        stats = stop(live)
        if backend == "cpu" or not stats["late_hops"]:
            break
    assert (stats["backend"], stats["processing_latency_ms"]) == (backend, 30)

    # The recording tells how much silence the model heard first, to within its look-ahead.
    recorded = soundfile.read(path, dtype="float32")[0]
    assert abs(len(recorded) / 480 - stats["hops"]) < 50
    first_sound = np.argmax(np.abs(recorded) > 1e-6) // 480
    candidates = [
        stream.flush(np.pad(clip, (480 * hops, 0)))[-len(clip) :]
        for hops in range(first_sound - 4, first_sound + 1)
    ]
    for result in (heard, recorded):
        result = result[lag(candidates[0], result) :][: len(clip)]
        assert max(snr(expected, result) for expected in candidates) >= EQUAL_DB[backend]


@pytest.mark.parametrize(
    ("rate", "period", "channels", "options"),
    [(48000, 480, 1, ()), (44100, 1024, 2, ("--block-size", 1024, "--worker"))],
)
def test_measured_delay_equals_reported_delay(serve, rate, period, channels, options):
    jack = serve("jack", rate=rate, period=period)
    noise = np.random.default_rng(0).normal(0, 0.1, (rate // 5, channels)).astype("f4")
    sent = np.pad(noise, ((rate // 5, rate // 2), (0, 0)))
    wire = jack.spawn(sys.executable, "-c", _WIRE, stdin=-1)
    wire.stdout.readline()
    by_wire = lag(sent[:, 0], jack.play_through(sent)[:, 0])
    wire.communicate(timeout=PATIENCE)

    live = jack.live(*jack.devices, "--atten-limit", 0, "--channels", channels, *options)
    heard, stats = jack.play_through(sent), stop(live)
    measured = [lag(sent[:, c], heard[:, c]) - by_wire for c in range(channels)]
    assert (stats["sample_rate"], stats["worker"]) == (rate, "--worker" in options)
    assert measured == [pytest.approx(stats["latency_ms"] * rate / 1000, abs=1)] * channels


# Joins the microphone to the speaker with nothing between, until its input ends.
_WIRE = """
import ctypes, sys
jack = ctypes.CDLL("libjack.so.0")
jack.jack_client_open.restype = ctypes.c_void_p
client = ctypes.c_void_p(jack.jack_client_open(b"wire", 1, None))
ports = (client, b"mic:output_1", b"speaker:input_1")
assert jack.jack_connect(*ports) == 0
print(flush=True)
sys.stdin.read()
jack.jack_disconnect(*ports)
jack.jack_client_close(client)
"""


def test_a_killed_server_ends_the_program_with_a_message_and_a_whole_recording(serve, tmp_path):
    jack = serve("jack")
    live = jack.live(*jack.devices, "--model", "spectral", "--record", tmp_path / "out.flac")
    assert not (tmp_path / "out.flac").exists()
    os.kill(jack.pid, signal.SIGKILL)
    stats = stop(live, None, status=1)
    assert "the JACK server has gone" in live.messages()
    assert stats["state"] == "failed"
    assert len(soundfile.read(tmp_path / "out.flac")[0]) == 480 * stats["hops"] > 0


def test_a_frozen_server_does_not_keep_the_program_from_ending(serve):
    jack = serve("jack")
    live = jack.live(*jack.devices, "--model", "spectral")
    os.kill(jack.pid, signal.SIGSTOP)
    jack.callback(os.kill, jack.pid, signal.SIGCONT)
    assert stop(live, signal.SIGINT, status=130)["hops"] > 0


def test_a_signal_may_reach_any_thread_as_when_a_suspended_job_is_killed(serve):
    jack = serve("jack")
    live = jack.live(*jack.devices, "--model", "spectral")
    live.send_signal(signal.SIGSTOP)
    os.waitpid(live.pid, os.WUNTRACED)
    for thread in os.listdir(f"/proc/{live.pid}/task"):
        ctypes.CDLL(None).tgkill(live.pid, int(thread), signal.SIGTERM)
    assert stop(live, signal.SIGCONT)["state"] == "running"


def leave_a_stream_that_will_not_close():
    connection.Connection.close = lambda _: threading.Event().wait()
    supervisor._STOP_SECONDS = 0.1
    with anr.Live(None, "mic", "speaker", model="spectral") as live:
        pass
    return live.stats.state


def test_a_stream_that_still_runs_at_exit_does_not_crash_the_program(serve):
    assert serve("jack", period=64).python(leave_a_stream_that_will_not_close) == "closed"


def use_from_python():
    devices = {"input": "mic", "output": "SPEAK"}
    with anr.Live(**devices, model="spectral", keep_audio=True, atten_limit_db=6) as live:
        live.bypass, live.atten_limit_db, live.post_filter = True, None, True
        with pytest.raises(anr.UsageError, match="atten_limit_db"):
            live.atten_limit_db = -1
        before = live.stats.hops
        ctypes.PyDLL(None).usleep(1_000_000)  # Holds the GIL throughout.
        assert live.stats.hops - before > 20
        assert not live.wait(0.01)
    assert (live.stats.state, live.wait(), live.atten_limit_db) == ("closed", True, None)
    assert live.read().shape == (480 * live.stats.hops,)

    chain = anr.Chain(["highpass", "denoise:atten_limit_db=12"], "spectral")
    live = anr.Live(chain, "mic", "speaker")
    live.set("highpass", hz=120)
    assert (live.atten_limit_db, live.stats.state) == (12, "running")
    chain.close()
    assert live.closed

    live = anr.Live(anr.Denoiser("spectral"), **devices)
    os.kill(int(os.environ["VA_SERVER_PID"]), signal.SIGKILL)
    with pytest.raises(anr.DeviceError, match="JACK"):
        live.wait(PATIENCE)
    return live.stats.state  # It is left open, and the interpreter must still end.


def test_from_python_with_no_need_of_the_gil(serve):
    assert serve("jack").python(use_from_python) == "failed"


def open_and_close_in_threads():
    def use(_):
        with anr.Live(None, "mic", "speaker", model="spectral") as live:
            return live.stats.state

    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(use, range(12)))


def test_threads_may_open_and_close_their_own_at_once(serve):
    assert serve("jack").python(open_and_close_in_threads) == ["running"] * 12


def fork_a_child_that_exits():
    with anr.Live(None, "mic", "speaker", model="spectral"):
        if not (child := os.fork()):
            signal.alarm(10)
            sys.exit()
        return os.waitpid(child, 0)[1]


def test_a_forked_child_leaves_the_devices_to_its_parent(serve):
    assert serve("jack").python(fork_a_child_that_exits) == 0


def test_duration_device_list_and_the_fall_back_model(serve, tmp_path):
    jack = serve("jack")
    listed = {device["name"]: device for device in json.loads(jack.run(*ANR, "devices", "--json"))}
    assert (listed["mic"]["inputs"], listed["speaker"]["sample_rate"]) == (2, 48000)
    del jack.env["ANR_MODEL"]
    jack.env["ANR_CACHE_DIR"] = str(tmp_path / "empty")
    options = ("-i", listed["mic"]["index"], "-o", "peak", "--plugin", "denoise", "--duration", 0.5)
    live = jack.spawn(*ANR, "live", "--json", *options)
    stats = stop(live, None)
    assert (stats["input"], stats["output"], stats["model"]) == ("mic", "speaker", "spectral")
    assert 0 < stats["hops"] < 150
    assert "using the built-in spectral" in live.messages()
    assert "feed back" in live.messages()
    assert "\x1b" not in live.messages()


def test_the_terminal_view_takes_keys_and_leaves_the_terminal_as_it_was(serve):
    import termios

    jack = serve("jack")
    jack.env |= {"TERM": "xterm", "COLUMNS": "100"}
    ours, theirs = pty.openpty()
    before, screen = termios.tcgetattr(theirs), bytearray()
    command = ("setsid", "--ctty", "--wait", *ANR, "live", "--json", "--model", "spectral")
    live = jack.spawn(*command, *jack.devices, stdin=theirs, stderr=theirs)

    def show():
        while b"xruns\r\n" not in screen and live.poll() is None:
            screen.extend(os.read(ours, 4096))

    threading.Thread(target=show, daemon=True).start()
    eventually(lambda: b"denoising" in screen and b"local SNR" in screen)
    os.write(ours, b"b--")
    eventually(lambda: b"bypassed" in screen and b"40 dB" in screen)
    os.write(ours, b"m")
    eventually(lambda: b"muted" in screen)
    os.write(ours, b"q")
    assert stop(live, None)["latency_ms"] > 0
    assert termios.tcgetattr(theirs) == before


def suspend_as_a_shell_does():
    import fcntl
    import termios

    os.setsid()
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSCTTY, 0)
    before = termios.tcgetattr(theirs)

    def show():
        while os.read(ours, 4096):
            pass

    def hand_terminal_to(group):
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        os.tcsetpgrp(theirs, group)

    threading.Thread(target=show, daemon=True).start()
    command = (*ANR, "live", "--model", "spectral", "-i", "mic", "-o", "speaker")
    job = subprocess.Popen(command, stdin=theirs, stderr=theirs, process_group=0)
    try:
        hand_terminal_to(job.pid)
        for goes_on_in in (job.pid, os.getpgrp()):  # fg, and then bg
            eventually(lambda: termios.tcgetattr(theirs) != before)
            os.write(ours, b"\x1a")
            assert os.WIFSTOPPED(os.waitpid(job.pid, os.WUNTRACED)[1])
            assert termios.tcgetattr(theirs) == before
            hand_terminal_to(goes_on_in)
            job.send_signal(signal.SIGCONT)
        job.terminate()
        return job.wait(PATIENCE)
    finally:
        job.kill()


def test_ctrl_z_hands_the_terminal_back_and_the_job_can_still_be_ended(serve):
    assert serve("jack").python(suspend_as_a_shell_does) == 0
