"""Allocates memory in whole pages, which is what a GPU can pin."""

import mmap
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray


def pages(size: int, *, huge: bool = False) -> NDArray[np.uint8]:
    """At least `size` bytes of zeros, which start and end on a page boundary.

    With `huge`, the system is asked for large pages. Raises OSError if there is not enough memory.
    """
    memory = mmap.mmap(-1, -(-size // mmap.PAGESIZE) * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    if huge:
        with suppress(AttributeError, OSError):
            memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, np.uint8)
