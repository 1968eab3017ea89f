"""The one path from a recipe to a folder: prepare, plan, render, publish."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import cast

from dsgen.bundle.edits import configs_of, marks_of, read_config_text, recipe_lines
from dsgen.bundle.model_files import Builds, write_model, write_own_model
from dsgen.bundle.publication import Publication
from dsgen.bundle.report import Bundle, Generated
from dsgen.deepstream.releases import Release
from dsgen.errors import DsgenError, concerning
from dsgen.manifest import Manifest
from dsgen.model.info import ModelInfo
from dsgen.plan.app_checks import check_release
from dsgen.plan.engine_fit import release_of_engine
from dsgen.plan.gie import OwnModel
from dsgen.plan.model import Plan
from dsgen.plan.pipeline import Pipeline
from dsgen.plan.wiring import Planner
from dsgen.prepare.describe import read_model
from dsgen.prepare.model import PreparedModel, as_it_was, prepare_model
from dsgen.recipe.problems import Problems, header
from dsgen.recipe.values import ModelRecipe, Recipe
from dsgen.render.app_config import render_app_files
from dsgen.render.project_files import render_project_files


def produce(recipe: Recipe, problems: Problems, out: Publication) -> Generated:
    models = [model for model in (*recipe.models, recipe.reid) if model and model.file]
    infos = {}
    for model in models:
        with _about(model, problems, out):
            infos[model.section] = read_model(model.file or Path())
            recipe = replace(
                recipe, deepstream=release_of_engine(infos[model.section], recipe.deepstream)
            )
    builds = Builds(out.engine, recipe.release)
    check_release(recipe, problems)
    if any(info.graph for info in infos.values()):
        builds.check_possible()
    prepared = {}
    for model in (model for model in models if model.section in infos):
        with _about(model, problems, out):
            prepared[model.section] = _prepared(model, infos[model.section], recipe.release, out)
    networks = {section: each.network for section, each in prepared.items()}
    pipeline = Planner(recipe, networks, problems).pipeline()

    with concerning(problems.path):
        texts = render_app_files(pipeline)
    for name, text in texts.items():
        out.write("", name, text)
    bundles = tuple(
        write_model(gie, prepared[gie.model.section], out, builds)
        if isinstance(gie, Plan)
        else write_own_model(cast(OwnModel, gie), out)
        for gie in pipeline.bundled
    )
    out.progress("validating the configs")
    if recipe.is_project:
        return _publish_project(pipeline, bundles, problems.path, out)
    return out.publish(pipeline, bundles)


def _prepared(
    model: ModelRecipe, info: ModelInfo, release: Release, out: Publication
) -> PreparedModel:
    intact = out.with_intact_model(model.name)
    if model.lost:
        usable = out.origin if intact or info.engine else None
        return as_it_was(info, model.options, release, usable, model.lost)
    earlier = out.origin if out.origin.files else out.earlier(model.name)
    shown = earlier.pictures if model.options.pictures or model.name else None
    return prepare_model(info, model.options, release, out.progress_of(model.name), intact, shown)


@contextmanager
def _about(model: ModelRecipe, problems: Problems, out: Publication) -> Iterator[None]:
    """Notes a refusal, in the words of the place where the user can act on it."""
    with problems.noting(model.section, ""):
        try:
            yield
        except DsgenError as error:
            if error.path == model.file:
                error.path = out.copied_from.get(model.name, error.path)
            if error.option and not out.is_new and model.name:
                own = header(model.section[-1], len(model.section))
                place = "[pipeline]" if error.option == "deepstream" else own
                error.help += f" (here, a flag is a key of {place})"
            elif error.option not in ("", "deepstream") and model.parent:
                error.help += f" (here, a flag is --set {model.name}.FLAG=VALUE)"
            raise


def _publish_project(
    pipeline: Pipeline, bundles: tuple[Bundle, ...], recipe: Path, out: Publication
) -> Generated:
    for name in pipeline.files if pipeline.root != out.draft.path else ():
        if (pipeline.root / name).is_file():
            out.inputs.append(pipeline.root / name)
            out.draft.keep(name)
    for name, text in render_project_files(pipeline, recipe.name).items():
        out.offer(name, text)
    paths = {name: out.draft.path / name for name in configs_of(pipeline)}
    texts = {name: read_config_text(path) for name, path in paths.items() if path.is_file()}
    lines = recipe_lines(pipeline, out.edited(texts), texts, out.earlier(""))
    out.manifests[""] = Manifest(
        deepstream=str(pipeline.release),
        plan={"config": pipeline.config_name, "models": [b.folder.name for b in bundles]},
        cache={"marks": marks_of(texts, pipeline.release)},
    )
    try:
        return replace(out.publish(pipeline, bundles), recipe=recipe, recipe_lines=lines)
    except DsgenError as error:
        if lines:
            error.help += "\nthe recipe makes your edits with:" + "".join(f"\n  {x}" for x in lines)
        raise
