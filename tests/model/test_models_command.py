import json

from anr.model import load
from tests.support import data
from tests.support.command import run_anr


def result_of(*arguments):
    done = run_anr("models", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def states():
    return {model["name"]: model["state"] for model in result_of("--json")["models"]}


def test_fetch_build_and_clean(mirror, empty_cache):
    archive = empty_cache / "models" / "DeepFilterNet3_onnx.tar.gz"
    assert states() == {
        "dfn3": "not downloaded",
        "dfn3-ll": "not downloaded",
        **dict.fromkeys(["dpdfnet2-48k", "fastenhancer-s", "ulunas", "gtcrn"], "not downloaded"),
        "spectral": "built in",
    }
    assert run_anr("models", "fetch").stdout == f"{archive}\n"
    assert states()["dfn3"] == "downloaded"
    assert result_of("--json", "where", "dfn3") == {"path": str(archive), "exists": True}
    assert result_of("build", "--backend", "reference", "--json")["backend"] == "reference"

    others = [empty_cache / folder / "notes.txt" for folder in ("", "built", "models")]
    for path in others:
        path.write_text("mine")
    for whole in (archive, *(empty_cache / "built").glob("plan-*")):
        (whole.parent / ".partial-killed").mkdir()
        (whole.parent / ".partial-killed" / whole.name).write_text("half")
    assert run_anr("models", "clean").stdout.startswith("removed 1 file, ")
    assert archive.exists()
    assert result_of("clean", "--all", "--json") == {"files": 1, "bytes": len(mirror.archive)}
    assert set(empty_cache.rglob("*")) == {*others, empty_cache / "built", archive.parent}


def test_the_list_is_the_default(empty_cache):
    listed = run_anr("models").stdout
    assert listed == run_anr("models", "list").stdout
    assert "dfn3-ll" in listed and str(empty_cache) in listed


def test_failures_are_one_message(mirror, empty_cache):
    mistyped = run_anr("models", "fetch", "dfn4")
    assert (mistyped.returncode, mistyped.stderr.count("\n")) == (2, 1)
    assert "dfn3, dfn3-ll, dpdfnet2-48k, fastenhancer-s, ulunas, gtcrn, spectral" in mistyped.stderr
    empty_cache.write_text("a file, where a folder should be")
    unsaved = run_anr("models", "fetch")
    assert unsaved.returncode == 1 and "could not be saved" in unsaved.stderr


def test_pack_writes_a_plan_file_and_replaces_nothing_unasked(tmp_path):
    path = tmp_path / "dfn3.plan"
    path.write_text("mine")
    assert run_anr("models", "pack", path).returncode == 1
    assert path.read_text() == "mine"
    assert "Not a directory" in run_anr("models", "pack", path / "inside").stderr
    result_of("pack", path, "--overwrite", "--json")
    assert load.load(path).digest == load.load(data.dfn3_archive()).digest
