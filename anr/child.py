"""Starts another Python that imports the same copy of anr as this one."""

import sys


def python_command(program: str, *arguments: str) -> list[str]:
    """The command that runs `program`, with `sys` imported and this process's `sys.path`."""
    prelude = f"import sys; sys.path[:] = {list(map(str, sys.path))!a}"
    return [sys.executable, "-c", f"{prelude}\n{program}", *arguments]
