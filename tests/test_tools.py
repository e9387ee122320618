"""The measuring scripts, whose figures are not judged here."""

import subprocess
import sys

import pytest

from tests.support.data import ROOT


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("measure-quality gone gone --model spectral", "gone is not a folder"),
        ("measure-plugins --model gone.plan", "gone.plan"),
        ("measure-files clips --count 1 --backend abacus", "unknown back end"),
    ],
)
def test_a_failure_is_one_line(command, cause, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH")  # A script finds the checkout by itself.
    script, *arguments = command.split()
    done = subprocess.run(
        [sys.executable, ROOT / "tools" / script, *arguments],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1
    assert cause in done.stderr and done.stderr.count("\n") == 1
