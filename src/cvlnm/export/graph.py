"""Traces `Steps`, and closes each search's step into an ONNX Loop."""

from collections.abc import Sequence
from itertools import islice

import onnx_ir as ir
import torch
from onnx_ir.passes import common as passes
from torch import Tensor

from cvlnm.data.vocabulary import END
from cvlnm.export.steps import Steps

OPSET = 20


@torch.no_grad()
def build_graph(steps: Steps, size: int) -> ir.Model:
    """Build the graph that turns `pixels` into `caption`, `draft` and `features`."""
    pixels, max_words = torch.zeros(size, size, 3, dtype=torch.uint8), steps.model.max_words
    draft = torch.full((max_words,), END)
    _, examples = steps(pixels, draft, [[], []])
    carried = [[x.clone() for x in step.after] for step in examples]
    growing = [list(map(_growing_axes, step.at_start, step.after)) for step in examples]
    program = torch.export.export(
        steps.eval(), (pixels, draft, carried), dynamic_shapes=(None, None, growing)
    )
    converted = torch.onnx.export(program, opset_version=OPSET, verbose=False)
    assert converted, "it is returned when no file is named"
    model, graph = converted.model, converted.model.graph

    inputs, outputs = iter([*graph.inputs]), iter([*graph.outputs])
    photo, stand_in, features = next(inputs), next(inputs), next(outputs)
    graph.inputs.clear()
    graph.outputs.clear()
    graph.inputs.append(photo)
    results = []
    for count in map(len, carried):
        going_on, after, at_start = next(outputs), [*islice(outputs, count)], islice(outputs, count)
        before = [*islice(inputs, count)]
        results.append(_close_loop(graph, before, [going_on, *after], [*at_start], max_words))
    stand_in.replace_all_uses_with(results[0])

    photo.name = "pixels"
    for name, value in (("caption", results[-1]), ("draft", results[0]), ("features", features)):
        graph.append(node := ir.node("Identity", [value], outputs=[_like(value, name)]))
        graph.outputs.append(node.outputs[0])
    graph.sort()
    passes.RemoveUnusedNodesPass()(model)
    passes.ClearMetadataAndDocStringPass()(model)  # Its stack traces name this machine's folders.
    passes.NameFixPass()(model)
    return model


def _growing_axes(before: Tensor, after: Tensor) -> dict[int, object]:
    """CVLNM's layout gains a row with each word."""
    axes = range(before.dim())
    return {i: torch.export.Dim.DYNAMIC for i in axes if before.shape[i] != after.shape[i]}


def _close_loop(
    graph: ir.Graph,
    before: Sequence[ir.Value],
    after: Sequence[ir.Value],
    at_start: Sequence[ir.Value],
    turns: int,
) -> ir.Value:
    """Moves all that depends on `before` into a loop, and returns its first carried value.

    The rest stays outside, and so is computed once a photo. `after` begins with the condition.
    """
    varying, nodes = set(before), []
    for node in graph:
        if varying.intersection(node.inputs):
            nodes.append(node)
            varying.update(node.outputs)
    graph.remove(nodes)
    # An output of the body must be its own, and no two may be the same value.
    copies = [ir.node("Identity", [x], outputs=[_like(x, f"{x.name}_next")]) for x in after]
    prefix, scalar = before[0].name, ir.Shape([])
    turn = ir.val(f"{prefix}_turn", ir.DataType.INT64, scalar)
    body = ir.Graph(
        [turn, _like(after[0], f"{prefix}_going_on"), *before],
        [copy.outputs[0] for copy in copies],
        nodes=[*nodes, *copies],
        name=f"{prefix}_step",
    )
    limit, true = (ir.node("Constant", [], {"value": ir.tensor(x)}) for x in (turns, True))
    loop = ir.node(
        "Loop",
        [limit.outputs[0], true.outputs[0], *at_start],
        {"body": body},
        outputs=[_like(x, f"{x.name}_last") for x in before],
    )
    graph.extend([limit, true, loop])
    return loop.outputs[0]


def _like(value: ir.Value, name: str) -> ir.Value:
    return ir.Value(name=name, type=value.type, shape=value.shape)
