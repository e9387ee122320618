"""The process in which engines are built. `build_process` starts it and reads its messages."""

import logging
import os
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from anr.backends.tensorrt import package
from anr.backends.tensorrt.build import build_engine
from anr.backends.tensorrt.engine import Engine, WarmUp
from anr.backends.tensorrt.recipe import Recipe
from anr.errors import Error
from anr.gpu.arena import Arena
from anr.gpu.device import open_device


@dataclass(frozen=True)
class BuildRequest:
    recipe: Recipe
    package: str
    gpu: int | None
    """With None the engines are only built, for any RTX card, and no GPU is needed."""


def main() -> None:
    """Reads a request. Writes what it is doing as text, and then a list of engines or an error."""
    messages = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # What libraries print belongs in the log.
    logging.basicConfig(level=logging.INFO, format="%(message)s")

    def send(message: object) -> None:
        pickle.dump(message, messages)
        messages.flush()

    try:
        send(build_engines(pickle.load(sys.stdin.buffer), send))
    except Error as error:
        send(error)
    os._exit(0)  # Unloading CUDA takes time, and the parent process is waiting.


def build_engines(request: BuildRequest, announce: Callable[[str], None]) -> list[bytes]:
    found, recipe = package.load(request.package), request.recipe
    engines = []
    for section in recipe.sections:
        announce(f"building the {section.name}")
        if request.gpu is None:
            engines.append(build_engine(found, recipe, section, None))
            continue
        device = open_device(request.gpu)
        with device.current(), Arena(device) as arena:
            engines.append(build_engine(found, recipe, section, device.free_memory()))
            announce(f"compiling the {section.name}")
            _try_out(arena, recipe, Engine(arena, found, recipe, section, engines[-1]))
    return engines


def _try_out(arena: Arena, recipe: Recipe, engine: Engine) -> None:
    """Run an engine once, which also fills the run-time cache."""
    warm_up = WarmUp(arena)
    address = partial(warm_up.address, engine)
    for name in engine.tensors(outputs=False):
        values, dtype = engine.describe(name)
        if dtype.kind == "f":
            loudest = recipe.trial_amplitude(name)
            noise = np.random.default_rng(0).uniform(-loudest, loudest, 9973).astype(dtype)
            warm_up.stream.write(address(name), np.resize(noise, values))
    engine.bind(arena, arena.allocate(engine.workspace_bytes), address, warm_up)
    for name in engine.tensors(outputs=True) if recipe.trial_is_finite else ():
        if not np.isfinite(warm_up.stream.read(address(name), *engine.describe(name))).all():
            raise package.EngineError(
                f"the first {name} from the {engine.section.name} is not finite"
            )
    engine.keep_kernels()
