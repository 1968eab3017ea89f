"""The one path from a recipe to a folder: prepare, plan, render, publish."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

from dsgen.bundle.edits import configs_of, marks_of, read_config_text, recipe_lines
from dsgen.bundle.exports import current_model
from dsgen.bundle.fallback import as_tested, remembered, with_more_fp32
from dsgen.bundle.model_files import Builds, write_model, write_own_model
from dsgen.bundle.privacy import ignore_patterns
from dsgen.bundle.publication import Publication
from dsgen.bundle.report import Bundle, Generated
from dsgen.deepstream.releases import Release
from dsgen.engine.building import BuildFailed
from dsgen.engine.fp16_check import WrongInFp16
from dsgen.errors import DsgenError, concerning
from dsgen.manifest import Manifest
from dsgen.model.info import ModelInfo
from dsgen.plan.app_checks import check_release
from dsgen.plan.engine_fit import release_of_engine
from dsgen.plan.gie import OwnModel
from dsgen.plan.model import Plan
from dsgen.plan.pipeline import Pipeline
from dsgen.plan.wiring import Planner
from dsgen.prepare.enclose import Role
from dsgen.prepare.measurements import measured_earlier, measured_now
from dsgen.prepare.model import (
    PreparedModel,
    as_it_was,
    as_parent,
    needs_the_original,
    prepare_model,
)
from dsgen.recipe.fill_secrets import ENV_NAME, SUFFIX, read
from dsgen.recipe.problems import Problems, header
from dsgen.recipe.values import ModelRecipe, Recipe
from dsgen.render.app_config import render_app_files
from dsgen.render.project_files import render_project_files

Prepared = Mapping[tuple[str, ...], PreparedModel]
"""By the model's section."""


def produce(
    recipe: Recipe, problems: Problems, out: Publication, prepared: Prepared | None = None
) -> Generated:
    """`prepared` has the models that the caller has prepared already."""
    prepared = prepare_models(recipe, problems, out, prepared)
    for model in prepared.values():
        recipe = replace(recipe, deepstream=release_of_engine(model.info, recipe.deepstream))
    pipeline, texts, bundles = _with_models(recipe, prepared, problems, out)
    for name, text in texts.items():
        out.write_config(name, text)
    _link_own_files(recipe, out)
    notes = _offer_files_for_people(pipeline, problems.path.name, out)

    out.progress("validating the configs")
    lines = _note_in_manifest(pipeline, problems.path.name, out)
    try:
        result = out.publish(pipeline, bundles)
    except DsgenError as error:
        if lines:
            how = (
                "the recipe makes your edits with"
                if recipe.is_project
                else "these flags make your edits"
            )
            error.help += f"\n{how}:" + "".join(f"\n  {line}" for line in lines)
        raise
    path = problems.path if recipe.is_project else None
    return replace(result, recipe=path, recipe_lines=lines, notes=(*result.notes, *notes))


def _with_models(
    recipe: Recipe, prepared: Prepared, problems: Problems, out: Publication
) -> tuple[Pipeline, dict[str, str], tuple[Bundle, ...]]:
    """With the application's texts. An engine that is wrong in FP16 changes the plan."""
    models = {m.section: m for m in (*recipe.models, recipe.reid) if m and m.section in prepared}
    known = {s: remembered(prepared[s].manifest, m.name, out) for s, m in models.items()}
    builds, bundles = Builds(out.engine, recipe.release), dict[str, Bundle]()
    while True:
        networks = {
            section: as_tested(prepared[section].network, known[section].fp32_layers, model, recipe)
            for section, model in models.items()
        }
        pipeline = Planner(recipe, networks, problems).pipeline()
        with concerning(problems.path):
            texts = render_app_files(pipeline)
        try:
            for gie in (gie for gie in pipeline.bundled if gie.folder not in bundles):
                if isinstance(gie, Plan):
                    model = replace(prepared[gie.model.section], manifest=known[gie.model.section])
                    bundles[gie.folder] = write_model(gie, model, out, builds)
                else:
                    bundles[gie.folder] = write_own_model(cast(OwnModel, gie), out)
            return pipeline, texts, tuple(bundles.values())
        except (WrongInFp16, BuildFailed) as error:
            known[gie.model.section] = with_more_fp32(known[gie.model.section], error)


def prepare_models(
    recipe: Recipe, problems: Problems, out: Publication, known: Prepared | None = None
) -> Prepared:
    """Those that can be prepared. All that is quick to check comes first."""
    infos, prepared = {}, dict(known or {})
    models = {model.section: model for model in (*recipe.models, recipe.reid) if model}
    for section, model in models.items():
        with _about(model, problems, out):
            if model.file:
                info = prepared[section].info if section in prepared else current_model(model, out)
                infos[section] = info
                recipe = replace(recipe, deepstream=release_of_engine(info, recipe.deepstream))
    check_release(recipe, problems)
    if any(info.graph for info in infos.values()):
        with concerning(problems.path):
            Builds(out.engine, recipe.release).check_possible()
    for section, model in ((s, models[s]) for s in infos if s not in prepared):
        above = ("models", model.parent or "")
        if model.parent and model.options.align and above in infos and above not in prepared:
            continue  # the parent's fault is told
        parent = None
        if above in prepared:
            parent = as_parent(above[1], prepared[above], models[above].options, recipe.release)
        earlier = out.earlier(model.name).decisions
        place = Role(
            recipe.frame_size,
            is_primary=model is recipe.models[0] if recipe.models else True,
            parent=parent,
            was_unaligned=bool(earlier) and all(each["name"] != "align" for each in earlier),
            # The tracker is closed source, so only a swap in the graph can be tested.
            feeds_rgb=section == ("reid",),
        )
        with _about(model, problems, out):
            prepared[section] = _prepared(model, infos[section], recipe.release, place, out)
    return prepared


def _prepared(
    model: ModelRecipe, info: ModelInfo, release: Release, place: Role, out: Publication
) -> PreparedModel:
    intact = out.with_intact_model(model.name)
    reference = out.references.get(model.name)
    if model.lost and reference:
        raise needs_the_original(model.lost)
    if model.lost:
        usable = out.origin if intact or info.engine else None
        return as_it_was(info, model.options, release, usable, model.lost)
    earlier = out.origin if out.origin.files else out.earlier(model.name)
    shown = earlier.pictures if model.options.pictures or model.name else None
    progress, measured = out.progress_of(model.name), None
    with concerning(info.path):
        if reference:
            measured = measured_now(info, model.options, reference, progress)
        elif model.options.reference:
            measured = measured_earlier(info, model.options, earlier.measured)
    return prepare_model(info, model.options, release, progress, intact, shown, place, measured)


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
                error.help += f" (in the recipe, write it as a key of {place})"
            elif error.option not in ("", "deepstream") and model.parent:
                error.help += f" (here, a flag is --set {model.name}.FLAG=VALUE)"
            raise


def _link_own_files(recipe: Recipe, out: Publication) -> None:
    """The validator needs them in the draft. One with a template is filled like dsgen's own."""
    for name in recipe.files:
        has_template = (recipe.root / (name + SUFFIX)).is_file()
        own = name + SUFFIX * has_template
        if recipe.root != out.draft.path and (recipe.root / own).is_file():
            out.inputs.append(recipe.root / own)
            out.draft.keep(own)
        if has_template:
            out.write("", name, read(recipe.root / own))
            out.private.append(name)


def _offer_files_for_people(pipeline: Pipeline, recipe: str, out: Publication) -> list[str]:
    """Returns notes."""
    has_secrets = bool(out.private or pipeline.event_broker or (out.folder / ENV_NAME).exists())
    patterns = ignore_patterns([*out.private, *[recipe] * pipeline.has_password])
    out.ignored = patterns if has_secrets else []
    if pipeline.is_project or has_secrets:
        for name, text in render_project_files(pipeline, recipe, out.private, patterns).items():
            out.offer(name, text)
    if pipeline.has_password:
        out.holds_password.append(recipe)
        return [
            f"{recipe} holds a password, so it is private, and ignored by git; to commit it, "
            f"write ${{NAME}} in its place, with the name from {ENV_NAME}"
        ]
    if out.secrets.added:
        names = ", ".join(out.secrets.added)
        return [f"{ENV_NAME} now has {names}; git ignores that file, so bring it to the target"]
    return []


def _note_in_manifest(pipeline: Pipeline, recipe: str, out: Publication) -> tuple[str, ...]:
    """What tells later edits from changes of the recipe. Returns the lines for today's edits."""
    paths = {name: out.draft.path / name for name in configs_of(pipeline)}
    texts = {name: read_config_text(path) for name, path in paths.items() if path.is_file()}
    top = out.manifests.get("") or Manifest(
        deepstream=str(pipeline.release),
        plan={"config": pipeline.config_name, "models": [gie.folder for gie in pipeline.bundled]},
        recipe={"file": recipe, "digest": pipeline.digest},
    )
    out.manifests[""] = replace(
        top, cache={**top.cache, "marks": marks_of(texts, pipeline.release)}
    )
    return recipe_lines(pipeline, out.edited(), texts, out.earlier(""))
