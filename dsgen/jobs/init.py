"""`dsgen init`: a recipe for some models, and the project that follows from it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from dsgen.bundle.originals import copied_model, sections_for, write_project
from dsgen.bundle.publication import publishing
from dsgen.bundle.report import Generated
from dsgen.deepstream.releases import choose_release
from dsgen.errors import DsgenError
from dsgen.model.info import ModelInfo
from dsgen.options import (
    ConfigFormat,
    EngineMode,
    ModelOptions,
    Sink,
    StrPath,
)
from dsgen.plan.engine_fit import release_of_engine
from dsgen.prepare.describe import read_model
from dsgen.progress import Progress, silent
from dsgen.recipe.sources import anchored
from dsgen.recipe.values import folder_name
from dsgen.render.project_files import render_recipe


def init(
    folder: StrPath,
    models: StrPath | Sequence[StrPath],
    *,
    sources: int | None = None,
    uris: str | Sequence[str] = (),
    sink: Sink | None = None,
    deepstream: str | None = None,
    config_format: ConfigFormat | None = None,
    python_script: bool = False,
    options: ModelOptions | None = None,
    settings: Mapping[str, Mapping[str, object]] | None = None,
    engine: EngineMode = "auto",
    force: bool = False,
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
    infos: dict[str, ModelInfo] = {}
    release = choose_release(deepstream)
    for info in (read_model(Path(model)) for model in models):
        infos[folder_name(info.path.stem, list(map(str.casefold, infos)))] = info
        release = release_of_engine(info, release)
    sections = sections_for(list(infos), options or ModelOptions(), settings or {}, folder)
    pipeline = {
        "deepstream": release.value,
        "sources": sources if uris else sources or 1,
        "output": sink or "window",
        "config_format": config_format or "txt",
        "python_script": "yes" if python_script else "no",
    }
    with publishing(folder, engine, force, progress, is_new=True) as out:
        progress("copying the models")
        text = render_recipe(
            {key: str(value) for key, value in pipeline.items() if value is not None},
            {f"stream{number}": anchored(uri) for number, uri in enumerate(uris)},
            {name: copied_model(info, name, sections[name], out) for name, info in infos.items()},
        )
        result = write_project(text, out)
    # From now on the recipe states the release, but this run may have guessed it.
    primary, *others = result.bundles
    chosen = release.shown(primary.decisions["deepstream"].value)
    primary = replace(primary, decisions={**primary.decisions, "deepstream": chosen})
    return replace(result, bundles=(primary, *others))
