"""Builds and seeds the plan fuzzer. To fuzz at length:

python -m tests.export.fuzzing FOLDER -max_total_time=600
"""

import os
import struct
import sys
import zlib
from pathlib import Path

from anr.model import plan_file
from tests.cpu import plans
from tests.support import programs
from tests.support.data import ROOT

HERE = Path(__file__).parent
_LONGEST = 1 << 17


def command(folder):
    """Fuzzes from FOLDER/corpus, which it seeds and adds to, and leaves findings in FOLDER."""
    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    (corpus / "version-1").write_bytes((ROOT / "tests/model/version-1.plan").read_bytes())
    for seed in range(12):
        packed = _with_overlapping_weights(plans.random_plan(seed))
        if len(packed) <= _LONGEST:
            (corpus / f"random-{seed}").write_bytes(packed)
    program = programs.build(programs.FUZZER, "plan_fuzzer", HERE / "plan_fuzzer.cpp")
    options = [f"-max_len={_LONGEST}", "-mutate_depth=2", "-timeout=60"]
    return [program, corpus, *options, f"-artifact_prefix={folder}/"]


def _with_overlapping_weights(plan):
    """A shorter file, in which every weight starts at the first value."""
    packed = bytearray(plan_file.pack(plan))
    tensors, dispatches = struct.unpack_from("<2I", packed, 20)
    values = max(weight.size for weight in plan.weights.values())
    del packed[32 + 64 * tensors + 48 * dispatches + 4 * values :]
    for tensor in range(tensors):
        struct.pack_into("<I", packed, 32 + 64 * tensor + 44, 0)
    struct.pack_into("<I", packed, 28, values)
    struct.pack_into("<I", packed, 12, zlib.crc32(packed[16:]))
    return bytes(packed)


if __name__ == "__main__":
    words = [*command(Path(sys.argv[1])), *sys.argv[2:]]
    os.execv(words[0], words)
