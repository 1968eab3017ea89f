"""`dsgen adopt`: a hand-written set-up to a project with a recipe."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dsgen.adoption import models as adopted
from dsgen.adoption.application import Application, additions, renumbered
from dsgen.adoption.edits import values_of
from dsgen.adoption.files import Carrier
from dsgen.adoption.ledger import Ledger
from dsgen.adoption.models import Model
from dsgen.adoption.original import read_original
from dsgen.decision import Decision
from dsgen.deepstream.paths import is_file
from dsgen.deepstream.reader import Setup, read_configs
from dsgen.deepstream.releases import Release
from dsgen.disk.files import resolved
from dsgen.errors import DsgenError, concerning, without_passwords
from dsgen.findings import Finding
from dsgen.jobs.init import copied_model, write_recipe
from dsgen.jobs.project import write_project
from dsgen.jobs.reports import Bundle, Generated
from dsgen.jobs.steps.own_parts import publishing_project
from dsgen.jobs.steps.publish import Publication, check_free
from dsgen.jobs.steps.study import read_model
from dsgen.jobs.steps.trial import objection
from dsgen.options import EngineMode, checked_choice
from dsgen.plan.pipeline import SOURCES_NAME
from dsgen.progress import Progress, silent
from dsgen.recipe.values import RECIPE_NAME, Problems
from dsgen.render.recipe import Tree, render_whole_recipe

StrPath = str | os.PathLike[str]
_MISSING_FILE = ("DS301", "DS401")


@dataclass(frozen=True, kw_only=True)
class Adopted:
    project: Generated
    """Its `warnings` hold the faults that came along with the models that are kept as they are."""
    deepstream: Decision[str]
    models: Mapping[str, str]
    """By name: that dsgen prepares it, or why it is kept as it is."""
    changed: tuple[str, ...]
    not_carried: tuple[str, ...]
    to_do: tuple[str, ...]
    """The project does not run before these are done."""


def adopt(
    config: StrPath,
    output: StrPath,
    *,
    deepstream: str | None = None,
    as_is: bool = False,
    path_map: Mapping[str, StrPath] | None = None,
    engine: EngineMode = "auto",
    force: bool = False,
    progress: Progress = silent,
) -> Adopted:
    """Write a project that does what a deepstream-app config, or nvinfer's configs, do.

    `config` may be their folder. With `deepstream`, the project is for that release. dsgen
    prepares a model only where a trial gives the original's results, and with `as_is` none.
    `path_map` leads from folders on the target to folders here.
    """
    path, folder, engine = Path(config), Path(output), checked_choice(engine, EngineMode)
    mapping = {Path(there): Path(here) for there, here in (path_map or {}).items()}
    with concerning(path):
        if path.name == RECIPE_NAME or (path / RECIPE_NAME).is_file():
            help = "for another release, set `deepstream` in its recipe and run dsgen on that"
            raise DsgenError("this is a project already", help)
    setup, release = read_original(path, deepstream, mapping)
    top = setup.app.source if setup.app else setup.instances[0].config.source
    configs = [top.real_path, *(instance.config.source.real_path for instance in setup.instances)]
    if any(file.is_relative_to(resolved(folder)) for file in configs):
        raise DsgenError("the set-up itself is in this folder", "name another", folder)
    check_free(folder, force)
    with publishing_project(folder, force) as out:
        out.inputs += configs
        with concerning(top.path):
            adoption = _Adoption(setup, Carrier(top.folder, mapping, Ledger()), out, progress)
            text = render_whole_recipe(adoption.recipe(release.value, as_is, bool(deepstream)))
        adoption.copy_files()
        write_recipe(text, out)
        try:
            problems = Problems(folder / RECIPE_NAME)
            result = write_project(
                text.split("\n"), out.draft.path, problems, out, engine, progress, adoption.sources
            )
        except DsgenError as error:
            help = f"mend the set-up first; `dsgen validate {path}` shows its faults at their lines"
            raise DsgenError(f"it cannot become a project: {error.cause}", help, top.path) from None
    ledger = adoption.finished(result, release.value)
    return Adopted(
        project=replace(result, warnings=tuple(f for f in result.warnings if _is_news(f, ledger))),
        deepstream=release.shown(f"DeepStream {release.value}"),
        models=adoption.verdicts,
        changed=_told(ledger.changed),
        not_carried=_told(ledger.not_carried),
        to_do=_told(ledger.to_do),
    )


class _Adoption:
    def __init__(self, setup: Setup, files: Carrier, out: Publication, progress: Progress) -> None:
        self._files, self._ledger, self._out, self._progress = files, files.ledger, out, progress
        self._models = adopted.models_of(setup, self._ledger)
        self._gpu = self._models[0].config["gpu-id"]
        self._is_yaml = (setup.app or setup.instances[0].config).source.is_yaml
        gies = [model.instance.gie for model in self._models if model.instance.gie]
        app = setup.app
        self._app = Application(app, gies, self._gpu, files, self._ledger) if app else None
        self._count = self._app.count if self._app else self._models[0].config.batch_size
        self.verdicts: dict[str, str] = {}
        self.sources: dict[str, Path] = {}
        """The files of the models that dsgen prepares."""

    def recipe(self, release: Release, as_is: bool, is_upgrade: bool) -> Tree:
        app = self._app
        if app is None:
            self._ledger.not_carried.append(
                "sources, tracker and outputs: no deepstream-app config was given, so set them in "
                "the recipe"
            )
        pipeline = {
            "deepstream": str(release),
            "config_format": "yaml" if self._is_yaml else "txt",
            **(app.pipeline if app else {"sources": str(self._count)}),
        }
        models = {model.name: self._section(model, as_is, is_upgrade) for model in self._models}
        uris, groups = (app.uris, app.groups) if app else ({}, {})
        return {"pipeline": pipeline, "uris": uris, "models": models, "app": groups}

    def _section(self, model: Model, as_is: bool, is_upgrade: bool) -> Tree:
        earlier = self._models[: self._models.index(model)]
        place = adopted.place_of(model, earlier, self._gpu, self._ledger)
        names = adopted.keys_in_force(model, self._ledger)
        reason = "you asked for it" if as_is else adopted.obstacle(model, names)
        if reason is None:
            keys = adopted.prepared_keys(model, names)
            if (reason := objection(model, names, keys, self._progress)) is None:
                return self._prepared(model, keys, place)
        self.verdicts[model.name] = f"kept as it is: {reason}"
        builders = [m for m in self._models if m.config.function("engine-create-func-name")]
        keys = adopted.own_keys(model, names, self._files, self._ledger, len(builders) > 1)
        self._ledger.to_do += adopted.upgrade_needs(model, keys) if is_upgrade else ()
        is_imposed = self._app is not None and "source-list" in self._app.groups
        if model.parent is None and model.config.batch_size != self._count and not is_imposed:
            place["batch"] = str(model.config.batch_size)
        by_class = adopted.class_keys(model, as_is=True) or {}
        return {"as_is": "yes", **place, "nvinfer": keys, **by_class}

    def _prepared(self, model: Model, keys: Tree, place: Tree) -> Tree:
        self.verdicts[model.name] = "prepared by dsgen; on a test picture it gives the same results"
        self.sources[model.name] = model.config.file("onnx-file") or Path()
        section = copied_model(read_model(self.sources[model.name]), model.name, keys, self._out)
        return {**section, **place, **(adopted.class_keys(model, as_is=False) or {})}

    def copy_files(self) -> None:
        self._progress("copying the files")
        for name, path in self._files.copies.items():
            self._out.inputs.append(path)
            if name in self._files.texts:
                self._out.draft.write(name, self._files.texts[name])
                continue
            with concerning(path):
                shutil.copy(path, self._out.draft.place(name))

    def finished(self, result: Generated, release: Release) -> Ledger:
        for model, bundle in zip(self._models, result.bundles, strict=True):
            changes = _model_changes(model, bundle, model.name in self.sources)
            self._ledger.changed += (f"{model.name}: {change}" for change in changes)
        if self._app:
            names = (result.app_config.name, *[SOURCES_NAME] * self._is_yaml)
            self._ledger.changed += renumbered(self._app.origins)
            self._ledger.changed += additions(self._app.origins, _read(result, names, release))
        return self._ledger


def _model_changes(model: Model, bundle: Bundle, is_prepared: bool) -> Iterator[str]:
    config = model.config
    if is_prepared:
        yield from bundle.changes
        yield from adopted.other_values(config, read_configs(bundle.config, config.release)[0].own)
        if config.parser_name and config.parser_name not in bundle.parser:
            yield f"{config.parser_name} is no longer used; now: {bundle.parser}"
    if bundle.batch != config.batch_size:
        yield f"its batch was {config.batch_size}, and is now {bundle.batch}, one for each source"
    old = config.file("model-engine-file")
    if old and is_file(old) and not is_file(bundle.engine):
        yield "its engine was not copied, since nothing tells what it was built from"
    engine = Path(config["model-engine-file"] or bundle.engine).name
    if engine != bundle.engine.name:
        yield f"its engine was {engine}, and is now {bundle.engine.name}, as nvinfer names it"


def _read(result: Generated, names: Sequence[str], release: Release) -> dict[str, dict[str, str]]:
    groups: dict[str, dict[str, str]] = {}
    for name in names:
        text = (result.folder / name).read_text(encoding="utf-8", errors="replace")
        for (group, key), value in values_of(name, text, release).items():
            groups.setdefault(group, {})[key] = value
    return groups


def _is_news(finding: Finding, ledger: Ledger) -> bool:
    """That a file is missing stands in the list of things to do."""
    if finding.code not in _MISSING_FILE:
        return True
    names = (Path(path).name for path in re.findall(r"`([^`]*/[^`]*)`", finding.message))
    return not any(f"/{name}" in task for name in names for task in ledger.to_do)


def _told(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(without_passwords, lines)))
