"""Weights become an ONNX file that states its labels and its measured preprocessing."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec

from dsgen.errors import DsgenError, concerning
from dsgen.frameworks.weights import CONFIG_NAME, Weights
from dsgen.model.info import ModelInfo
from dsgen.model.onnx.write import write_graph
from dsgen.options import ModelOptions, StrPath
from dsgen.prepare.describe import read_model
from dsgen.prepare.measurements import METADATA_KEY
from dsgen.progress import Progress
from dsgen.recipe.values import safe_name

_OF_THE_RUN = ("date", "description")
"""Ultralytics writes the time, and a path of the machine that trained."""


@contextmanager
def exported(
    weights: Weights, options: ModelOptions, python: StrPath | None, progress: Progress
) -> Iterator[ModelInfo]:
    """The file lasts as long as the context."""
    with tempfile.TemporaryDirectory(prefix="dsgen-", ignore_cleanup_errors=True) as scratch:
        progress(f"exporting {weights.name} with {weights.framework}")
        with concerning(weights.path):
            path = _export(weights, options, Path(python) if python else None, Path(scratch))
        yield read_model(path)


def _export(weights: Weights, options: ModelOptions, python: Path | None, scratch: Path) -> Path:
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
    (folder := scratch / "export").mkdir()
    if weights.config:
        shutil.copyfile(weights.path / CONFIG_NAME, folder / CONFIG_NAME)
    assert info.graph
    path = folder / f"{safe_name(weights.name)}.onnx"
    write_graph(replace(info.graph, metadata=metadata), path)
    return path
