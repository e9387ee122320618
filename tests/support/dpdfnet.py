"""A stand-in for the 48 kHz DPDFNet: its interface, kinds of layer and sizes, with random weights.

It denoises nothing. Its output is a filtered copy of the frame of four hops before.
"""

import math

import numpy as np
import onnx
from onnx import helper, numpy_helper

BINS, FILTER_BINS, TAPS, WIDTH, GRU_WIDTH = 481, 96, 5, 64, 256


class Net:
    """Collects nodes: `net.Add(a, b)` adds one and names its result. Arrays become weights."""

    def __init__(self, seed=0):
        self.nodes, self.weights, self.rng = [], [], np.random.default_rng(seed)

    def __getattr__(self, operator):
        def add(*inputs, outputs=1, name=None, **attributes):
            names = [name or f"t{len(self.nodes)}_{index}" for index in range(outputs)]
            sources = [each if isinstance(each, str) else self.constant(each) for each in inputs]
            self.nodes.append(helper.make_node(operator, sources, names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def constant(self, values):
        array = np.asarray(values)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return self.weights[-1].name

    def random(self, *shape, inputs=64):
        return self.rng.normal(0, inputs**-0.5, shape)

    def save(self, path, inputs, outputs, **metadata):
        """`inputs` and `outputs` give the shape of each name."""
        ends = [
            [
                helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, side[name])
                for name in side
            ]
            for side in (inputs, outputs)
        ]
        graph = helper.make_graph(self.nodes, "net", *ends, self.weights)
        model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
        helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
        onnx.save(model, path)
        return path


class _Dpdfnet(Net):
    def __init__(self):
        super().__init__()
        self.state_size, self.next_state = 0, []

    def state(self, *shape):
        """The next part of the state vector. `keep` must follow before another is taken."""
        start, self.state_size = self.state_size, self.state_size + math.prod(shape)
        return self.Reshape(self.Slice("state_in", [start], [self.state_size]), shape)

    def keep(self, value):
        self.next_state.append(self.Reshape(value, [-1]))
        return value

    def history(self, frame, *shape):
        """The last frames, oldest first. They lie along the axis after the first two."""
        older = self.Slice(self.state(*shape), [1], [shape[2]], [2])
        return self.keep(self.Concat(older, frame, axis=2))

    def frame(self, history, index):
        return self.Slice(history, [index], [index + 1], [2])

    def running_mean(self, value, *shape):
        return self.keep(self.Add(self.Mul(self.state(*shape), 0.98), self.Mul(value, 0.02)))

    def conv(self, x, inputs, outputs, kernel=(1, 1), groups=1, stride=1):
        shape = (outputs, inputs // groups, *kernel)
        weights = self.random(*shape, inputs=math.prod(shape[1:]))
        pads = [0, kernel[1] // 2] * 2
        return self.Conv(
            x, weights, self.random(outputs), group=groups, strides=[1, stride], pads=pads
        )

    def separable(self, x, stride=1):
        x = self.conv(x, WIDTH, WIDTH, (1, 3), WIDTH, stride)
        return self.Relu(self.conv(x, WIDTH, WIDTH))

    def upsample(self, x, factor):
        copies = [self.conv(x, WIDTH, WIDTH, (1, 3), WIDTH) for _ in range(factor)]
        woven = self.Transpose(self.Concat(*copies, axis=2), perm=[0, 1, 3, 2])
        return self.Relu(self.conv(self.Reshape(woven, [1, WIDTH, 1, -1]), WIDTH, WIDTH))

    def skip(self, x, encoded):
        return self.Add(x, self.Relu(self.conv(encoded, WIDTH, WIDTH, groups=WIDTH)))

    def linear(self, x, inputs, outputs):
        return self.Gemm(
            x, self.random(outputs, inputs, inputs=inputs), self.random(outputs), transB=1
        )

    def grouped(self, x, inputs, outputs, groups=16):
        weights = self.random(groups, inputs // groups, outputs // groups, inputs=inputs // groups)
        product = self.Reshape(self.MatMul(self.Reshape(x, [groups, 1, -1]), weights), [1, -1])
        return self.Add(product, self.random(outputs))

    def cell(self, x, rows=1, width=GRU_WIDTH):
        """One step of a GRU across time."""
        hidden = self.state(rows, width)
        xr, xz, xn = self.Split(self.linear(x, width, 3 * width), axis=1, outputs=3)
        hr, hz, hn = self.Split(self.linear(hidden, width, 3 * width), axis=1, outputs=3)
        new = self.Tanh(self.Add(xn, self.Mul(self.Sigmoid(self.Add(xr, hr)), hn)))
        return self.keep(
            self.Add(new, self.Mul(self.Sigmoid(self.Add(xz, hz)), self.Sub(hidden, new)))
        )

    def residual(self, x, update, inputs):
        projected = self.linear(update, inputs, WIDTH)
        return self.Add(
            x, self.LayerNormalization(projected, 0.5 + self.random(WIDTH), self.random(WIDTH))
        )

    def dual_path(self, x, positions, blocks):
        x = self.Transpose(self.Reshape(x, [WIDTH, positions]))
        for _ in range(blocks):
            weights = [self.random(2, 3 * WIDTH, WIDTH) for _ in range(2)]
            swept = self.GRU(
                *(self.Unsqueeze(x, [1]), *weights, self.random(2, 6 * WIDTH)),
                *("", np.zeros((2, 1, WIDTH))),
                hidden_size=WIDTH,
                direction="bidirectional",
                linear_before_reset=1,
            )
            swept = self.Reshape(self.Transpose(swept, perm=[0, 2, 1, 3]), [positions, -1])
            x = self.residual(x, swept, 2 * WIDTH)
            x = self.residual(x, self.cell(x, positions, WIDTH), WIDTH)
        return self.Relu(self.grouped(x, positions * WIDTH, 512, 32))

    def encode(self, blocks):
        power = self.Add(self.ReduceSum(self.Mul("spec", "spec"), [3], keepdims=0), 1e-10)
        level = self.Mul(self.Log(power), 10 / math.log(10))
        level = self.Div(self.Sub(level, self.running_mean(level, 1, 1, BINS)), 40.0)
        size = self.running_mean(
            self.Sqrt(self.Slice(power, [0], [FILTER_BINS], [2])), 1, 1, FILTER_BINS
        )
        low = self.Transpose(self.Slice("spec", [0], [FILTER_BINS], [2]), perm=[0, 3, 1, 2])
        low = self.history(self.Div(low, self.Sqrt(size)), 1, 2, 3, FILTER_BINS)
        level = self.Slice(self.history(self.Unsqueeze(level, [1]), 1, 1, 3, BINS), [0], [480], [3])
        encoded = [self.Relu(self.conv(level, 1, WIDTH, (3, 3)))]
        for stride in (3, 2, 2):
            encoded.append(self.separable(encoded[-1], stride))
        low = self.Relu(self.conv(self.conv(low, 2, WIDTH, (3, 3), 2), WIDTH, WIDTH))
        branches = (
            self.dual_path(encoded[-1], 40, blocks),
            self.dual_path(self.separable(low, 2), 48, blocks),
        )
        x = self.cell(self.Relu(self.grouped(self.Concat(*branches, axis=1), 1024, GRU_WIDTH)))
        return self.Relu(self.grouped(x, GRU_WIDTH, 512)), encoded, low

    def two_cells(self, embedding):
        return self.cell(self.cell(self.Relu(self.grouped(embedding, 512, GRU_WIDTH))))

    def mask(self, embedding, encoded):
        x = self.Relu(self.grouped(self.two_cells(embedding), GRU_WIDTH, 512))
        x = self.Reshape(self.Relu(self.grouped(x, 512, 40 * WIDTH, 32)), [1, 1, 40, WIDTH])
        x = self.Transpose(x, perm=[0, 3, 1, 2])
        for factor, skipped in zip((2, 2, 3), encoded[:0:-1], strict=True):
            x = self.upsample(self.skip(x, skipped), factor)
        x = self.Sigmoid(self.conv(self.skip(x, encoded[0]), WIDTH, 1, (1, 3)))
        return self.Unsqueeze(self.Concat(x, self.Slice(x, [478], [479], [3]), axis=3), [4])

    def taps(self, embedding, low):
        x = self.Add(self.two_cells(embedding), self.grouped(embedding, 512, GRU_WIDTH))
        x = self.Tanh(self.grouped(x, GRU_WIDTH, FILTER_BINS * 2 * TAPS))
        path = self.conv(
            self.history(low, 1, WIDTH, TAPS, FILTER_BINS), WIDTH, 2 * TAPS, (TAPS, 1), 2
        )
        path = self.Relu(self.conv(path, 2 * TAPS, 2 * TAPS))
        x = self.Add(self.Reshape(x, [1, 2 * TAPS, 1, FILTER_BINS]), path)
        x = self.frame(self.history(x, 1, 2 * TAPS, 3, FILTER_BINS), 0)
        x = self.Transpose(self.Reshape(x, [1, 1, TAPS, 2, FILTER_BINS]), perm=[0, 1, 2, 4, 3])
        middle = np.zeros((TAPS, 1, 2))
        middle[2, 0, 0] = 1
        return self.Add(self.Mul(x, 0.02), middle)

    def build(self, blocks):
        embedding, encoded, low = self.encode(blocks)
        mask, taps = self.mask(embedding, encoded), self.taps(embedding, low)
        late = self.frame(self.history(self.Unsqueeze("spec", [2]), 1, 1, 3, BINS, 2), 0)
        masked = self.history(self.Mul(late, mask), 1, 1, TAPS, BINS, 2)
        xr, xi = self.Split(self.Slice(masked, [0], [FILTER_BINS], [3]), axis=4, outputs=2)
        tr, ti = self.Split(taps, axis=4, outputs=2)
        real = self.Sub(self.Mul(xr, tr), self.Mul(xi, ti))
        imaginary = self.Add(self.Mul(xr, ti), self.Mul(xi, tr))
        filtered = self.ReduceSum(self.Concat(real, imaginary, axis=4), [2])
        high = self.Slice(self.frame(masked, 2), [FILTER_BINS], [BINS], [3])
        self.Squeeze(self.Concat(filtered, high, axis=3), [2], name="spec_e")
        self.Concat(*self.next_state, axis=0, name="state_out")


def stand_in(folder, blocks=2, **metadata):
    """The path of a new file that is shaped like the DPDFNet with that many blocks."""
    net = _Dpdfnet()
    net.build(blocks)
    spectrum, state = [1, 1, BINS, 2], [net.state_size]
    own = {
        "model_type": "dpdfnet",
        "sample_rate": 48000,
        "n_fft": 960,
        "hop_length": 480,
        "window_length": 960,
        "window_type": "vorbis",
        "state_size": net.state_size,
        "erb_norm_state_size": BINS,
        "spec_norm_state_size": FILTER_BINS,
        "erb_norm_init": ",".join(map(str, np.linspace(-20, -50, BINS))),
        "spec_norm_init": ",".join(map(str, np.linspace(1, 0.1, FILTER_BINS))),
    }
    return net.save(
        folder / f"dpdfnet{blocks}.onnx",
        {"spec": spectrum, "state_in": state},
        {"spec_e": spectrum, "state_out": state},
        **own | metadata,
    )
