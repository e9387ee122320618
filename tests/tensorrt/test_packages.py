"""Finding TensorRT, and the names we use against the bindings of both its packages."""

import ast
import importlib.util
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

import anr.backends.tensorrt
from anr.backends.tensorrt import package
from anr.errors import BackendError, OutOfMemoryError
from tests.support import backends

pytest.importorskip("tensorrt_rtx", reason="pip install '.[tensorrt-rtx]'")

ONLY_FOR_RTX = {
    "BuilderFlag.REQUIRE_USER_ALLOCATION",
    "ComputeCapability",
    "IBuilderConfig.num_compute_capabilities",
    "IBuilderConfig.set_compute_capability",
    "IRuntimeCache.deserialize",
    "IRuntimeCache.serialize",
    "IRuntimeConfig.create_runtime_cache",
    "IRuntimeConfig.set_runtime_cache",
}
"""package.py uses these only with that package."""

# Prints each public name with its positional signatures. The bindings of `tensorrt` come without
# the libraries that they link to, and one stub stands in for all of those.
LIST_NAMES = r"""
import json, re, sys
trt = __import__(sys.argv[1])
def signatures(member):
    found = re.findall(r"^(?:\d\. )?\w+\((self.*)\) ->", member.__doc__ or "", re.M)
    return sorted(re.sub(r"\w+: |[\w.]*\.", "", each) for each in found)
names = {}
for owner, kind in vars(trt).items():
    names[owner] = []
    for name, member in vars(kind).items() if isinstance(kind, type) else ():
        names[f"{owner}.{name}"] = signatures(member) if callable(member) else []
print(json.dumps(names))
"""


def stub_libraries(folder):
    spec = importlib.util.find_spec("tensorrt_bindings")
    if spec is None:
        pytest.skip("pip install tensorrt-cu13-bindings")
    bindings = Path(spec.origin).with_name("tensorrt.so")
    listing = subprocess.check_output(["readelf", "-Wd", "--dyn-syms", bindings], text=True)
    rows = [line.split() for line in listing.splitlines()]
    symbols = [r[-1] for r in rows if "UND" in r and r[-1].startswith(("create", "get", "init"))]
    source = "".join(f"int {symbol}(void) {{ return 0; }}" for symbol in symbols)
    for library in (
        row[-1].strip("[]") for row in rows if "(NEEDED)" in row and "libnv" in row[-1]
    ):
        command = ["cc", "-shared", "-xc", "-", "-o", folder / library]
        subprocess.run(command, input=source, text=True, check=True)


def test_every_name_we_use_is_the_same_in_the_tensorrt_package(tmp_path, monkeypatch):
    stub_libraries(tmp_path)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    rtx, classic = (
        json.loads(subprocess.check_output([sys.executable, "-c", LIST_NAMES, module]))
        for module in ("tensorrt_rtx", "tensorrt_bindings")
    )
    attributes = [
        node
        for path in Path(anr.backends.tensorrt.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and not node.attr.startswith("_")
    ]
    of_module = {n.attr for n in attributes if ast.unparse(n.value).endswith("trt")}
    assert of_module <= set(rtx)

    words = {node.attr for node in attributes}
    objects = "BuilderConfig CudaEngine ExecutionContext NetworkDefinition Tensor Layer TimingCache"
    objects += (
        " RuntimeCache RuntimeConfig ActivationLayer ConcatenationLayer ShuffleLayer SliceLayer"
    )
    owners = of_module | {f"I{name}" for name in objects.split()}
    used = of_module | ({f"{owner}.{word}" for owner in owners for word in words} & set(rtx))
    assert len(used) > 70
    differing = {n for n in used if n not in classic or not set(rtx[n]) <= set(classic[n])}
    assert {n for n in differing if not n.startswith("ComputeCapability.")} == ONLY_FOR_RTX


def test_the_tensorrt_package_keeps_timings_and_drops_those_it_refuses():
    trt = SimpleNamespace(**vars(package.load(package.RTX).trt) | {"__name__": package.CLASSIC})
    config = Mock(create_timing_cache=lambda data: [data])
    config.set_timing_cache = lambda timings, _: timings != [b"of another card"]
    classic = package.Package(trt)
    assert classic.timing_cache(config, b"stored") == [b"stored"]
    assert classic.timing_cache(config, b"of another card") == [b""]


@pytest.mark.parametrize(
    ("reason", "kind"),
    [
        ("Error Code 2: OutOfMemory (no further information)", OutOfMemoryError),
        ("Error Code 1: Cuda Runtime (out of memory)", OutOfMemoryError),
        ("Error Code 6: The engine plan file is not compatible", package.EngineError),
    ],
)
def test_a_failure_carries_what_tensorrt_logged(reason, kind):
    found = package.load(package.RTX)
    found.logger.log(found.trt.ILogger.Severity.ERROR, reason)
    with pytest.raises(kind, match=r"cannot load it: .*Error Code"):
        found.checked(None, "load it")


@pytest.mark.parametrize(
    ("chosen", "module", "message"),
    [
        ("tensorrt", None, r"tensorrt is not installed: .*pip install '.*\[tensorrt-rtx\]'"),
        ("tensorrt", "raise OSError('no libnvinfer')", "does not load .*no libnvinfer"),
        ("tensorrt", "__version__ = '8.6.1'", "8.6.1 is older than 10.13"),
        ("other", None, "set it to tensorrt_rtx or tensorrt"),
    ],
)
def test_a_package_that_cannot_be_used_is_explained(chosen, module, message, tmp_path, monkeypatch):
    monkeypatch.setenv("ANR_TENSORRT", chosen)
    monkeypatch.setattr(sys, "path", [str(tmp_path)])
    monkeypatch.setitem(sys.modules, "tensorrt", None)  # So that it is gone again afterwards.
    del sys.modules["tensorrt"]
    if module:
        (tmp_path / "tensorrt.py").write_text(module)
    with pytest.raises(BackendError, match=message):
        package.find()


def test_with_no_gpu_it_says_so_without_importing_tensorrt(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    program = """
import sys, anr
try:
    anr.Denoiser(backend="tensorrt")
except anr.Error as error:
    print(error, "tensorrt_rtx" in sys.modules)
"""
    said = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "nvidia-smi" in said if backends.has_gpu() else "driver" in said.lower()
    assert said.endswith("False\n")
