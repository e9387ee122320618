"""`anr service`."""

import logging
import os
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from typer import Typer

from anr.cli import console, options
from anr.cli.control import describe
from anr.cli.live import announce, closed_in_time, silence_libraries
from anr.cli.live_setup import Setup, taking_setup
from anr.errors import DeviceError, Error, UsageError
from anr.host.chain import Chain
from anr.live import control, runtime, service
from anr.live.control import Message
from anr.live.devices import Side
from anr.live.route import End, Route
from anr.live.virtual import DEVICES
from anr.system.machine import IS_LINUX
from anr.system.signals import StopRequests

log = logging.getLogger(__name__)

app = Typer(
    help="Keep the denoised microphone there from login on.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

JSON_VERSION = 1
_STARTING_SECONDS, _STOPPING_SECONDS = 20, 10
_FAILURE_PAUSE_SECONDS = 5
"""systemd restarts the service at once, which is right for a crash but not for a lasting fault."""
_SIDES: tuple[Side, ...] = ("input", "output")


@app.callback()
def _require_linux() -> None:
    if not IS_LINUX:
        raise Error("the service runs only on Linux; here, start `anr live --virtual-mic` at login")


@app.command()
@taking_setup(virtual_mic=True)
def install(setup: Setup) -> None:
    """Start the microphone now and at every login. The options are those of `anr live`."""
    if not (setup.virtual_mic or setup.virtual_speaker):
        raise UsageError("with --no-virtual-mic, the service needs --virtual-speaker")
    silence_libraries()
    service.install(_stored(setup))
    print(
        console.printable(f"installed {service.unit_path()}\ninstalled {service.settings_path()}")
    )
    _stop()
    wanted = {"microphone": setup.virtual_mic, "speaker": setup.virtual_speaker}
    _remove_devices([purpose for purpose in wanted if not wanted[purpose]])
    try:
        # An XDG_CONFIG_HOME that only the shell has puts the unit where systemd does not look.
        service.systemctl("enable", "--no-reload", str(service.unit_path()))
        service.systemctl("daemon-reload")
        service.systemctl("restart", service.UNIT)
    except Error as error:
        log.warning(
            "it starts at your next login, as it cannot now (%s); without systemd, have your "
            "desktop start `anr service run`",
            error,
        )
        return
    starting = ("active", "activating")
    _wait(lambda: service.running() or service.unit_state() not in starting, _STARTING_SECONDS)
    if state := service.running():
        console.say(describe(state))
    else:
        log.warning("it does not run yet; `journalctl --user -u anr` says why")


@app.command()
def uninstall() -> None:
    """Stop the service, and remove its files and its devices."""
    _stop()
    if service.is_installed():
        with suppress(Error):
            service.systemctl("disable", "--no-reload", service.UNIT)
    removed = service.remove_files()
    if removed:
        for command in (("daemon-reload",), ("reset-failed", service.UNIT)):
            with suppress(Error):
                service.systemctl(*command)
    if _remove_devices(list(DEVICES)) and not control.ask({}):
        shutil.rmtree(runtime.folder_path(), ignore_errors=True)
        for device in DEVICES.values():
            (runtime.root() / device.lock_name).unlink(missing_ok=True)
    console.show(None, "\n".join(f"removed {path}" for path in removed), as_json=False)
    if not removed:
        console.say("the service is not installed")


@app.command()
def status(as_json: options.Json = False) -> None:
    """Say whether the service is installed, and what it runs."""
    installed, state = service.is_installed(), service.running()
    unit_state = service.unit_state() if installed else None
    if not installed:
        lines = ["the service is not installed; `anr service install` installs it"]
    else:
        lines = [f"{'unit':<9} {service.unit_path()} ({unit_state or 'systemd does not answer'})"]
    if state:
        lines += [f"{'process':<9} {state['pid']}", describe(state)]
    elif installed:
        lines.append("it is not running; `journalctl --user -u anr` says why")
    result = {"version": JSON_VERSION, "installed": installed, "systemd": unit_state}
    console.show(result | {"running": state}, "\n".join(lines), as_json)


@app.command()
def run() -> None:
    """Be the service, in the foreground. This is what systemd starts."""
    silence_libraries()
    stopping = StopRequests()
    try:
        _serve(stopping)
    except Error as error:
        console.error(str(error))
        _wait(lambda: stopping.asked_to_stop, _FAILURE_PAUSE_SECONDS)
        raise SystemExit(1) from None


def _serve(stopping: StopRequests) -> None:
    settings, dismissed = service.read_settings(), threading.Event()
    setup, routes = _restored(settings.options)

    def handle(request: Message) -> Message:
        session.change(request)
        if request.get("stop"):
            dismissed.set()
        return session.state() | {"service": True}

    with closed_in_time() as opened:
        devices = setup.claim_devices(routes, opened, permanent=True)
        session = setup.open_session(routes, devices, opened)
        try:
            session.change(settings.controls)
        except UsageError as error:
            log.warning("the remembered settings no longer fit: %s", error)
            session.change({"mute": bool(settings.controls.get("mute"))})
        session.on_change = _remember
        for direction in session.directions:
            direction.supervisor.start(patient=True)
        opened.enter_context(control.serving(routes[0].purpose, handle))
        stopping.defer()
        announce(session)
        while not (stopping.asked_to_stop or dismissed.is_set()):
            session.wait(0.2)


def _remember(controls: Message) -> None:
    """The file is read again, as an install may have replaced it."""
    try:
        service.write_settings(replace(service.read_settings(), controls=controls))
    except Error as error:
        raise Error(f"the change is made, but will not be remembered: {error}") from None


def _stored(setup: Setup) -> dict[str, Any]:
    """The options, tried out, and in a form that means the same in any folder and on any day."""
    routes = setup.find_routes()
    model = setup.model or os.environ.get("ANR_MODEL")
    if model and os.path.exists(os.path.expanduser(model)):
        model = str(Path(model).expanduser().absolute())
    setup = replace(setup, model=model or None)
    with ExitStack() as opened:
        source = setup.open_session(routes, {}, opened).first.source
        plugins = list(source.plugins) if isinstance(source, Chain) else None
    stored = asdict(setup) | {"plugins": plugins}
    del stored["chain_file"]
    for end in (routes[0].input, routes[-1].output):
        if stored[end.side] is not None:
            named = {"name": end.name, "on_server": end.device is None}
            stored[end.side] = None if end.follows_default else named
    return stored


def _restored(stored: dict[str, Any]) -> tuple[Setup, list[Route]]:
    """A device of the sound server need not be there yet."""
    ends: dict[str, End] = {}
    try:
        setup = Setup(**stored)
        for side in _SIDES:
            if (device := stored.get(side)) is not None:
                setattr(setup, side, str(device["name"]))
                if device["on_server"]:
                    ends[side] = End(side, target=str(device["name"]))
    except (TypeError, KeyError) as error:
        raise Error(
            f"{service.settings_path()} has options that anr does not know ({error}); run "
            "`anr service install` to write it anew"
        ) from None
    return setup, setup.find_routes(**ends)


def _stop() -> None:
    """A service that systemd did not start is asked to end."""
    if service.is_installed():
        with suppress(Error):
            service.systemctl("stop", service.UNIT)
    for purpose in control.PURPOSES:
        if (state := control.ask_one(purpose, {})) and state["service"]:
            control.ask_one(purpose, {"stop": True})
            _wait(partial(_is_free, DEVICES[purpose].lock_name), _STOPPING_SECONDS)


def _is_free(lock_name: str) -> bool:
    if lock := runtime.claim(lock_name):
        lock.close()
    return lock is not None


def _remove_devices(purposes: list[str]) -> bool:
    """Those that a running anr provides stay. Says whether there were none such."""
    unwanted = [DEVICES[purpose] for purpose in purposes]
    free = [kind for kind in unwanted if _is_free(kind.lock_name)]
    for kind in free:
        with suppress(DeviceError):  # With no sound server, there is no device.
            kind.remove()
    return free == unwanted


def _wait(condition: Callable[[], object], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
