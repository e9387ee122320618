"""Chooses how the threads of a block share a product, from a rough count of clock cycles."""

import itertools
import math
from dataclasses import dataclass
from functools import partial

from anr.backends.cuda.weights import vector_width

_WARP = 32
_SCHEDULERS = 4
_SET_UP = 30
"""A thread spends about this many instructions on finding its operands."""


@dataclass(frozen=True)
class Product:
    rows: int
    groups: int
    inputs: int
    outputs: int
    """The inputs and the outputs are those of one group."""
    taps: int
    """The kernel's frames times its width."""


@dataclass(frozen=True)
class Tiling:
    """As in kernels/network/layers.cuh."""

    rows: int
    columns: int
    slices: int

    def __str__(self) -> str:
        return f"Tiling<{self.rows}, {self.columns}, {self.slices}>"


def choose(product: Product, threads: int, most_sums: int) -> Tiling:
    """The fastest tiling in which a thread holds at most `most_sums` sums in its registers."""
    vectors = product.inputs // vector_width(product.inputs)
    candidates = [
        Tiling(rows, columns, slices)
        for rows, columns, slices in itertools.product(
            (1, 2, 3, 4, 6, 8), range(1, 7), (1, 2, 4, 8, 16, 32)
        )
        if rows * columns <= most_sums and product.outputs % columns == vectors % slices == 0
    ]
    return min(candidates, key=partial(_cycles, product, threads))


def _cycles(product: Product, threads: int, tiling: Tiling) -> float:
    width, sums = vector_width(product.inputs), tiling.rows * tiling.columns
    steps = product.taps * product.inputs // (width * tiling.slices)
    across = product.groups * product.outputs // tiling.columns
    warps = math.ceil(math.ceil(product.rows / tiling.rows) * across * tiling.slices / _WARP)
    shuffles = sums * math.log2(tiling.slices)

    loads = tiling.rows + tiling.columns
    instructions = _SET_UP + steps * (sums * width + loads) + 2 * shuffles + 3 * sums
    # A warp's load takes a cycle for each 128 bytes, and half as many if its lanes share them.
    shared_load = max(1, width / 2)
    weight_load = width if across * tiling.slices > _WARP / 2 else shared_load
    memory = steps * (tiling.rows * shared_load + tiling.columns * weight_load) + shuffles + sums
    one_warp = math.ceil(warps * _WARP / threads) * instructions
    return warps * max(instructions / _SCHEDULERS, memory) + one_warp
