"""The graph that a bundle gets, and the record of what was learnt."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from dsgen.model.graph import Graph
from dsgen.plan.spec import ModelSpec, Network, Preprocessing
from dsgen.prepare.rewrite import BatchedModel
from dsgen.recipe.values import safe_name

if TYPE_CHECKING:
    from dsgen.graph.builder import Builder


def finish(
    model: BatchedModel, spec: ModelSpec, is_checked: bool = True
) -> tuple[Network, Graph | None]:
    evidence, chosen, factors = model.evidence, spec.preprocessing, spec.levels.channel_factors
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
        notes=spec.notes,
    )
    if evidence.graph is None:
        notes = ["nvinfer has one factor for all channels, so their deviations are averaged"]
        notes *= bool(factors)
        if evidence.options.precision:
            notes += ["--precision has no effect on an engine that is already built"]
        return replace(network, engine_batch=model.info.batch).noted(*notes), None

    from dsgen.graph.finishing import finished
    from dsgen.graph.old_targets import parser_warnings

    graph, changes = with_front(evidence.graph, chosen, model.size.value, is_checked)
    decode = spec.decoder.append if spec.decoder else None
    graph = finished(graph, decode, factors, is_checked, is_changed=bool(changes))
    changes += ["a factor for each channel, since nvinfer has only one"] if factors else []
    changes += [spec.decoder.summary] if spec.decoder else []
    return replace(
        network,
        input_name=graph.inputs[0].name,
        outputs=graph.outputs,
        quantised=graph.is_quantised,
        changes=(*model.changes, *changes),
    ).noted(*parser_warnings(graph, evidence.release)), graph


def with_front(
    graph: Graph, chosen: Preprocessing, size: tuple[int, int], is_checked: bool = False
) -> tuple[Graph, list[str]]:
    """The graph that takes what nvinfer gives, and a phrase for each step that it has gained."""
    from dsgen.graph.finishing import prove_equal
    from dsgen.graph.image_input import prepended
    from dsgen.graph.opset import at_baseline

    changes = []
    for change, fed, convert in _steps(chosen, size):
        if (raised := at_baseline(graph)) is not graph and is_checked:
            prove_equal(graph, raised)
        shape = (None, len(chosen.normalisation.value.factors), *fed)
        graph = prepended(raised, replace(graph.inputs[0], shape=shape), convert)
        changes.append(change)
    return graph, changes


def _steps(
    chosen: Preprocessing, size: tuple[int, int]
) -> Iterator[tuple[str, tuple[int, int], Callable[["Builder", str], str]]]:
    """From the model outwards, each with the size that it takes."""
    from dsgen.decoding import front

    padding, fed, crop = chosen.padding(), chosen.fed_size(size), chosen.crop
    if chosen.swaps:
        yield "RGB turned to BGR inside the graph", size, front.swapped
    if chosen.mix:
        change = "the colours are mixed inside the graph"
        yield change, size, lambda b, x: front.mixed(b, x, chosen.mix)
    if chosen.resize.value == "crop":
        scaled = crop.scaled or size
        change = f"the centre crop is made inside the graph, from an input of {fed[1]}x{fed[0]}"
        if padding:
            yield change, fed, lambda b, x: front.covered(b, x, padding, fed[0], scaled, size)
        else:
            yield change, fed, lambda b, x: front.centre_of(b, x, fed, size)
    elif padding and any(chosen.fill):
        change = f"nvinfer's black padding becomes {chosen.fill_text} inside the graph"
        yield change, size, lambda b, x: front.repainted(b, x, padding, size, chosen.fill)
