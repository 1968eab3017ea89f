"""The graph that a bundle gets, and the record of what was learnt."""

from dataclasses import replace

from dsgen.model.graph import Graph
from dsgen.plan.spec import ModelSpec, Network
from dsgen.prepare.rewrite import BatchedModel
from dsgen.recipe.values import safe_name


def finish(
    model: BatchedModel, spec: ModelSpec, is_checked: bool = True
) -> tuple[Network, Graph | None]:
    evidence = model.evidence
    factors = spec.levels.channel_factors
    network = Network(
        name=safe_name(model.info.path.stem),
        input_name=evidence.input.name,
        channels=len(spec.levels.factors),
        size=model.size,
        layout=model.layout,
        spec=replace(spec, decoder=None),  # it becomes part of the model
        outputs=model.info.outputs,
        changes=model.changes,
        proof=model.proof,
        tensor_dims=model.tensor_dims,
    )
    notes = list(spec.notes)
    if evidence.graph is None:
        if factors:
            notes += ["nvinfer has one factor for all channels, so their deviations are averaged"]
        if evidence.options.precision:
            notes += ["--precision has no effect on an engine that is already built"]
        return replace(network, engine_batch=model.info.batch, notes=tuple(notes)), None

    from dsgen.graph.finishing import finished
    from dsgen.graph.old_targets import parser_warnings

    decode = spec.decoder.append if spec.decoder else None
    graph = finished(evidence.graph, decode, factors, is_checked)
    changes = ["a factor for each channel, since nvinfer has only one"] if factors else []
    changes += [spec.decoder.summary] if spec.decoder else []
    return replace(
        network,
        input_name=graph.inputs[0].name,
        outputs=graph.outputs,
        quantised=graph.is_quantised,
        changes=(*model.changes, *changes),
        notes=(*notes, *parser_warnings(graph, evidence.release)),
    ), graph
