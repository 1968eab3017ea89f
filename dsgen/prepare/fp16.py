"""Making a model safe in FP16: norms are fused, and what still overflows stays in FP32."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dsgen.errors import DsgenError
from dsgen.graph.builder import Builder
from dsgen.graph.finishing import prove_equal
from dsgen.graph.overflow import large_tensors, nodes_touching
from dsgen.graph.proof import Mismatch
from dsgen.graph.runtime import CannotRun
from dsgen.graph.scenes import scene
from dsgen.model.graph import Graph
from dsgen.model.half_precision import LARGEST_HALF, risks, spelt_out_norms
from dsgen.model.ops import WEIGHTED, too_new
from dsgen.plan.spec import ModelSpec, Network, Overflow
from dsgen.prepare.rewrite import BatchedModel


def with_safe_norms(model: BatchedModel) -> BatchedModel:
    graph, tensorrt = model.evidence.graph, model.evidence.release.oldest_tensorrt
    if not (graph and spelt_out_norms(graph)) or too_new(
        frozenset({"LayerNormalization"}), tensorrt
    ):
        return model
    from dsgen.graph.norms import with_fused_norms

    try:
        fused, count = with_fused_norms(graph)
        if count:
            prove_equal(graph, fused)
    except (DsgenError, Mismatch, CannotRun):  # then they stay in FP32
        return model
    norms = f"{count} layer normalisation{'s' * (count > 1)}"
    change = f"{norms} fused (opset {fused.opset}), so that FP16 does not overflow there"
    return model.with_graph(fused, change) if count else model


def large_values(
    model: BatchedModel, spec: ModelSpec, graph: Graph, pictures: Sequence[Path]
) -> Collection[str]:
    """The tensors of the finished graph that a run shows to be too large."""
    if model.tensor_dims:  # nothing is known of its values
        return ()
    pixels = scene(*spec.preprocessing.fed_size(model.size.value)).transpose(2, 0, 1)[
        None, : len(spec.levels.offsets)
    ]
    fed = (pixels - np.reshape(spec.levels.offsets, (-1, 1, 1))) * spec.levels.factor
    batches = [fed.astype(np.float32)]
    if pictures:
        from dsgen.emulation.pictures import read_picture
        from dsgen.prepare.rehearsal import rehearsal

        stage = rehearsal(model, spec)
        batches += [stage.prepare(read_picture(path)).batch for path in pictures]
    return large_tensors(graph, iter(batches))


def guarded(network: Network, graph: Graph, large: Collection[str]) -> tuple[Network, Graph]:
    """`large` has the tensors that a run showed to overflow."""
    known = risks(graph)
    at_risk = {*nodes_touching(graph, large), *(node for risk in known for node in risk.nodes)}
    if not at_risk:
        return network, graph
    # An exporter's names may be empty or doubled, and may hold what a config or trtexec cannot.
    fresh = Builder(graph, empty=True).fresh
    names = {node: fresh("fp32").replace("/", "_") for node in graph.nodes if node in at_risk}
    nodes = tuple(
        replace(node, name=names[node]) if node in names else node for node in graph.nodes
    )
    weighted = [node in at_risk for node in graph.nodes if node.op in WEIGHTED]
    reason = (
        known[0].reason if known else f"values near or above {LARGEST_HALF:,.0f} overflow in FP16"
    )
    overflow = Overflow(tuple(names.values()), reason, sum(weighted) > max(len(weighted) / 2, 2))
    return replace(network, overflow=overflow), replace(graph, nodes=nodes)
