"""`onnx:PATH`, on onnxruntime, on a simulated GPU and on TensorRT."""

import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from scipy import signal

import anr
from anr.backends.tensorrt import build_process, package
from anr.backends.tensorrt.child import BuildRequest
from anr.backends.tensorrt.streaming.recipe import OnnxRecipe
from anr.model.streaming_onnx import OnnxFile
from tests.support import data
from tests.support.signals import EQUAL_DB, snr, speech_like, through_stream
from tests.support.simulated_onnx import simulate

FRAME = 160
HEADER = '<ir_version: 8, opset_import: ["" : 17], metadata_props: [{metadata}]>'

# Half of the frame before plus half of its own last result: y[n] = (x[n - F] + y[n - F]) / 2.
# The states have one shape and come back in another order, so only their names can pair them.
ECHO = """
echo ({T}[batch, {F}] audio, {T}[1, 160] held_in, {T}[1, 160] state_in, int64[1] count_in)
  => ({T}[batch, {F}] clean, {T} level, int64[1] count_out,
      {T}[1, 160] state_out, {T}[1, 160] held_out) {{
    half32 = Constant <value = float {{0.5}}> ()
    half = CastLike(half32, audio)
    one = Constant <value = int64 {{1}}> ()
    both = Add(held_in, state_in)
    clean = Mul(both, half)
    state_out = Identity(clean)
    held_out = Identity(audio)
    count_out = Add(count_in, one)
    level = ReduceMax <keepdims = 0> (audio)
}}"""


def save(folder, text, **metadata):
    header = HEADER.format(metadata=", ".join(f'"{k}": "{v}"' for k, v in metadata.items()))
    onnx.save(onnx.parser.parse_model(header + text), folder / "model.onnx")
    return folder / "model.onnx"


def echo(folder, kind="float", frame=FRAME):
    return save(folder, ECHO.format(T=kind, F=frame), sample_rate=16000, latency=FRAME)


def expected_echo(audio):
    """With the model's latency removed."""
    return signal.lfilter([0.5], [1, *[0] * (FRAME - 1), -0.5], audio, axis=0)


def check_echo(path, backend, least_db, settings=""):
    audio = np.stack([speech_like(0.22, 16000, seed) for seed in (1, 2)], axis=1)
    with anr.Chain([f"onnx:{path}{settings}"], backend=backend) as chain:
        stream = chain.stream(16000, channels=2)
        assert stream.latency == 2 * FRAME - 1
        assert not stream._processor.realtime_safe
        first = through_stream(stream, audio, [1, 700, 33])  # An odd number of frames in all.
        assert snr(expected_echo(audio), first) > least_db
        assert np.array_equal(through_stream(stream, audio, [999]), first)


@pytest.mark.parametrize(("kind", "least_db"), [("float", 120), ("double", 120), ("float16", 55)])
def test_the_types_and_states_are_read_from_the_model(tmp_path, kind, least_db):
    check_echo(echo(tmp_path, kind), "cpu", least_db)


def test_an_open_frame_length_is_a_setting(tmp_path):
    check_echo(echo(tmp_path, frame="samples"), "cpu", 120, f":block_size={FRAME}")


def test_integer_samples_are_scaled_and_other_rates_are_resampled(tmp_path):
    path = save(tmp_path, "flip (int16[320] x) => (float[320] y) { f = Cast <to = 1> (x) "
                "k = Constant <value = float {-32768}> () y = Div(f, k) }")  # fmt: skip
    audio = speech_like(0.3, 44100, noise=0)
    output = anr.Chain([f"onnx:{path}:sample_rate=16000"], backend="cpu").process(audio, 44100)
    assert snr(-audio[:-2000], output[:-2000]) > 60


@pytest.mark.parametrize(
    "device", ["cpu", "simulated", pytest.param("card", marks=pytest.mark.gpu)]
)
def test_a_model_that_reads_a_sliding_window_returns_a_hop(device, monkeypatch, tmp_path):
    if device == "simulated":
        simulate(monkeypatch, tmp_path)
    path = data.shared("models", "streaming", "fastenhancer_t.onnx")
    noisy = speech_like(0.32, 16000)
    session = onnxruntime.InferenceSession(path)
    names = [each.name for each in session.get_inputs()]
    states, hops = [np.zeros(each.shape, "f4") for each in session.get_inputs()[1:]], []
    for window in np.lib.stride_tricks.sliding_window_view(np.pad(noisy, 256), 512)[::256]:
        hop, *states = session.run(None, dict(zip(names, [window[None], *states], strict=True)))
        hops.append(hop[0])
    backend = "cpu" if device == "cpu" else "tensorrt"
    with anr.Chain([f"onnx:{path}:sample_rate=16000"], backend=backend) as chain:
        cleaned = chain.process(noisy, 16000)
    # A card multiplies in TF32, which leaves this small model at 54 dB, under the usual bound.
    assert snr(np.concatenate(hops)[256:], cleaned) > (50 if device == "card" else 90)
    assert np.correlate(cleaned, noisy[600:-600]).argmax() == 600, "the latency is removed"


def test_a_chain_file_finds_the_model_beside_it(tmp_path):
    (tmp_path / "lr=0.1").mkdir()
    path = echo(tmp_path / "lr=0.1")
    (tmp_path / "c.toml").write_text("version = 1\n[[plugin]]\nname = 'onnx:lr=0.1\\model.onnx'")
    assert anr.Chain.load(tmp_path / "c.toml").plugins == (f"onnx:{path}",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("g (float[2, 8] x) => (float[2, 8] y) { y = Neg(x) }", "one frame of mono"),
        ("g (float[8] x, float[3] k) => (float[8] y) { y = Neg(x) }", r"k float32\[3\] has no"),
        ("g (string[8] x) => (string[8] y) { y = Identity(x) }", "plain number type"),
        ("g (float[8] x) => (float[n] y) { y = Concat <axis = 0> (x, x) }", "8 values of x"),
        ("g (float[8] x) => (float[8] y) { y = Unheard(x) }", "Unheard"),
    ],
)
def test_a_model_of_another_form_is_refused(tmp_path, text, message):
    with pytest.raises(anr.PluginError, match=message):
        anr.Chain([f"onnx:{save(tmp_path, text)}"], backend="cpu").stream()


@pytest.mark.parametrize("contents", [b"", b"not a model", None])
def test_a_file_that_is_no_model_is_refused(tmp_path, contents):
    if contents is not None:
        (tmp_path / "m.onnx").write_bytes(contents)
    with pytest.raises(anr.PluginError, match=r"plugin 1: .*m\.onnx"):
        anr.Chain([f"onnx:{tmp_path}/m.onnx"])


def test_without_onnxruntime_the_message_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(anr.PluginError, match=r"pip install '.*\[onnx\]"):
        anr.Chain([f"onnx:{echo(tmp_path)}"], backend="cpu").stream()


def test_only_the_tensorrt_back_end_insists_on_a_gpu(tmp_path):
    plugins = [f"onnx:{echo(tmp_path)}"]
    assert anr.Chain(plugins, gpu=999).stream(16000, block_size=FRAME).latency == FRAME
    with pytest.raises(anr.PluginError, match=r"GPU|NVIDIA"):
        anr.Chain(plugins, backend="tensorrt", gpu=999).stream()


def build_without_a_gpu(path):
    pytest.importorskip(package.RTX, reason="needs pip install '.[tensorrt-rtx]'")
    graph = OnnxFile(path).graph()
    return build_process.build(
        BuildRequest(OnnxRecipe(graph, pieces=(graph.data,)), package.RTX, None)
    )


def test_tensorrt_parses_and_builds_the_model_in_the_child(tmp_path):
    (engine,) = build_without_a_gpu(echo(tmp_path))
    assert b"held_out" in engine


def test_what_tensorrt_cannot_parse_is_named(tmp_path):
    with pytest.raises(anr.BackendError, match="cannot parse the model"):
        build_without_a_gpu(save(tmp_path, "g (float[8] x) => (float[8] y) { y = Unheard(x) }"))


def test_the_states_are_carried_on_a_simulated_gpu(tmp_path, monkeypatch):
    simulator = simulate(monkeypatch, tmp_path)
    check_echo(echo(tmp_path), "tensorrt", 120)
    assert len(simulator.built) == 1, "the second channel takes the engine from the cache"
    simulator.assert_clean()


@pytest.mark.gpu
@pytest.mark.parametrize("kind", ["float", "float16"])
def test_the_model_runs_on_tensorrt(tmp_path, kind):
    check_echo(echo(tmp_path, kind), "tensorrt", EQUAL_DB["tensorrt"])
