"""What a bundle's model gets beyond the rewrite: a decoder, and factors for its channels."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from dsgen.errors import DsgenError
from dsgen.graph.builder import Builder
from dsgen.graph.image_input import with_channel_factors, with_plain_input_name
from dsgen.graph.opset import at_baseline
from dsgen.graph.original import Original
from dsgen.graph.proof import Mismatch, prove
from dsgen.graph.runtime import CannotRun, Session
from dsgen.model.graph import Graph
from dsgen.model.tensors import TensorInfo, filled

_REPORT = "choose the family with --family, or take the outputs as they are with --task raw"


def finished(
    graph: Graph,
    decode: Callable[[Builder], Mapping[str, TensorInfo]] | None,
    factors: Sequence[float] | None,
    is_checked: bool = True,
    is_changed: bool = False,
) -> Graph:
    """`graph` has one input of a fixed size. What is added to it is run before it is kept."""
    result = graph
    if decode:
        raised = at_baseline(graph)
        builder = Builder(raised)
        result = builder.finish(decode(builder))
    if factors:
        result = with_channel_factors(result, factors)
    result = with_plain_input_name(result)
    if not is_checked:
        return result
    try:
        if decode and raised is not graph:
            prove_equal(graph, raised)
        if is_changed or result is not graph:
            _check_outputs(result)
    except (Mismatch, CannotRun) as failure:
        if isinstance(failure, Mismatch) or not failure.lacks_operator:
            raise DsgenError(
                f"the model fails with its decoder: {failure}", _REPORT, option="family"
            ) from failure
    return result


def prove_equal(graph: Graph, changed: Graph) -> None:
    prove(Original(graph, _sizes(graph)), Session(changed).run, {}, ((0, 1),))


def _sizes(graph: Graph) -> dict[str, tuple[int, ...]]:
    return {t.name: filled(t.shape)[1:] for t in graph.inputs}


def _check_outputs(graph: Graph) -> None:
    """nvinfer trusts the declared shapes and types blindly."""
    blank = {name: np.zeros((2, *dims), np.float32) for name, dims in _sizes(graph).items()}
    for name, values in Session(graph).run(blank).items():
        (declared,) = (output for output in graph.outputs if output.name == name)
        if declared != TensorInfo(name, values.dtype.name, (None, *values.shape[1:])):
            raise Mismatch(f"{declared} comes out as {list(values.shape)} {values.dtype}")
        if len(values) != 2:
            raise Mismatch(f"'{name}' has {len(values)} rows for 2 images")
