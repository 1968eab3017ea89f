"""One adoption: the recipe of a set-up, its files, and what there is to tell."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from dsgen.adoption import models as adopted
from dsgen.adoption.application import Application, additions, renumbered
from dsgen.adoption.files import Carrier, Ledger
from dsgen.adoption.models import Model
from dsgen.adoption.trial import compare_with_original
from dsgen.bundle.edits import read_config_text, values_of
from dsgen.bundle.originals import copied_model
from dsgen.bundle.publication import Publication
from dsgen.bundle.report import Bundle, Generated
from dsgen.deepstream.paths import is_file
from dsgen.deepstream.reader import System, read_configs
from dsgen.deepstream.releases import Release
from dsgen.errors import concerning
from dsgen.masking import masked
from dsgen.plan.pipeline import SOURCES_NAME
from dsgen.prepare.read import read_model
from dsgen.recipe.fill_secrets import SUFFIX
from dsgen.recipe.text import Tree
from dsgen.render.app_config import gie_group


class Adoption:
    def __init__(self, setup: System, files: Carrier, out: Publication) -> None:
        self._files, self._ledger, self._out = files, files.ledger, out
        self._models = adopted.models_of(setup, self._ledger)
        self._gpu = self._models[0].config["gpu-id"]
        self._is_yaml = setup.source.is_yaml
        gies = [model.instance.gie for model in self._models if model.instance.gie]
        app = setup.app
        self._app = Application(app, gies, self._gpu, files) if app else None
        self._count = self._app.count if self._app else self._models[0].config.batch_size
        self.verdicts: dict[str, str] = {}

    def recipe(self, release: Release, as_is: bool) -> Tree:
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
        models = {model.name: self._section(model, as_is) for model in self._models}
        uris, groups, unchecked = (app.uris, app.groups, app.unchecked) if app else ({}, {}, {})
        sections = {"uris": uris, "models": models, "app": groups, "unchecked": unchecked}
        return {"pipeline": pipeline, **sections}

    def _section(self, model: Model, as_is: bool) -> Tree:
        earlier, is_upgrade = self._models[: self._models.index(model)], self._files.is_upgrade
        place = adopted.place_of(model, earlier, self._gpu, self._ledger)
        if self._app and model.instance.gie and model.is_elsewhere:
            self.verdicts[model.name] = "kept as it is: its nvinfer config is not here"
            config = self._app.own_config(gie_group(len(earlier)), model.instance.gie)
            batch = {"batch": str(model.config.batch_size)} if "batch-size" in model.config else {}
            return {"config": config, **{k: place[k] for k in place if k != "interval"}, **batch}
        place["unchecked"] = adopted.unread_keys(model, self._ledger, is_upgrade)
        names, idle = adopted.keys_in_force(model.config)
        reason = "you asked for it" if as_is else adopted.obstacle(model, names)
        if reason is None:
            keys = adopted.prepared_keys(model, names)
            reason = compare_with_original(model, names, keys, self._out.progress)
        if reason is None or is_upgrade:
            dropped = f"DeepStream {model.config.release} has dropped it"
            self._ledger.not_carried += (f"{model.name}: `{name}`: {dropped}" for name in idle)
        else:
            names += idle
        if reason is None:
            return self._prepared(model, keys, place)
        self.verdicts[model.name] = f"kept as it is: {reason}"
        builders = [m for m in self._models if m.config.function("engine-create-func-name")]
        keys = adopted.own_keys(model, names, self._files, len(builders) > 1)
        self._ledger.to_do += adopted.upgrade_needs(model, keys) if is_upgrade else ()
        is_imposed = self._app is not None and "source-list" in self._app.groups
        if model.parent is None and model.config.batch_size != self._count and not is_imposed:
            place["batch"] = str(model.config.batch_size)
        by_class = adopted.class_keys(model, as_is=True) or {}
        return {"as_is": "yes", **place, "nvinfer": keys, **by_class}

    def _prepared(self, model: Model, keys: Tree, place: Tree) -> Tree:
        self.verdicts[model.name] = "prepared by dsgen; on a test picture it gives the same results"
        info = read_model(model.config.file("onnx-file") or Path())
        section = copied_model(info, model.name, keys, self._out)
        return {**section, **place, **(adopted.class_keys(model, as_is=False) or {})}

    def copy_files(self) -> None:
        self._out.progress("copying the files")
        for name, path in self._files.copies.items():
            self._out.inputs.append(path)
            if self._files.texts.keys().isdisjoint({name, name + SUFFIX}):
                with concerning(path):
                    shutil.copy(path, self._out.draft.place(name))
        for name, text in self._files.texts.items():
            self._out.draft.write(name, text)

    def finished(self, result: Generated, release: Release) -> Ledger:
        for model, bundle in zip(self._models, result.bundles, strict=True):
            changes = _model_changes(model, bundle, model.name in self._out.copied_from)
            self._ledger.changed += (f"{model.name}: {change}" for change in changes)
        if self._app:
            names = (result.app_config.name, *[SOURCES_NAME] * self._is_yaml)
            self._ledger.changed += renumbered(self._app.origins)
            self._ledger.changed += additions(self._app.origins, _read(result, names, release))
        return self._ledger


def _model_changes(model: Model, bundle: Bundle, is_prepared: bool) -> Iterator[str]:
    config = model.config
    if model.is_elsewhere:
        return
    if is_prepared:
        yield from bundle.changes
        yield from adopted.other_values(config, read_configs(bundle.config, config.release)[0].own)
        if config.parser_name and config.parser_name not in bundle.parser:
            yield f"{config.parser_name} is no longer used; now: {bundle.parser}"
    if bundle.batch != config.batch_size:
        yield f"its batch was {config.batch_size}, and is now {bundle.batch}, one for each source"
    if config.has_file("model-engine-file") and not is_file(bundle.engine):
        yield "its engine was not copied, since nothing tells what it was built from"
    engine = Path(config["model-engine-file"] or bundle.engine).name
    if engine != bundle.engine.name:
        yield f"its engine was {engine}, and is now {bundle.engine.name}, as nvinfer names it"


def _read(result: Generated, names: Sequence[str], release: Release) -> dict[str, dict[str, str]]:
    groups: dict[str, dict[str, str]] = {}
    for name in names:
        text = read_config_text(result.folder / name)
        for (group, key), value in values_of(name, text, release).items():
            groups.setdefault(group, {})[key] = value
    return groups


def told(lines: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(masked, lines)))
