"""Each nvinfer of a set-up as a section of [models]: taken as it is, or prepared by dsgen."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dsgen.adoption.files import FOLDER, Carrier, Ledger
from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.infer.formats import ETLT_KEYS, dropped_format
from dsgen.deepstream.infer.keys import KEYS
from dsgen.deepstream.infer.read import CLASS_PREFIX, key_of
from dsgen.deepstream.parsers import PARSER_KEYS, PARSERS
from dsgen.deepstream.paths import is_file
from dsgen.deepstream.reader import Instance, System
from dsgen.deepstream.syntax.values import text_of
from dsgen.deepstream.vocabulary import NetworkType
from dsgen.masking import has_secret
from dsgen.plan.gie import TASKS
from dsgen.recipe.from_config import class_sections, model_keys, stated
from dsgen.recipe.key_table import OWNED, PLACE_KEYS
from dsgen.recipe.text import Tree
from dsgen.recipe.values import folder_name

_ENGINE, _BUILDER = "model-engine-file", "engine-create-func-name"
_MODEL_FILES = ("onnx-file", "tlt-encoded-model", "uff-file", "model-file")
_REPLACED = (
    *("onnx-file", _ENGINE, _BUILDER, "labelfile-path", "num-detected-classes", "network-type"),
    *("custom-lib-path", *PARSER_KEYS.values(), "output-blob-names", "int8-calib-file"),
    *("force-implicit-batch-dim", "segmentation-output-order", "input-tensor-from-meta"),
    "secondary-reinfer-interval",
)
"""What dsgen decides itself for a model that it prepares."""
_DEFAULTS_THAT_DIFFER = {
    "": "net-scale-factor model-color-format maintain-aspect-ratio network-mode scaling-filter",
    "objects": """pre-cluster-threshold nms-iou-threshold cluster-mode topk
        crop-objects-to-roi-boundary""",
    "secondary": "input-object-min-width input-object-min-height",
    "classification": "classifier-threshold",
    "segmentation": "segmentation-threshold",
}
"""From those of a prepared model, by the kind of model. So they are carried though absent."""


@dataclass(frozen=True)
class Model:
    name: str
    instance: Instance
    config: InferConfig
    parent: "Model | None"

    @property
    def is_elsewhere(self) -> bool:
        """Only the target has its nvinfer config."""
        return not self.config.source.text

    def class_word(self, number: int) -> str:
        """Its label where that is plain and names no other class."""
        labels = self.config.class_names
        label = labels[number] if number < len(labels) else ""
        is_plain = re.fullmatch(r"\w([\w -]*\w)?", label) and labels.count(label) == 1
        return label if is_plain else str(number)


def models_of(setup: System, ledger: Ledger) -> list[Model]:
    """The primary first, and every other after its parent."""
    for gie in setup.app.secondaries if setup.app else ():
        if gie.value("plugin-type"):
            ledger.not_carried.append(f"[{gie.group.name}]: it does not run in nvinfer")
    first, *waiting = setup.instances
    models = [_model(first, None, [])]
    while waiting:
        by_id = {model.config["gie-unique-id"]: model for model in reversed(models)}
        later = {instance.config["gie-unique-id"] for instance in waiting} - by_id.keys()
        ready = next((i for i in waiting if i.config["operate-on-gie-id"] not in later), waiting[0])
        waiting = [instance for instance in waiting if instance is not ready]
        wanted = ready.config["operate-on-gie-id"]
        model = _model(ready, by_id.get(wanted, models[0]), models)
        detectors = sum(instance.config.finds_objects for instance in setup.instances)
        if wanted not in by_id and (wanted != -1 or detectors > 1):
            was = "every model's" if wanted == -1 else f"id {wanted}, which no earlier model has"
            ledger.changed.append(f"{model.name}: it runs on the primary's objects, not {was}")
        models.append(model)
    return models


def _model(instance: Instance, parent: Model | None, earlier: Sequence[Model]) -> Model:
    config = instance.config
    labels = instance.gie and instance.gie.settings.get("labelfile-path")
    if labels and "labelfile-path" not in config:
        config = config.overridden({"labelfile-path": labels})
    file = next((config[key] for key in (*_MODEL_FILES, _ENGINE) if config[key]), config.path.name)
    taken = {FOLDER, *(model.name.casefold() for model in earlier)}
    name = folder_name(posixpath.basename(file).partition(".")[0], taken)
    return Model(name, instance, config, parent)


def place_of(model: Model, others: Sequence[Model], gpu: int, ledger: Ledger) -> Tree:
    """The keys that do not depend on who prepares the model, as a primary's batch does."""
    config, parent = model.config, model.parent
    section: Tree = {"gpu": str(gpu)} if gpu else {}
    if config["gpu-id"] != gpu:
        ledger.changed.append(f"{model.name}: it runs on GPU {gpu}, the primary's")
    number = config["gie-unique-id"]
    if 0 < number < 1 << 31 and all(other.config["gie-unique-id"] != number for other in others):
        section["id"] = str(number)
    else:
        ledger.changed.append(f"{model.name}: it has a `gie-unique-id` of its own now")
    if parent is None:
        if config["process-mode"] != 1:
            ledger.changed.append(f"{model.name}: it runs on whole frames, as the only model")
        return section | ({"interval": str(config["interval"])} if config["interval"] else {})
    section |= {"parent": parent.name, "batch": str(config.batch_size)}
    if classes := config["operate-on-class-ids"]:
        section["classes"] = ", ".join(map(parent.class_word, classes))
    return section


def unread_keys(model: Model, ledger: Ledger, is_upgrade: bool) -> Tree:
    """By group, those that nvinfer passes over. A library or a program of the user's may not."""
    config, unread = model.config, dict[str, Any]()
    for group in model.instance.document.groups.values():
        is_for_class = group.name.startswith(CLASS_PREFIX) and config.finds_objects
        for entry in group.entries:
            key = key_of(group, entry, config.release)
            if key is None or not (is_for_class or group.name == "property"):
                is_old = is_upgrade and entry.key in KEYS
                text = None if is_old or has_secret(f"{entry.key}={entry.text}") else entry.text
                why = f"{model.name}: `{entry.key}`: nvinfer ignores it in [{group.name}]"
                ledger.keep(unread, group.name, entry.key, text, why)
            elif key.replaced_by:
                ledger.changed.append(f"{model.name}: `{key.name}` is now `{key.replaced_by}`")
    return unread


def keys_in_force(config: InferConfig) -> tuple[list[str], list[str]]:
    """Under their present names: those that the release still uses, and those that it does not."""

    def is_idle(name: str) -> bool:
        if name == "force-implicit-batch-dim" and config.release.drops_implicit_batch:
            return True
        is_for_builder = name == "model-file" and config.function(_BUILDER)
        return KEYS[name].idle_in(config.release) and not is_for_builder

    is_off = ("input-tensor-from-meta", 0)
    names = [n for n in stated(config) if n not in PLACE_KEYS and (n, config.in_force(n)) != is_off]
    idle = [name for name in names if is_idle(name) and config.at(name).key == name]
    return [name for name in names if not is_idle(name)], idle


def class_keys(model: Model, as_is: bool) -> Tree | None:
    sections = class_sections(model.config, as_is)
    return sections and {
        heading: {model.class_word(int(number)): keys for number, keys in by_number.items()}
        for heading, by_number in sections.items()
    }


def obstacle(model: Model, names: Sequence[str]) -> str | None:
    """Why dsgen cannot prepare the model, as far as its config shows."""
    config = model.config
    if config.model_key != "onnx-file":
        return "it is not built from an ONNX file"
    if not all(config.has_file(key) for key in ("onnx-file", "labelfile-path") if key in config):
        return "its ONNX file or its labels are not here"
    if config.parser_name and config.parser_name not in PARSERS:
        return f"dsgen does not know its parser {config.parser_name}"
    if config.network_type == NetworkType.OTHER or config["output-tensor-meta"]:
        return "a program reads its outputs, which must keep their names and shapes"
    if config["input-tensor-from-meta"]:
        return "nvdspreprocess makes its input"
    if config.precision() in ("int8", "best"):
        return "its calibration belongs to the model as it is"
    if class_keys(model, as_is=False) is None:
        return "single classes have more of their own than a threshold"
    left = model_keys(config, [name for name in names if name not in _REPLACED])[1]
    return f"only such a model can have `{left[0]}`" if left else None


def prepared_keys(model: Model, names: Sequence[str]) -> Tree:
    """But for `file`. The path of `labels` is this machine's."""
    config = model.config
    task = TASKS[config.network_type]
    kinds = ["", task, *["objects"] * config.finds_objects, *["secondary"] * bool(model.parent)]
    absent = [name for kind in kinds for name in _DEFAULTS_THAT_DIFFER.get(kind, "").split()]
    wanted = [name for name in (*absent, *names) if name not in _REPLACED]
    wanted += ["secondary-reinfer-interval"] * ("secondary-reinfer-interval" in names)
    usable = [name for name in wanted if KEYS[name].known_in(config.release)]
    section = model_keys(config, dict.fromkeys(usable))[0]
    labels = config.file("labelfile-path")
    return {"task": task, **({"labels": str(labels)} if labels else {}), **section}


def other_values(old: InferConfig, new: InferConfig) -> Iterator[str]:
    """The keys of a prepared model's config that the recipe leaves to dsgen, and that differ."""
    for name in stated(new):
        value = new.in_force(name)
        if name not in (*OWNED, *_REPLACED) and value != old.in_force(name):
            yield f"`{name}` is now {text_of(value)}"


def own_keys(model: Model, names: Sequence[str], files: Carrier, shares_builder: bool) -> Tree:
    """The [[[nvinfer]]] of a model that is taken as it is. Its files are carried along."""
    config, ledger = model.config, files.ledger
    said = {**config.settings, **config.class_settings.get(None, {})}
    keys = {name: text_of(said[name].value) for name in names}
    keys = {name: text for name, text in keys.items() if text}
    source = next((key for key in _MODEL_FILES if key == config.model_key), None)
    if dropped := dropped_format(config):
        if "int8-calib-file" in keys:
            ledger.not_carried.append(f"{model.name}: `int8-calib-file` fits only the old model")
        keys = {k: v for k, v in keys.items() if k not in (*ETLT_KEYS, "int8-calib-file", _ENGINE)}
        source = "onnx-file"
    has_engine = _ENGINE in keys and config.has_file(_ENGINE)
    builds = bool(source or config.function(_BUILDER))
    is_only_way = not builds or (has_engine and source and not config.has_file(source))
    # Builders of the user's all save their engines under one name, which the user then changes.
    if _ENGINE in keys and not (is_only_way or (shares_builder and config.function(_BUILDER))):
        del keys[_ENGINE]
    for key in [key for key in keys if KEYS[key].kind == "path"]:
        folder, text = config.at(key).source.folder, keys[key]
        if key == "custom-lib-path":
            keys[key] = files.library(folder, text, model.name)
        elif key == "onnx-file":
            keys[key] = files.model(folder, text, model.name, is_needed=not is_only_way)
        else:
            is_needed = {_ENGINE: bool(is_only_way), source: not is_only_way}.get(key, True)
            keys[key] = files.file(folder, text, model.name, is_needed)
    if text := keys.get("custom-network-config", ""):  # its path starts where the program does
        homes = [home for home in (files.start, config.source.folder) if is_file(home / text)]
        if homes or Path(text).suffix == ".cfg":
            keys["custom-network-config"] = files.file([*homes, files.start][0], text, model.name)
    if dropped and "onnx-file" not in keys:
        keys["onnx-file"] = f"{FOLDER}/{model.name}/{model.name}.onnx"
        ledger.ask_for(
            keys["onnx-file"],
            f"{model.name}: DeepStream {config.release} cannot build {dropped.name}; "
            f"{dropped.way_out}, and put it at {keys['onnx-file']}",
        )
    elif dropped:
        ledger.changed.append(f"{model.name}: it is built from `onnx-file`, not {dropped.name}")
    return keys


def upgrade_needs(model: Model, keys: Tree) -> Iterator[str]:
    """What was built for another release, and so must be built again."""
    release, library = model.config.release, keys.get("custom-lib-path", "/")
    if not library.startswith("/") and model.config.has_file("custom-lib-path"):
        yield f"compile {library} again, unless it was built for DeepStream {release}"
    if _ENGINE in keys and not any(model.config.has_file(key) for key in _MODEL_FILES):
        yield (
            f"{model.name}: an engine loads only in the TensorRT that built it; unless that is "
            f"DeepStream {release}'s, name the model in `onnx-file`"
        )
