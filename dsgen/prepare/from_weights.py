"""Weights become an ONNX file that states its labels and its measured preprocessing."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec

from dsgen.errors import DsgenError, concerning
from dsgen.frameworks.weights import Weights
from dsgen.model.graph import Graph
from dsgen.options import ModelOptions
from dsgen.prepare.measurements import METADATA_KEY, WEIGHTS_KEY
from dsgen.prepare.read import read_model
from dsgen.progress import Progress

_OF_THE_RUN = ("date", "description")
"""Ultralytics writes the time, and a path of the machine that trained."""


@contextmanager
def exported(
    weights: Weights, options: ModelOptions, python: Path | None, progress: Progress, origin: str
) -> Iterator[Graph]:
    """The graph's weights last as long as the context."""
    with tempfile.TemporaryDirectory(prefix="dsgen-", ignore_cleanup_errors=True) as scratch:
        progress(f"exporting {weights.name} with {weights.framework}")
        with concerning(weights.path):
            graph = _export(weights, options, python, Path(scratch))
        yield replace(graph, metadata={**graph.metadata, WEIGHTS_KEY: origin})


def _export(weights: Weights, options: ModelOptions, python: Path | None, scratch: Path) -> Graph:
    from dsgen.frameworks.export import export
    from dsgen.prepare.measure import SAME, held_out, measure
    from dsgen.prepare.solving import SHAPES, grid

    height, width = options.height or options.width, options.width or options.height
    size = (height, width) if height and width else None
    made = export(weights, python, size, [*map(grid, SHAPES), held_out(SHAPES[0])], scratch)
    info, recordings = read_model(made.onnx), iter(made.recordings)
    found = measure(info, lambda picture: next(recordings))
    if found.export_error is None or found.export_error > SAME:
        how = "cannot be compared with" if found.export_error is None else "differs from"
        cause = f"the export {how} what {weights.framework} itself gives"
        raise DsgenError(cause, "upgrade it, or export the model yourself and give the ONNX file")
    proof = f"exported with {weights.framework}, whose own outputs it gives to within "
    proof += f"{max(found.export_error, 1e-4):.2%}"
    reason = found.result.reason.replace(found.runtime, weights.framework)
    result = replace(found.result, reason=reason, notes=(proof, *found.result.notes))
    metadata = {key: value for key, value in info.metadata.items() if key not in _OF_THE_RUN}
    metadata[METADATA_KEY] = msgspec.json.encode(result).decode()
    if made.names:
        metadata["names"] = json.dumps(made.names)
    assert info.graph
    return replace(info.graph, metadata=metadata)
