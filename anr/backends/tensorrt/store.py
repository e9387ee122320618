"""Gets a recipe's engines: from the cache if they are there and load, or else newly built."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from anr import cache
from anr.backends.tensorrt.package import EngineError
from anr.backends.tensorrt.recipe import Recipe
from anr.system.files import locked

log = logging.getLogger(__name__)

_Loaded = TypeVar("_Loaded")
Build = Callable[[Recipe], list[bytes]]


def obtain(recipe: Recipe, build: Build, load: Callable[[Recipe, list[bytes]], _Loaded]) -> _Loaded:
    """FP16 engines that cannot be had are replaced by FP32 ones, with a warning."""
    try:
        return _cached_or_built(recipe, build, load)
    except EngineError as error:
        if recipe.precision == "fp32":
            raise
        log.warning("running in FP32, as FP16 failed: %s", error)
    return _cached_or_built(replace(recipe, precision="fp32"), build, load)


def _cached_or_built(
    recipe: Recipe, build: Build, load: Callable[[Recipe, list[bytes]], _Loaded]
) -> _Loaded:
    """An entry is never deleted, only replaced by a build that worked."""
    entries = [recipe.engine_entry(section) for section in recipe.sections]

    def read() -> list[bytes] | None:
        engines = [data for entry in entries if (data := cache.read(entry))]
        return engines if len(engines) == len(entries) else None

    if stale := read():
        try:
            return load(recipe, stale)
        except EngineError as error:
            log.info("building the cached engines again: %s", error)
    with locked(entries[0]):
        engines = read()  # Another process may have built them meanwhile.
        if engines is None or engines == stale:
            engines = build(recipe)
            for entry, data in zip(entries, engines, strict=True):
                cache.write(entry, data)
    return load(recipe, engines)
