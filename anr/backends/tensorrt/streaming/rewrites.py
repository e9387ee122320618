"""Replaces ONNX nodes that TensorRT lacks, or runs slowly, with others that compute the same."""

import numpy as np
from onnx import helper

from anr.backends.tensorrt.streaming.static_graph import Node, StaticGraph

MAX_DFT_POINTS = 2048
"""Its matrix grows with the square of this."""


def _dft_as_product(graph: StaticGraph, node: Node) -> list[Node]:
    """TensorRT for RTX has no DFT. It may round a MatMul to TF32, so this multiplies and sums."""
    if node.input[0] not in graph.layouts:
        return [node]
    x, length, axis = [*node.input, "", ""][:3]
    if any(name and name not in graph.constants for name in (length, axis)):
        return [node]
    settings = {each.name: each.i for each in node.attribute}
    # Operator set 20 made the axis an input, and changed its default.
    along = graph.constants.get(axis, settings.get("axis", 1 if graph.opset < 20 else -2))
    (*outer, points, parts), dtype = graph.layouts[x]
    inverse, onesided = settings.get("inverse"), settings.get("onesided")
    usual = (
        along in (-2, len(outer))
        and graph.constants.get(length, points) == points <= MAX_DFT_POINTS
        and not (inverse and onesided)
    )
    if not usual:
        return [node]
    rows = (np.fft.ifft if inverse else np.fft.rfft if onesided else np.fft.fft)(np.eye(points))
    # A row for each real part of the input, followed by one for its imaginary part if it has one.
    matrix = (
        np.stack([rows, 1j * rows][:parts], axis=1).view(np.float64).reshape(points * parts, -1)
    )
    prefix = f"{node.output[0]}/anr/"
    flat, terms, product = (prefix + name for name in ("flat", "terms", "product"))
    weights = graph.add_constant(prefix + "matrix", matrix.T, dtype)
    rows_shape = graph.add_constant(prefix + "rows", [-1, 1, len(matrix)], np.int64)
    last_axis = graph.add_constant(prefix + "axis", [2], np.int64)
    shape = graph.add_constant(prefix + "shape", [*outer, -1, 2], np.int64)
    return [
        helper.make_node("Reshape", [x, rows_shape], [flat]),
        helper.make_node("Mul", [flat, weights], [terms]),
        helper.make_node("ReduceSum", [terms, last_axis], [product]),
        helper.make_node("Reshape", [product, shape], node.output),
    ]


def _transposed_as_convolution(graph: StaticGraph, node: Node) -> list[Node]:
    """With a stride of 1, it is a convolution with the kernel reversed.

    TensorRT runs a grouped and dilated ConvTranspose one group at a time, at 7 µs for each.
    """
    x, name, *bias = node.input
    if name not in graph.constants:
        return [node]
    settings = {each.name: helper.get_attribute_value(each) for each in node.attribute}
    weights, groups = graph.constants[name], settings.get("group", 1)
    inputs, outputs, *kernel = weights.shape
    dilations = settings.get("dilations", [1] * len(kernel))
    pads = np.tile(np.subtract(kernel, 1) * dilations, 2) - settings.get("pads", 0)
    usual = (
        set(settings.get("strides", [1])) == {1}
        and settings.get("auto_pad", b"NOTSET") == b"NOTSET"
        and not any(settings.get("output_padding", ()))
        and "output_shape" not in settings
        and pads.min() >= 0
    )
    if not usual:
        return [node]
    by_group = weights.reshape(groups, inputs // groups, outputs, *kernel).swapaxes(1, 2)
    swapped = by_group.reshape(groups * outputs, inputs // groups, *kernel)
    reverse = np.flip(swapped, tuple(range(2, weights.ndim)))
    name = graph.add_constant(f"{node.output[0]}/anr/weights", reverse, weights.dtype)
    settings = {"group": groups, "dilations": dilations, "pads": pads.tolist()}
    return [helper.make_node("Conv", [x, name, *bias], node.output, **settings)]


REWRITES = {"DFT": _dft_as_product, "ConvTranspose": _transposed_as_convolution}
"""By operator. Each gives the node itself back if it has unusual settings."""


def replaced(graph: StaticGraph, node: Node) -> list[Node]:
    return REWRITES[node.op_type](graph, node) if node.op_type in REWRITES else [node]
