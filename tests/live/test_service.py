"""`anr service` and `anr control`. With no user manager, the tests start the unit themselves."""

import json
import os
import re
import shlex
import shutil
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from anr.errors import Error
from anr.live import service
from tests.live.desktop import (
    LOWERED_DB,
    NOISE_DB,
    both,
    levels_db,
    own_modules,
    plug_in,
    unplug,
    wait_for_level,
)
from tests.live.probe import Recorder, play_noise
from tests.live.rig import eventually
from tests.support.command import ANR, run_anr

CHAIN = 'version = 1\n[[plugin]]\nname = "denoise"\n[[plugin]]\nname = "gain"\n'


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", f"unix:path={tmp_path}/no-bus")
    return tmp_path / "home"


def variables_of(unit):
    return dict(re.findall(r'^Environment="(\w+)=(.*)"$', unit, re.M))


def start_as_systemd_would(server):
    """With the unit's command and variables, and of the test's only those of the sound server."""
    unit = service.unit_path().read_text()
    command = shlex.split(re.search(r"^ExecStart=(.*)$", unit, re.M)[1])
    env = {k: v for k, v in server.env.items() if not k.startswith(("ANR_", "PYTHON"))}
    env |= variables_of(unit)
    process = server.spawn(*command, env=env, cwd="/")
    eventually(lambda: "→" in process.messages() or process.poll() is not None)
    assert process.poll() is None, process.messages()
    return process


def control(server, *options):
    return json.loads(server.run(*ANR, "control", "--json", *options))


@both
def test_from_install_to_uninstall(serve, backend, home, tmp_path):
    server = serve(backend)
    plug_in(server, "source", "usb_headset")
    (tmp_path / "mine.toml").write_text(CHAIN)
    options = ("-i", "USB", "--chain", "mine.toml", "--backend", "cpu", "--buffer-ms", 100)
    install = server.spawn(*ANR, "service", "install", *options, cwd=tmp_path)
    assert install.wait(60) == 0 and "at your next login" in install.messages()
    (tmp_path / "mine.toml").unlink()

    unplug(server, "usb_headset")  # At login the microphone is not there yet, and a call starts.
    process = start_as_systemd_would(server)
    assert control(server, "--atten-limit", 24, "--set", "gain:db=-6")["state"] == "reconnecting"
    play_noise(server)
    call = Recorder(server, "anr_mic")
    assert not call.next(0.2).any()
    plug_in(server, "source", "usb_headset")
    wait_for_level(call, LOWERED_DB)

    process.kill()
    process.wait()
    process = start_as_systemd_would(server)
    wait_for_level(call, LOWERED_DB)  # It has remembered both settings.
    assert control(server, "--toggle-mute")["mute"]
    wait_for_level(call, -120)
    muted_at = len(call.audio())
    process.terminate()
    assert process.wait() == 0
    process = start_as_systemd_would(server)
    call.next(0.5)
    assert not call.audio()[muted_at:].any()
    assert levels_db(call.audio()).max() < NOISE_DB - 15
    control(server, "--no-mute", "--bypass")
    wait_for_level(call, NOISE_DB)

    status = json.loads(server.run(*ANR, "service", "status", "--json"))
    assert status["installed"] and status["running"]["pid"] == process.pid
    assert [stage["name"] for stage in status["running"]["chain"]] == ["denoise", "gain"]
    server.run(*ANR, "service", "uninstall")
    assert process.wait(20) == 0
    assert not own_modules(server)
    assert not list(Path(server.env["XDG_RUNTIME_DIR"]).glob("anr*"))
    assert not list(home.glob(".config/anr")) + list(home.glob(".config/systemd"))


def test_doctor_and_the_socket(serve):
    def findings():
        doctor = server.spawn(*ANR, "doctor", "--json", "--model", "none")
        return {check["name"]: check for check in json.loads(doctor.communicate()[0])["checks"]}

    server = serve("pipewire")
    server.run(*ANR, "service", "install", "--model", "spectral")
    server.run(*ANR, "plugins", "install", "--pipewire")
    found = findings()
    assert "not running" in found["service"]["detail"]
    assert "restart pipewire" in found["plugin mic"]["detail"]
    start_as_systemd_would(server)
    plug_in(server, "source", "anr_denoised")  # tests/export has PipeWire load the real one.
    found = findings()
    assert found["service"]["works"] and "anr-microphone: idle" in found["service"]["detail"]
    assert found["plugin mic"]["works"]

    path = Path(server.env["XDG_RUNTIME_DIR"], "anr-live", "microphone.socket")
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path.parent, path)] == [0o700, 0o600]
    for nonsense in (b"\xff\n", b"[]\n", b'{"version": 2, "mute": true}\n', b"[" * 5000 + b"\n"):
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(path))
            client.sendall(nonsense)
            assert "error" in json.loads(client.makefile().readline())
    refused = server.spawn(*ANR, "control", "--mute", "--set", "gain:db=3")
    assert refused.wait(60) == 2 and "runs no chain" in refused.messages()
    assert "mute      off" in server.run(*ANR, "control")


def test_systemd_accepts_the_unit_and_reads_a_users_text_as_it_is(monkeypatch):
    if not shutil.which("systemd-analyze"):
        pytest.skip("no systemd-analyze: apt-get install systemd")
    text = '/my "plug-ins"/100%h/$HOME/\\x25/é\nExecStartPre=/nothing'
    monkeypatch.setenv("LV2_PATH", text)
    service.install({})
    command = ["systemd-analyze", "--user", "verify", service.unit_path()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "anr.service" in done.stderr) == (0, False), done.stderr
    env = os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}  # It then prints the unit as it has read it.
    assert (
        f"LV2_PATH={text}\n"
        in subprocess.run(command, capture_output=True, text=True, env=env).stdout
    )
    offline = ["systemctl", "--user", "is-enabled", "anr"]
    assert subprocess.run(offline, env=os.environ | {"SYSTEMD_OFFLINE": "1"}).returncode == 0


def test_systemd_finds_a_unit_in_a_config_folder_that_only_the_shell_knows(serve, home, tmp_path):
    if not (real := shutil.which("systemctl")):
        pytest.skip("no systemctl: apt-get install systemd")
    # Offline, systemctl itself makes the links that a manager would, by its own variables.
    manager = tmp_path / "systemctl"
    manager.write_text(f'#!/bin/sh\nexec env -u XDG_CONFIG_HOME SYSTEMD_OFFLINE=1 {real} "$@"\n')
    manager.chmod(0o755)
    env = serve("pulse").env | {"XDG_CONFIG_HOME": str(tmp_path / "dotfiles")}
    env["PATH"] = f"{tmp_path}:{env['PATH']}"
    assert run_anr("service", "install", "--model", "spectral", env=env).returncode == 0
    assert subprocess.run([manager, "--user", "is-enabled", "anr"], env=env).returncode == 0
    assert run_anr("service", "uninstall", env=env).returncode == 0
    assert not [*home.rglob("anr.service"), *(tmp_path / "dotfiles").rglob("anr.service")]


def test_what_cannot_run_is_not_installed_and_nothing_is_lost(serve, home):
    done = run_anr("service", "install", "--plugin", "nothing", env=serve("pulse").env)
    assert done.returncode and not list(home.glob(".config/*"))
    service.unit_path().parent.mkdir(parents=True)
    service.unit_path().write_text("mine")
    with pytest.raises(Error, match="was not written by anr"):
        service.install({})
    assert service.remove_files() == []
    assert service.unit_path().read_text() == "mine"


def test_the_settings_are_versioned_and_a_new_install_keeps_only_mute():
    service.install({})
    stored = '{"version": 1, "options": {"gpu": 1},\r\n"controls": {"mute": true, "bypass": true}}'
    service.settings_path().write_text(stored, encoding="utf-8-sig")
    assert service.read_settings().options == {"gpu": 1}
    service.install({})
    assert service.read_settings() == service.Settings({}, {"mute": True})
    for text, message in [('{"version": 2}', "upgrade anr"), (stored[:30], "damaged")]:
        service.settings_path().write_text(text)
        with pytest.raises(Error, match=message):
            service.read_settings()


def test_with_nothing_running_control_says_how_to_start():
    done = run_anr("control", "--mute")
    assert done.returncode == 1
    assert "anr live --virtual-mic" in done.stderr and "anr service install" in done.stderr


def test_the_unit_keeps_anrs_variables_and_they_mean_the_same_in_any_folder(tmp_path, monkeypatch):
    kept = {"ANR_TENSORRT": "tensorrt", "ANR_CPU_ISA": "avx2", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    folders = {"ANR_CACHE_DIR": "a:b", "LV2_PATH": "mine:/usr/lib/lv2:~/.lv2:"}
    for name, value in (kept | folders | {"ANR_SERVE_TOKEN": "a secret"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    variables = variables_of(service.unit_text())
    assert kept.items() <= variables.items() and "ANR_SERVE_TOKEN" not in variables
    assert variables["ANR_CACHE_DIR"] == f"{tmp_path}/a:b"
    assert variables["LV2_PATH"] == f"{tmp_path}/mine:/usr/lib/lv2:\\x7e/.lv2:"
