"""A folder keeps the export of its weights, so that later changes need no framework."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from dsgen.bundle.publication import Publication
from dsgen.disk.files import path_at, path_from, resolved
from dsgen.frameworks.weights import CONFIG_NAME, Weights, find_weights
from dsgen.model.info import ModelInfo
from dsgen.model.onnx.write import write_graph
from dsgen.options import ModelOptions
from dsgen.prepare.measurements import WEIGHTS_KEY
from dsgen.prepare.read import read_model
from dsgen.recipe.values import ORIGINALS, ModelRecipe, safe_name


def export_name(name: str) -> str:
    return f"{ORIGINALS}/{name}/{name}.onnx"


def export_into(out: Publication, target: str, weights: Weights, options: ModelOptions) -> Path:
    """`target` is a name in the folder. Returns its place in the draft."""
    from dsgen.prepare.from_weights import exported

    origin = {"path": path_from(resolved(weights.path), out.folder), "sha256": weights.digest}
    place = out.draft.place(target)
    with exported(
        weights, options, out.framework_python, out.progress, json.dumps(origin)
    ) as graph:
        write_graph(graph, place)
    if weights.config:
        shutil.copyfile(
            weights.path / CONFIG_NAME, out.draft.place(str(Path(target).with_name(CONFIG_NAME)))
        )
    return place


def current_model(model: ModelRecipe, out: Publication) -> ModelInfo:
    """The model's file. An export is made again where its weights have changed."""
    assert model.file
    weights, file = find_weights(model.file), model.file
    if weights:
        file = out.folder / export_name(model.name or safe_name(weights.name))
    info = read_model(file) if file.is_file() or not weights else None
    origin = {}
    with suppress(ValueError, TypeError, KeyError):
        origin = dict(json.loads(info.metadata[WEIGHTS_KEY])) if info else {}
        if not weights and resolved(file).is_relative_to(resolved(out.folder / ORIGINALS)):
            weights = find_weights(path_at(out.folder, origin["path"]))
    if info and (not weights or model.lost or weights.digest == origin.get("sha256")):
        return info
    assert weights
    out.copied_from[model.name] = weights.path
    target = resolved(file).relative_to(resolved(out.folder)).as_posix()
    return read_model(export_into(out, target, weights, model.options))
