"""Streaming ONNX denoisers for tests, and the plain loop that defines their result."""

import numpy as np
from scipy import signal

from tests.support import data
from tests.support.dpdfnet import Net

PUBLISHED = {
    "gtcrn": ("gtcrn_simple.onnx", "hann_sqrt"),
    "ulunas": ("ulunas_stream_simple.onnx", "hann"),
    "fastenhancer-s": ("fastenhancer_s.spec.onnx", "hann"),
}
"""The file and the window of each. All take 16 kHz in frames of 512 and hops of 256."""


def published(name):
    return data.shared("models", "streaming", PUBLISHED[name][0])


def delaying(folder, n_fft, **metadata):
    """A model that gives half of the frame before, so its `delay_hops` is 1."""
    net, shape = Net(), [1, n_fft // 2 + 1, 1, 2]
    net.Mul("cache_in", 0.5, name="clean")
    net.Identity("noisy", name="cache_out")
    ends = {"noisy": shape, "cache_in": shape}, {"clean": shape, "cache_out": shape}
    return net.save(folder / "delaying.onnx", *ends, **metadata)


def fragile(folder):
    """A model that gives its input, until a loud frame leaves NaNs in its state."""
    net, shape = Net(), [1, 1, 81, 2]
    net.Add("noisy", "state_in", name="clean")
    net.Add(
        "state_in", net.Mul(net.Sqrt(net.Sub(1000.0, net.Abs("noisy"))), 1e-20), name="state_out"
    )
    ends = {"noisy": shape, "state_in": shape}, {"clean": shape, "state_out": shape}
    framing = {"sample_rate": 8000, "hop_length": 80, "window_type": "vorbis"}
    return net.save(folder / "fragile.onnx", *ends, **framing)


def many_grus(folder):
    """A model with GRUs of each direction, of odd and large widths, and with unusual settings."""
    net, shape = Net(), [1, 91, 1, 2]

    def gru(x, inputs, width, first="", bias=True, **settings):
        directions = 2 if settings.get("direction") == "bidirectional" else 1
        weights = [net.random(directions, 3 * width, n, inputs=n) for n in (inputs, width)]
        biases = net.random(directions, 6 * width, inputs=4) if bias else ""
        settings = {"hidden_size": width, "linear_before_reset": 1} | settings
        return net.GRU(x, *weights, biases, "", first, outputs=2, **settings)

    rows = net.Reshape("noisy", [13, 7, 2])
    # As exporters write it: zeros whose shape is computed from the input's.
    zeros = net.ConstantOfShape(net.Concat([1], net.Slice(net.Shape(rows), [1], [2]), [5], axis=0))
    carried, last = gru(rows, 2, 5, "state_in", direction="bidirectional")
    backward = net.Squeeze(gru(rows, 2, 5, zeros, bias=False, direction="reverse")[0], [1])
    second = gru(backward, 5, 5, net.random(1, 7, 5))[0]
    long = gru(net.Reshape("noisy", [91, 1, 2]), 2, 128)[0]
    other_reset = gru(rows, 2, 3, linear_before_reset=0)[0]
    one_step = gru(net.Reshape("noisy", [1, 91, 2]), 2, 6)[0]
    parts = [net.Reshape(x, [91, -1]) for x in (carried, second, long, other_reset, one_step)]
    gains = net.MatMul(net.Concat(*parts, axis=1), net.random(152, 2))
    net.Mul("noisy", net.Reshape(gains, shape), name="clean")
    net.Identity(last, name="state_out")
    ends = {"noisy": shape, "state_in": [2, 7, 5]}, {"clean": shape, "state_out": [2, 7, 5]}
    framing = {"sample_rate": 8000, "hop_length": 90, "window_type": "hann"}
    return net.save(folder / "grus.onnx", *ends, **framing)


def plain_loop(path, audio, window_type, n_fft=512, hop=256):
    """The aligned result of a model that adds no delay and whose states start as zeros."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    inputs = session.get_inputs()
    states = [np.zeros(each.shape, np.float32) for each in inputs[1:]]
    window = signal.get_window("hann", n_fft) ** (0.5 if window_type == "hann_sqrt" else 1)
    padded = np.pad(audio, (n_fft - hop, n_fft))
    total, weight = np.zeros((2, len(padded)))
    for start in range(0, len(padded) - n_fft + 1, hop):
        part = slice(start, start + n_fft)
        spectrum = np.fft.rfft(window * padded[part])
        frame = np.stack([spectrum.real, spectrum.imag], -1).astype("f4").reshape(inputs[0].shape)
        feed = {each.name: value for each, value in zip(inputs, [frame, *states], strict=True)}
        result, *states = session.run(None, feed)
        total[part] += window * np.fft.irfft(result.reshape(-1, 2) @ [1, 1j])
        weight[part] += window**2
    kept = slice(n_fft - hop, n_fft - hop + len(audio))
    return total[kept] / weight[kept]
