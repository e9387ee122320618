"""Models by name. Every download here is from a loopback server."""

import hashlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import anr
from anr.cli.fallback import usable_model
from anr.model import download, load, registry
from tests.support import data

DFN3 = registry.entries()["dfn3"]


@pytest.mark.parametrize(
    ("name", "archive"), [("dfn3", data.dfn3_archive), ("dfn3-ll", data.dfn3_ll_archive)]
)
def test_the_registry_describes_the_published_files(name, archive):
    entry, contents = registry.entries()[name], archive().read_bytes()
    assert (entry.size, entry.sha256) == (len(contents), hashlib.sha256(contents).hexdigest())
    assert entry.address.startswith("https://")
    assert (data.ROOT / "models" / f"{name}.md").is_file()


def test_a_name_is_downloaded_once_and_then_works_offline(mirror, empty_cache, monkeypatch, capsys):
    first = load.load()
    assert mirror.requests == ["/weights/DeepFilterNet3_onnx.tar.gz"]
    assert (empty_cache / "models" / "DeepFilterNet3_onnx.tar.gz").read_bytes() == mirror.archive
    shown = capsys.readouterr()
    assert "Downloading dfn3" in shown.err and "8.0/8.0 MB" in shown.err and not shown.out
    monkeypatch.setenv("ANR_OFFLINE", "1")
    assert load.load("dfn3").digest == first.digest == load.load(data.dfn3_archive()).digest


def test_a_warm_start_imports_nothing_slow(mirror):
    load.load()
    slow = {"onnx", "rich", "urllib.request"}
    code = f"import anr.model.load as m, sys; m.load(); print({slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_simultaneous_fetches_download_once(mirror):
    with ThreadPoolExecutor(4) as threads:
        assert all(map(DFN3.matches, threads.map(download.fetch, [DFN3] * 4)))
    assert len(mirror.requests) == 1


def test_offline_forbids_even_a_mirror(mirror, monkeypatch):
    monkeypatch.setenv("ANR_OFFLINE", "1")
    with pytest.raises(anr.ModelError, match=r"ANR_OFFLINE.*anr models fetch dfn3"):
        anr.Denoiser()
    assert not mirror.requests


def endless(request):
    request.send(b"", length=1 << 50)
    while True:
        request.wfile.write(bytes(1 << 20))


def trickle(request):
    request.send(b"", length=DFN3.size)
    while not request.server.ended.wait(0.01):
        request.wfile.write(b"x")


FAULTS = {
    "404": lambda request: request.send_error(404),
    "SHA-256": lambda request: request.send(request.server.archive[:-1] + b"?"),
    "ended after 1,000 of": lambda request: request.send(bytes(1000), length=DFN3.size),
    "larger than": endless,
    "closed connection": lambda request: None,
}
STALLS = {"timed out": lambda request: request.server.ended.wait(), "too slow|timed out": trickle}


@pytest.mark.parametrize("cause", [*FAULTS, *STALLS])
def test_a_bad_download_is_explained_and_leaves_nothing(mirror, empty_cache, monkeypatch, cause):
    mirror.respond = (FAULTS | STALLS)[cause]
    if cause in STALLS:
        monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.2)
    with pytest.raises(anr.ModelError, match=f"({cause}).*ANR_MODEL_MIRROR"):
        anr.Denoiser("dfn3")
    assert not [path for path in empty_cache.rglob("*") if path.is_file() and path.stat().st_size]


def test_a_damaged_download_is_replaced(mirror, monkeypatch):
    DFN3.path.parent.mkdir(parents=True)
    DFN3.path.write_bytes(bytes(DFN3.size))
    with monkeypatch.context() as patch, pytest.raises(anr.ModelError, match="damaged"):
        patch.setenv("ANR_OFFLINE", "1")
        load.load()
    load.load()
    assert DFN3.matches(DFN3.path.read_bytes())


def test_a_cache_that_cannot_be_written_costs_only_time(mirror, empty_cache, caplog):
    empty_cache.write_text("a file, where a folder should be")
    assert load.load().plan.lookahead == 2
    assert "ANR_CACHE_DIR" in caplog.text


def test_a_mirror_may_be_a_folder(mirror, tmp_path, monkeypatch):
    (tmp_path / DFN3.file_name).write_bytes(mirror.archive)
    monkeypatch.setenv("ANR_MODEL_MIRROR", str(tmp_path))
    with pytest.raises(anr.ModelError, match="must start with"):
        download.fetch(DFN3)
    monkeypatch.setenv("ANR_MODEL_MIRROR", tmp_path.as_uri())
    assert DFN3.matches(download.fetch(DFN3))


@pytest.mark.parametrize(
    "name", ["dfn4", "no/such/model.tar.gz", "a\0b", pytest.param("x" * 5000, id="long")]
)
def test_a_mistyped_name_lists_the_valid_ones(name):
    with pytest.raises(anr.ModelError, match=r"dfn3, dfn3-ll, .*gtcrn, spectral"):
        anr.Denoiser(name)


@pytest.mark.parametrize("model", ["", 3, b"dfn3"])
def test_a_model_is_a_name_or_a_path(model):
    with pytest.raises(anr.UsageError, match="a name or a path"):
        anr.Denoiser(model)


def test_only_an_unnamed_model_falls_back(mirror, monkeypatch, caplog):
    mirror.respond = FAULTS["404"]
    assert usable_model("dfn3") == "dfn3"
    with monkeypatch.context() as patch:
        patch.setenv("ANR_MODEL", "dfn3")
        assert usable_model(None) is None
    assert not caplog.records
    assert usable_model(None) == "spectral"
    assert "spectral" in caplog.text and "anr models fetch dfn3" in caplog.text


def test_there_is_no_fallback_when_the_default_can_be_had(mirror):
    assert usable_model(None) is None
    assert usable_model(None) is None
    assert len(mirror.requests) == 1
