"""Starts child processes."""

import subprocess


def start_worker(command: list[str]) -> "subprocess.Popen[bytes]":
    """Its standard streams are pipes. Ctrl-C does not reach it, so its parent must end it."""
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
