"""`dsgen init`: a recipe for some models, and the project that follows from it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dsgen.bundle.exports import export_into, export_name
from dsgen.bundle.originals import copied_model, read_new, sections_for, write_project
from dsgen.bundle.produce import prepare_models
from dsgen.bundle.publication import publishing
from dsgen.bundle.report import Generated
from dsgen.deepstream.releases import choose_release
from dsgen.errors import DsgenError, concerning
from dsgen.frameworks.reference import SECONDS, Reference
from dsgen.frameworks.weights import Weights, find_weights
from dsgen.model.info import ModelInfo
from dsgen.options import (
    ConfigFormat,
    EngineMode,
    ModelOptions,
    Sink,
    StrPath,
)
from dsgen.plan.engine_fit import release_of_engine
from dsgen.plan.parents import choose_parents
from dsgen.prepare.read import read_model
from dsgen.progress import Progress, silent
from dsgen.recipe.sources import anchored
from dsgen.recipe.values import folder_name
from dsgen.render.project_files import render_recipe


def init(
    folder: StrPath,
    models: StrPath | Sequence[StrPath],
    *,
    sources: int | None = None,
    max_sources: int | None = None,
    uris: str | Sequence[str] = (),
    sink: Sink | None = None,
    deepstream: str | None = None,
    config_format: ConfigFormat | None = None,
    python_script: bool = False,
    options: ModelOptions | None = None,
    settings: Mapping[str, Mapping[str, object]] | None = None,
    engine: EngineMode = "auto",
    force: bool = False,
    reference_timeout: float = SECONDS,
    framework_python: StrPath | None = None,
    progress: Progress = silent,
) -> Generated:
    """Write a project in which the first model is the primary and the others are secondaries.

    `options` describe the primary, but its GPU and precision hold for all. `settings` adds keys to
    a model's section of the recipe, under the name of the model's file without its suffix.
    """
    folder = Path(folder)
    models = [models] if isinstance(models, str | os.PathLike) else models
    uris = [uris] if isinstance(uris, str) else uris
    if not models:
        raise DsgenError("a project needs a model", "name the primary first", folder)
    given: dict[str, ModelInfo | Weights] = {}
    release, options = choose_release(deepstream), options or ModelOptions()
    for path in map(Path, models):
        found = find_weights(path) or read_model(path)
        stem = found.name if isinstance(found, Weights) else path.stem
        given[folder_name(stem, list(map(str.casefold, given)))] = found
        release = release if isinstance(found, Weights) else release_of_engine(found, release)
    sections = sections_for(list(given), options, settings or {}, folder)
    pipeline = {
        "deepstream": release.value,
        "sources": sources if uris else sources or 1,
        "max_sources": max_sources,
        "output": sink or "window",
        "config_format": config_format or "txt",
        "python_script": "yes" if python_script else "no",
    }
    with publishing(folder, engine, force, progress, is_new=True) as out:
        progress("copying the models")
        keys = {key: str(value) for key, value in pipeline.items() if value is not None}
        streams = {
            f"stream{n}": out.secrets.lifted(anchored(uri), f"stream{n}")
            for n, uri in enumerate(uris)
        }
        tree, out.framework_python = {}, Path(framework_python) if framework_python else None
        for name, found in given.items():
            if command := sections[name].get("reference"):
                with concerning(found.path):
                    out.references[name] = Reference(str(command), Path(), reference_timeout)
                # Behind a word, or `TOKEN=x python ...` would count as one line of a key file.
                lifted = out.secrets.lifted(f"run {command}", name)
                sections[name]["reference"] = lifted.removeprefix("run ")
            if isinstance(found, Weights):
                own = options if name == next(iter(given)) else ModelOptions()
                export_into(out, export_name(name), found, own)
            tree[name] = copied_model(found, name, sections[name], out)
        recipe, problems = read_new(render_recipe(keys, streams, tree), out)
        prepared = prepare_models(recipe, problems, out)
        problems.check()
        networks = {section[-1]: model.network for section, model in prepared.items()}
        decided = {name: {"parent": parent} for name, parent in choose_parents(networks).items()}
        for name in list(given)[1:]:
            if "parent" in tree[name]:
                decided.pop(name, None)
            parent = decided[name]["parent"].value if name in decided else next(iter(given))
            tree[name] = {"file": tree[name]["file"], "parent": parent, **tree[name]}
            if parent != next(iter(given)):  # its landmarks may matter
                prepared = {s: model for s, model in prepared.items() if s[-1] != name}
        result = write_project(render_recipe(keys, streams, tree), out, prepared)
    # From now on the recipe states these, but this run may have guessed them.
    decided[next(iter(given))] = {"deepstream": release.shown(f"DeepStream {release.value}")}
    bundles = (
        replace(each, decisions={**each.decisions, **decided.get(each.folder.name, {})})
        for each in result.bundles
    )
    return replace(result, bundles=tuple(bundles))
