"""Cuts a streaming model into pieces for TensorRT, and the GRU sweeps that run between them."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from anr.backends.tensorrt.engine import TYPES
from anr.backends.tensorrt.streaming import grus, rewrites
from anr.backends.tensorrt.streaming.grus import Sweep
from anr.backends.tensorrt.streaming.static_graph import Node, StaticGraph
from anr.model.streaming import Graph


@dataclass(frozen=True)
class Level:
    piece: bytes
    """An ONNX model, or nothing if only sweeps run here."""
    sweeps: tuple[Sweep, ...] = ()
    """They run after the piece, and none needs another's result."""


@dataclass(frozen=True)
class Cut:
    levels: tuple[Level, ...]
    tensor_bytes: dict[str, int] = field(default_factory=dict)
    """The size of each tensor that passes from one piece or sweep to another."""


def cut(model: Graph) -> Cut:
    """A model stays whole if it has nothing to replace, or shapes that are not known beforehand."""
    graph, whole = StaticGraph(model.data), Cut((Level(model.data),))
    if graph.has_subgraphs or not any(
        node.op_type in ("GRU", *rewrites.REWRITES) for node in graph.nodes
    ):
        return whole
    graph.simplify()
    plain = [part for node in graph.nodes for part in rewrites.replaced(graph, node)]
    steps = [step for node in plain for step in grus.replaced(graph, node)]
    nodes, sweeps = _by_level(steps, graph.outputs)
    levels = range(max(nodes | sweeps, default=0) + 1)
    inputs = [_read_from_outside(graph, nodes[level]) for level in levels]
    swept = [n for level in levels for each in sweeps[level] for n in (*each.input, *each.output)]
    passed = {*graph.outputs, *swept}.union(*inputs)
    if not all(name in graph.layouts and graph.layouts[name][1].name in TYPES for name in passed):
        return whole
    for pair in (model.audio, *model.states):
        if pair.misfit(graph.layouts[pair.output][0]):
            return whole  # Building it says what is wrong.

    def piece(level: int) -> bytes:
        outputs = [name for node in nodes[level] for name in node.output if name in passed]
        made = graph.model_of(nodes[level], inputs[level], outputs)
        return made.SerializeToString() if outputs else b""

    layouts = {name: graph.layouts[name] for name in sorted(passed)}
    return Cut(
        tuple(Level(piece(level), tuple(sweeps[level])) for level in levels),
        {name: math.prod(shape) * dtype.itemsize for name, (shape, dtype) in layouts.items()},
    )


def _by_level(
    steps: list[Node | Sweep], outputs: list[str]
) -> tuple[dict[int, list[Node]], dict[int, list[Sweep]]]:
    """Each sweep runs as early as it can, which puts independent ones side by side.

    Each node runs as late as it can. So a slice of a state is taken in the piece that uses it, and
    need not be written out and read again.
    """
    ready: dict[str, int] = defaultdict(int)
    sweeps: dict[int, list[Sweep]] = defaultdict(list)
    for step in steps:
        level = max((ready[name] for name in step.input), default=0)
        ready |= dict.fromkeys(filter(None, step.output), level + isinstance(step, Sweep))
    needed = dict.fromkeys(outputs, max(ready[name] for name in outputs))
    nodes: dict[int, list[Node]] = defaultdict(list)
    for step in reversed(steps):
        if not (uses := [needed[name] for name in step.output if name in needed]):
            continue
        if isinstance(step, Sweep):
            level = ready[step.states] - 1
            sweeps[level].append(step)
        else:
            level = min(uses)
            nodes[level].insert(0, step)
        needed |= {name: min(level, needed.get(name, level)) for name in step.input if name}
    return nodes, sweeps


def _read_from_outside(graph: StaticGraph, nodes: list[Node]) -> list[str]:
    own = {"", *graph.constants, *(name for node in nodes for name in node.output)}
    return list(dict.fromkeys(name for node in nodes for name in node.input if name not in own))
