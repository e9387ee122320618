"""Installs the LADSPA and LV2 plugins, each with its plan, and the PipeWire microphone."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from anr.errors import ModelError
from anr.export import placing
from anr.host.denoiser import Denoiser
from anr.model import load
from anr.native import LIBRARY_DIR

_LADSPA = "anr_ladspa.so"
_BUNDLE = "anr.lv2"
_LV2 = "anr_lv2.so"
_MICROPHONE = "anr-microphone.conf"


@dataclass(frozen=True)
class Places:
    """Where the LADSPA library and the LV2 bundle go."""

    ladspa: Path
    bundle: Path

    @classmethod
    def of(cls, folder: Path | None) -> "Places":
        """Both in one folder, or with None each in the user's usual one."""
        return cls(
            placing.absolute(folder or Path("~/.ladspa")) / _LADSPA,
            placing.absolute(folder or Path("~/.lv2")) / _BUNDLE,
        )

    @property
    def plans(self) -> list[Path]:
        """A plugin looks for its plan under its own name."""
        return [library.with_suffix(".plan") for library in (self.ladspa, self.bundle / _LV2)]

    @property
    def copies(self) -> dict[Path, Path]:
        """The other files, each with its original. Hosts see a bundle once it has a manifest."""
        return {self.ladspa: LIBRARY_DIR / _LADSPA} | {
            self.bundle / name: LIBRARY_DIR / _BUNDLE / name
            for name in (_LV2, "anr.ttl", "manifest.ttl")
        }


def install(places: Places, model: load.ModelName | None, microphone: bool) -> list[Path]:
    files = dict.fromkeys(places.plans, _runnable_plan(model))
    files |= {path: placing.shipped(original) for path, original in places.copies.items()}
    if microphone:
        template = placing.shipped(Path(__file__).with_name(_MICROPHONE))
        files[microphone_path()] = template.replace(b'"anr_ladspa"', _quoted(places.ladspa))
    return placing.place(files)


def uninstall(places: Places) -> list[Path]:
    """Removes what `install` writes and nothing else, the microphone only if it uses `places`."""
    paths = [*places.plans, *places.copies]
    with suppress(OSError):
        if _quoted(places.ladspa) in microphone_path().read_bytes():
            paths.append(microphone_path())
    removed = placing.remove(reversed(paths))
    with suppress(OSError):
        places.bundle.rmdir()
    return removed


def _runnable_plan(model: load.ModelName | None) -> bytes:
    if load.model_name(model) == load.SPECTRAL:
        raise ModelError(f"the plugins cannot run {load.SPECTRAL}; choose a model that has weights")
    packed = load.load(model).packed
    # The native reader has limits that Python's has not. Better to hear of them now than in a host.
    Denoiser(model, "cpu").close()
    return packed


def microphone_path() -> Path:
    config = placing.absolute(Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config"))
    return config / "pipewire" / "pipewire.conf.d" / _MICROPHONE


def _quoted(path: Path) -> bytes:
    """As a string in PipeWire's configuration, which is a relaxed JSON."""
    return os.fsencode(json.dumps(str(path), ensure_ascii=False))
