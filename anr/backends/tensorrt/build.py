"""Builds one engine. This can crash or take minutes, so it runs in a child process."""

from anr import cache
from anr.backends.tensorrt.layers import NetworkBuilder
from anr.backends.tensorrt.package import Package
from anr.backends.tensorrt.recipe import Recipe
from anr.backends.tensorrt.sections import Section
from anr.errors import OutOfMemoryError

_MOST_WORKSPACE = 4 << 30
_SHARES_OF_FREE_MEMORY = (2, 8, 32)
"""The workspace is half of what is free, and less with each retry."""


def build_engine(
    package: Package, recipe: Recipe, section: Section, free_memory: int | None
) -> bytes:
    """`free_memory` is that of the current GPU. With None, the engine is for any RTX card."""
    if free_memory is None:
        return _build(package, recipe, section, None)
    *larger, least = (min(free_memory, 2 * _MOST_WORKSPACE) // n for n in _SHARES_OF_FREE_MEMORY)
    for workspace in larger:
        try:
            return _build(package, recipe, section, workspace)
        except OutOfMemoryError:
            continue
    return _build(package, recipe, section, least)


def _build(package: Package, recipe: Recipe, section: Section, workspace: int | None) -> bytes:
    trt = package.trt
    builder = trt.Builder(package.logger)
    network = NetworkBuilder(trt, builder)
    _weights = recipe.define(package, network, section)
    config = builder.create_builder_config()
    config.max_aux_streams = 0
    package.allow_capture(config)
    if workspace is not None:
        package.aim_at_current_gpu(config)
        config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, workspace)
    timings = package.timing_cache(config, cache.read(recipe.timings_entry()))
    built = builder.build_serialized_network(network.definition, config)
    engine = bytes(package.checked(built, f"build the {section.name}"))
    if timings is not None:
        cache.write(recipe.timings_entry(), bytes(timings.serialize()))
    return engine
