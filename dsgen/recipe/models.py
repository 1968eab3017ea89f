"""[models] and [reid] of a recipe."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dsgen.deepstream.app.keys import MAX_SECONDARIES
from dsgen.disk.files import path_at
from dsgen.options import OPTION_SPECS, ModelOptions, typed_path
from dsgen.recipe.passthrough import KeyChecker
from dsgen.recipe.problems import Problems
from dsgen.recipe.spec import PATH_KEYS
from dsgen.recipe.values import ModelRecipe, folder_name


class ModelReader(KeyChecker):
    def models(self, given: Mapping[str, dict[str, Any]]) -> tuple[ModelRecipe, ...]:
        models = [self._model(name, keys) for name, keys in given.items()]
        return _numbered(_parents_first(models, self.problems), self.problems)

    def reid(self, keys: dict[str, Any]) -> ModelRecipe | None:
        section = ("reid",)
        if not any(keys.values()):
            return None
        file, options = self._prepared({**keys, "task": "embedding"}, section)
        return ModelRecipe(
            name="reid", section=section, file=file, options=options, batch=keys["batch"]
        )

    def _model(self, name: str, keys: dict[str, Any]) -> ModelRecipe:
        section = ("models", name)
        if (better := folder_name(name)) != name:
            cause = f"this names the model's folder; use one such as `{better}`"
            self.problems.add(section, "", cause)
        model = ModelRecipe(
            name=name,
            section=section,
            options=ModelOptions(gpu=keys["gpu"]),
            unique_id=keys["id"] or 0,
            parent=keys["parent"],
            classes=keys["classes"] or (),
            batch=keys["batch"],
            interval=keys["interval"] or 0,
            thresholds=keys["thresholds"],
            unchecked=self.unchecked(keys["unchecked"], (*section, "unchecked")),
        )
        if keys["config"]:
            for key in (k for k in keys if k not in _BESIDE_A_CONFIG and keys[k] not in (None, {})):
                self.problems.add(section, key, "beside `config`, set this in that file")
            config = self.files.checked(keys["config"], section, "config", may_be_missing=True)
            return replace(model, is_as_is=True, config=config)
        return self._as_it_is(model, keys) if keys["as_is"] else self._studied(model, keys)

    def _studied(self, model: ModelRecipe, keys: dict[str, Any]) -> ModelRecipe:
        section = model.section
        if keys["class_attrs"]:
            cause = "this is for a model with `as_is = yes`; use [[[thresholds]]] or [[[nvinfer]]]"
            self.problems.add(section, "class_attrs", cause)
        file, options = self._prepared(keys, section)
        return replace(
            model,
            file=file,
            options=options,
            passed_through=self.nvinfer_keys(keys["nvinfer"], (*section, "nvinfer")),
            preprocess_keys=self._preprocess(keys, (*section, "preprocess")),
        )

    def _as_it_is(self, model: ModelRecipe, keys: dict[str, Any]) -> ModelRecipe:
        for key in ("file", "decoder", "preprocess", *OPTION_SPECS):
            if key != "gpu" and keys[key] not in (None, {}):
                cause = "with `as_is = yes`, only nvinfer's own keys in [[[nvinfer]]] describe it"
                self.problems.add(model.section, key, cause)
        return replace(
            model,
            is_as_is=True,
            passed_through=self.own_keys(keys["nvinfer"], (*model.section, "nvinfer")),
            class_keys={
                name: self.class_keys(own, (*model.section, "class_attrs", name))
                for name, own in keys["class_attrs"].items()
            },
        )

    def _prepared(
        self, keys: dict[str, Any], section: tuple[str, ...]
    ) -> tuple[Path | None, ModelOptions]:
        if keys["file"] is None:
            self.problems.add(section, "file", "the ONNX file or engine is not named")
        for key in PATH_KEYS:
            if keys.get(key) is not None:
                keys[key] = self.files.existing(str(keys[key]), section, key)
        if keys["pictures"]:  # they may be gone: what they showed is stored
            typed = typed_path(str(keys["pictures"]).replace("\\", "/"))
            keys["pictures"] = path_at(self.problems.path.parent, typed)  # never in a draft
        given = {key: keys.get(key) for key in OPTION_SPECS}
        merged = given["merge"] or {}
        for name in (name for name in merged if not merged[name] or "=" in name):
            self.problems.add((*section, "merge"), name, "write `vehicle = car, truck`")
        given["merge"] = {n: merged[n] for n in merged if merged[n] and "=" not in n} or None
        return keys["file"], ModelOptions(**given, decoder=keys.get("decoder") or None)

    def _preprocess(self, keys: dict[str, Any], section: tuple[str, ...]) -> dict[str, str]:
        given = dict(keys["preprocess"])
        if given and not keys["tensor"]:
            self.problems.add(section, "", "this is for a model with `tensor = yes`")
        for key in given.keys() & _FROM_THE_MODEL:
            self.problems.add_owned(section, key, "it must match the model")
        if library := given.get("custom-lib-path"):
            given["custom-lib-path"] = self.files.checked(library, section, "custom-lib-path", True)
        return given


_BESIDE_A_CONFIG = ("config", "as_is", "gpu", "id", "parent", "classes", "batch")
_FROM_THE_MODEL = (
    *("enable", "gpu-id", "target-unique-ids", "process-on-frame", "operate-on-gie-id"),
    *("tensor-name", "tensor-data-type", "network-input-shape"),
)


def _numbered(models: tuple[ModelRecipe, ...], problems: Problems) -> tuple[ModelRecipe, ...]:
    """A model without an `id` gets the lowest that is free."""
    owners: dict[int, str] = {}
    for model in (model for model in models if model.unique_id):
        if (owner := owners.setdefault(model.unique_id, model.name)) != model.name:
            problems.add(model.section, "id", f"`{owner}` has the same")
    free = (number for number in range(1, 2 * len(models) + 1) if number not in owners)
    return tuple(replace(model, unique_id=model.unique_id or next(free)) for model in models)


def _parents_first(models: list[ModelRecipe], problems: Problems) -> tuple[ModelRecipe, ...]:
    if not models:
        problems.add(("models",), "", "there is no model; add [[name]] with `file = model.onnx`")
        return ()
    if len(models) > 1 + MAX_SECONDARIES:
        problems.add(("models",), "", f"deepstream-app runs at most {MAX_SECONDARIES} secondaries")
        return ()
    primary, *others = models
    # A tensor's rows need not be frames, and an engine of the user's has its own limit.
    has_own_batch = primary.is_as_is or primary.options.tensor
    for key in ("parent", "classes", *["batch"] * (not has_own_batch)):
        if getattr(primary, key):
            cause = "the first model is the primary: it runs on whole frames, one from each source"
            problems.add(primary.section, key, cause)
    ordered = {primary.name: replace(primary, parent=None, classes=())}
    names = [model.name for model in models]
    by_case = {name.casefold(): name for name in names}
    waiting = []
    for model in others:
        parent = model.parent or primary.name
        parent = parent if parent in names else by_case.get(parent.casefold(), parent)
        if parent not in names:
            problems.add_unknown(model.section, "parent", f"model `{parent}`", parent, names)
            parent, model = primary.name, replace(model, classes=())
        waiting.append(replace(model, parent=parent))
    while ready := [model for model in waiting if model.parent in ordered]:
        ordered[ready[0].name] = ready[0]
        waiting.remove(ready[0])
    for model in waiting:
        problems.add(model.section, "parent", f"`{model.parent}` leads into a cycle of parents")
    return tuple(ordered.values())
