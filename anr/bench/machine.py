"""The hardware and software that a figure was measured on."""

import os
import platform
import re
from importlib import metadata

import anr
from anr.system.machine import cpu_name, nvidia_driver_version

_PACKAGES = re.compile(r"numpy|cffi|cuda.bindings|nvidia.cuda.nvrtc|tensorrt.*")


def describe_machine() -> dict[str, object]:
    packages = {d.name: d.version for d in metadata.distributions() if _PACKAGES.fullmatch(d.name)}
    versions = {"anr": anr.__version__, "python": platform.python_version()}
    if driver := nvidia_driver_version():
        versions["nvidia-driver"] = driver
    return {
        "cpu": cpu_name(),
        "cores": os.cpu_count(),
        "system": platform.platform(),
        "versions": versions | dict(sorted(packages.items())),
    }
