"""libanr.so, through the declarations of its own header."""

import re

import cffi
import numpy as np

from anr.native import LIBRARY_DIR
from tests.support import data

HEADER = data.ROOT / "native/include/anr.h"

ffi = cffi.FFI()
ffi.cdef(re.sub(r"(?s:#ifdef __cplusplus.*?#endif)|#.*|ANR_API ", "", HEADER.read_text()))
lib = ffi.dlopen(str(LIBRARY_DIR / "libanr.so"))


def last_error():
    return ffi.string(lib.anr_last_error()).decode()


def open_stream(model, rate=48000, channels=1, block_size=0, flags=0):
    stream = lib.anr_stream_open(model, rate, channels, block_size, flags)
    return ffi.gc(stream, lib.anr_stream_close)


def process(stream, audio, status=lib.ANR_OK):
    output = np.full_like(audio, 7)
    pointers = (ffi.from_buffer("float[]", array) for array in (audio, output))
    assert lib.anr_stream_process(stream, *pointers, len(audio)) == status
    return output
