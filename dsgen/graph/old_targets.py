"""A graph in the opset and the operators that an older TensorRT reads.

TensorRT does not look at the opset's number. It reads a newer node as it would an older one, and
so takes a ReduceMax whose axes are an input for one over all axes, the batch included.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dsgen.deepstream.releases import RELEASES, Release, dotted
from dsgen.errors import DsgenError
from dsgen.graph.builder import END, Builder
from dsgen.graph.spellings import SPELLINGS
from dsgen.model.graph import Graph, Node
from dsgen.model.ops import newest_opset, too_new
from dsgen.model.tensors import Dims

_NEWER = "use a newer release with --deepstream"
_LOWEST = 13
"""Below it, too many operators change their meaning."""
_NO_EFFECT = {"allowzero", "num_outputs", "saturate", "stash_type", "round_mode", "output_dtype"}
"""Attributes that seldom change a result. Where one does, the proof fails."""
_SPELT = set(SPELLINGS) - {"Attention"}  # ONNX's own differs from onnxruntime's
_GRID_SAMPLE_MODES = {"linear": "bilinear", "cubic": "bicubic"}


def lowered(graph: Graph, tensorrt: tuple[int, ...]) -> tuple[Graph, tuple[str, ...]]:
    """The graph, and a phrase for each change. The caller proves it."""
    opset = min(graph.opset, max(newest_opset(tensorrt) or graph.opset, _LOWEST))
    lacking = set(too_new(graph.ops, tensorrt)) & _SPELT
    if opset == graph.opset and not lacking:
        return graph, ()
    b, spelt = Builder(graph, empty=True), set()
    b.opset = opset
    for node in graph.nodes:
        if node.op in _SPELT and (node.op in lacking or not _exists(node.op, opset)):
            spelt.add(node.op)
            b.nodes.append(Node("Identity", (SPELLINGS[node.op](b, node),), node.outputs[:1]))
        elif node.domain or node.op == "Constant" or opset == graph.opset:
            b.nodes.append(node)
        else:
            b.nodes.append(_respelt(b, node))
    result = replace(b.graph(), opsets={**graph.opsets, "": opset})
    why = f"for TensorRT {tensorrt[0]}.{tensorrt[1]}"
    changes = [f"opset {graph.opset} lowered to {opset} {why}"] if opset < graph.opset else []
    changes += [f"{', '.join(sorted(spelt))} written in older operators {why}"] if spelt else []
    return result.pruned(), tuple(changes)


def _exists(op: str, opset: int) -> bool:
    from onnx import defs

    return defs.has(op, opset)


def _respelt(b: Builder, node: Node) -> Node:
    from onnx import defs, helper

    graph = b.source
    if not _exists(node.op, b.opset) or node.op in ("If", "Loop", "Scan"):
        raise _refusal(b, node, "has no form in it")
    old, new = defs.get_schema(node.op, b.opset), defs.get_schema(node.op, graph.opset)
    attrs, inputs = dict(node.attrs), list(node.inputs)
    if "axes" in old.attributes and "axes" not in new.attributes and len(inputs) > 1:
        if inputs[1] and inputs[1] not in graph.constants:
            raise _refusal(b, node, "computes its axes")
        axes = graph.constants[inputs[1]].integers if inputs[1] else []
        attrs, inputs = attrs | ({"axes": axes} if axes else {}), inputs[:1]
        if attrs.pop("noop_with_empty_axes", 0) and not axes:
            return replace(node, op="Identity", inputs=node.inputs[:1], attrs={})
    if node.op == "Shape" and attrs and "start" not in old.attributes:
        whole = b.op("Shape", inputs[0])
        part = b.slice(whole, 0, attrs.get("start", 0), attrs.get("end", END))
        return replace(node, op="Identity", inputs=(part,), attrs={})
    if node.op == "GridSample" and "mode" in attrs:
        attrs["mode"] = _GRID_SAMPLE_MODES.get(attrs["mode"], attrs["mode"])
    for name in set(attrs) - set(old.attributes):
        value, stated = attrs.pop(name), new.attributes.get(name)
        usual = helper.get_attribute_value(stated.default_value) if stated else None
        is_usual = value == (usual.decode() if isinstance(usual, bytes) else usual)
        if not (is_usual or name in _NO_EFFECT or (name == "dilations" and set(value) == {1})):
            raise _refusal(b, node, f"needs the attribute {name}")
    if any(inputs[old.max_input :]):
        raise _refusal(b, node, "has an input that came later")
    return replace(node, inputs=tuple(inputs[: old.max_input]), attrs=attrs)


def _refusal(b: Builder, node: Node, cause: str) -> DsgenError:
    return DsgenError(
        f"this release's TensorRT reads opset {b.opset} and not the model's {b.source.opset}, "
        f"and {node} {cause}",
        _first_with(b.source.ops & {node.op}) or f"export it with opset {b.opset}, or {_NEWER}",
        option="deepstream",
    )


def _first_with(ops: frozenset[str]) -> str:
    """Advice where no older opset would help, since the operator itself is new."""
    first = next((r for r in RELEASES if not too_new(ops, r.oldest_tensorrt)), RELEASES[0])
    is_new = first > RELEASES[0] and ops.isdisjoint({"If"})
    return f"use DeepStream {first} or later (--deepstream), the first that builds it" * is_new


def parser_warnings(graph: Graph, release: Release) -> list[str]:
    version = release.oldest_tensorrt
    target = f"TensorRT {dotted(version)} of DeepStream {release}"
    newest = newest_opset(version) or graph.opset
    warnings = []
    if lacking := too_new(graph.ops, version):
        warnings.append(
            f"{target} cannot parse {', '.join(lacking)}; "
            + (_first_with(frozenset(lacking)) or _NEWER)
        )
    if graph.opset > newest:
        warnings.append(
            f"the model has opset {graph.opset}, and {target} knows up to {newest}; "
            f"if the build fails, export it with opset {newest}"
        )
    return warnings


def without_flat_batch_norm(graph: Graph, shapes: Mapping[str, Dims]) -> Graph:
    """Write each BatchNormalization of a 2-D tensor as Mul and Add.

    With a dynamic batch, TensorRT 7 reshapes such a tensor with two unknown dimensions, and fails
    with "at most one dimension may be inferred".
    """
    builder = Builder(graph, empty=True)
    for node in graph.nodes:
        flat = node.op == "BatchNormalization" and len(shapes.get(node.outputs[0], ())) == 2
        weights = [graph.constant_behind(name) for name in node.inputs[1:]] if flat else []
        if not weights or not all(weights):
            builder.nodes.append(node)
            continue
        arrays = [value.array for value in weights if value]
        scale, bias, mean, variance = (array.astype(float) for array in arrays)
        factor = scale / np.sqrt(variance + node.attrs.get("epsilon", 1e-5))
        scaled = builder.op("Mul", node.inputs[0], builder.constant(factor, arrays[0].dtype))
        shift = builder.constant(bias - mean * factor, arrays[0].dtype)
        builder.nodes.append(Node("Add", (scaled, shift), node.outputs[:1], name=node.name))
    return builder.graph().pruned()
