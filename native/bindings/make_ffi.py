"""Write the cffi module for the headers in this folder, so that `import anr` parses no C."""

import re
import sys
from pathlib import Path

import cffi

NATIVE = Path(__file__).parents[1]


def declarations(header: Path, seen: set[Path]) -> str:
    """The header's declarations, after those of the headers it includes."""
    if header in seen:
        return ""
    seen.add(header)
    text = header.read_text(encoding="utf-8")
    included = re.findall(r'^#include "([\w/]+\.h)"', text, flags=re.MULTILINE)
    before = "".join(declarations(NATIVE / name, seen) for name in included)
    return before + re.sub(r"^#.*(\\\n.*)*|\bSHIM_API\b", "", text, flags=re.MULTILINE)


def main(output: str) -> None:
    seen: set[Path] = set()
    ffi = cffi.FFI()
    ffi.cdef("".join(declarations(h, seen) for h in sorted(NATIVE.glob("bindings/*.h"))))
    ffi.set_source("anr._ffi", None)
    ffi.emit_python_code(output)


if __name__ == "__main__":
    main(sys.argv[1])
