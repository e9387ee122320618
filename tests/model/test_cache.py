import errno
import subprocess
import sys
from unittest.mock import Mock

import pytest

from anr import cache
from anr.model import load
from anr.system.files import locked
from tests.support import data

pytestmark = pytest.mark.usefixtures("empty_cache")


def unwanted():
    pytest.fail("a good entry was made again")


def test_an_entry_is_made_once_for_each_key():
    assert cache.get_or_make(cache.entry("thing", 1), lambda: b"one") == b"one"
    assert cache.get_or_make(cache.entry("thing", 2), lambda: b"two") == b"two"
    assert cache.get_or_make(cache.entry("thing", 1), unwanted) == b"one"
    assert len(cache.entries()) == 2


@pytest.mark.parametrize(
    "damage", [lambda d: b"", lambda d: d[:4], lambda d: d[:-1], lambda d: d[:-1] + b"?"]
)
def test_a_damaged_entry_is_made_again(damage):
    path = cache.entry("thing")
    cache.write(path, b"contents")
    path.write_bytes(damage(path.read_bytes()))
    assert cache.get_or_make(path, lambda: b"again") == b"again"
    assert cache.get_or_make(path, unwanted) == b"again"


def test_a_damaged_plan_is_made_again():
    first = load.load(data.dfn3_archive())
    (path,) = cache.entries()
    path.write_bytes(path.read_bytes()[:-1000] + bytes(1000))
    assert load.load(data.dfn3_archive()).digest == first.digest
    assert cache.read(path)


def test_a_failure_to_make_an_entry_leaves_none_and_frees_the_lock():
    with pytest.raises(ZeroDivisionError):
        cache.get_or_make(cache.entry("thing"), lambda: 1 / 0)
    assert not cache.entries()
    assert cache.get_or_make(cache.entry("thing"), lambda: b"made") == b"made"


def test_a_read_only_folder_costs_only_time(monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(errno.EROFS, "Read-only file system")

    cache.get_or_make(cache.entry("old"), lambda: b"kept")
    with monkeypatch.context() as patch:  # Permissions would not stop root.
        patch.setattr("os.mkdir", refuse)
        patch.setattr("os.open", refuse)
        assert cache.get_or_make(cache.entry("old"), unwanted) == b"kept"
        assert cache.get_or_make(cache.entry("new"), lambda: b"made") == b"made"
    assert cache.entries() == [cache.entry("old")]


def test_a_full_folder_costs_only_time_and_keeps_no_part(empty_cache):
    code = """
import resource
from anr import cache
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
print(len(cache.get_or_make(cache.entry("thing"), lambda: bytes(5000))))"""
    assert subprocess.check_output([sys.executable, "-B", "-c", code], text=True) == "5000\n"
    assert not [path for path in (empty_cache / "built").iterdir() if path.suffix != ".lock"]


@pytest.mark.parametrize("reason", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_with_no_locks_makes_no_one_wait(monkeypatch, reason):
    monkeypatch.setattr("fcntl.flock", Mock(side_effect=OSError(reason, "no locks")))
    with locked(cache.entry("thing")):  # As by a job that was killed on another machine.
        assert cache.get_or_make(cache.entry("thing"), lambda: b"made") == b"made"


def test_a_user_with_no_home_loses_only_time(monkeypatch, tmp_path):
    for name in ("ANR_CACHE_DIR", "HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("pwd.getpwuid", Mock(side_effect=KeyError))
    monkeypatch.chdir(tmp_path)
    assert cache.get_or_make(cache.entry("thing"), lambda: b"made") == b"made"


def test_eight_processes_build_once(tmp_path):
    code = """
import os, sys, time
from anr import cache

def make():
    open(f"built-by-{os.getpid()}", "w").close()
    time.sleep(0.3)
    return b"made"

print("ready", flush=True)
sys.stdin.read()
print(cache.get_or_make(cache.entry("thing"), make).decode())"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": tmp_path}
    processes = [subprocess.Popen([sys.executable, "-c", code], **pipes) for _ in range(8)]
    assert [process.stdout.readline() for process in processes] == ["ready\n"] * 8
    for process in processes:
        process.stdin.close()
    for process in processes:
        with process:
            assert process.stdout.read() == "made\n"
    assert len(list(tmp_path.glob("built-by-*"))) == 1
