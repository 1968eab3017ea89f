"""[app]: deepstream-app's own groups and keys, and those that the plan keeps to itself."""

import re
from collections.abc import Mapping, Sequence

from dsgen.deepstream.app.keys import (
    APP_KEYS,
    GROUP_SPANS,
    NUMBERED,
    PRIMARY,
    SECONDARY,
    SUCCESSORS,
    app_key,
    kind_of_group,
)
from dsgen.deepstream.infer.keys import KEYS
from dsgen.deepstream.syntax.key import Key
from dsgen.recipe.passthrough import KeyChecker, as_deepstream_spells, folded
from dsgen.recipe.sources import VideoSource, numbers_of

_SOURCES = "source source-attr-all"
_MODELS = f"{PRIMARY} {SECONDARY}"
_OWNED = {
    (kind, key): reason
    for reason, kinds, keys in (
        ("every element is on the models' GPU; set `gpu`", " ".join(APP_KEYS), "gpu-id"),
        ("every element is on the models' GPU; set `gpu`", "application", "global-gpu-id"),
        ("it must match the sources; set `sources`", "streammux", "batch-size"),
        ("it must match the sources; set `sources`", "source-list", "max-batch-size"),
        ("set `width` and `height` in [pipeline]", "streammux", "width height"),
        (
            "it follows from [uris]",
            f"{_SOURCES} source-list",
            """enable type uri num-sources camera-v4l2-dev-node camera-csi-sensor-id csv-file-path
            list num-source-bins sensor-id-list use-nvmultiurisrcbin""",
        ),
        ("it follows from [models]", _MODELS, "enable config-file plugin-type model-engine-file"),
        ("it must match the engine; set `sources`, or `batch`", _MODELS, "batch-size"),
        ("it must match the engines; set `batch`", "source-list", "sgie-batch-size"),
        ("set the model's `id`", _MODELS, "gie-unique-id"),
        ("set the model's `parent`", _MODELS, "operate-on-gie-id"),
        ("set the model's `classes`", _MODELS, "operate-on-class-ids"),
        ("set the model's `interval`", _MODELS, "interval"),
        ("set the model's `labels`", _MODELS, "labelfile-path"),
        ("set the model's `tensor`, or add [regions]", _MODELS, "input-tensor-meta"),
        ("set `tracker` in [pipeline]", "tracker", "enable"),
        ("set `output` in [pipeline]", "sink0", "enable type"),
    )
    for kind in kinds.split()
    for key in keys.split()
}
_CHOICES = {
    ("sink", "type"): range(1, 7),
    ("sink", "codec"): range(1, 4),
    ("sink", "container"): range(1, 3),
    ("sink", "enc-type"): range(2),
}
_MAY_BE_NEGATIVE = ("rtsp-reconnect-attempts", "batched-push-timeout", "frame-duration")


def owner_of(group: str, key: str) -> str | None:
    """Why a recipe cannot hand this key on, and what to set instead."""
    return _OWNED.get((group, key)) or _OWNED.get((kind_of_group(group) or "", key))


def _number(word: str, sources: Sequence[VideoSource]) -> str:
    return str(next(iter(numbers_of(word, sources)), word))


def _group_for(typed: str, sources: Sequence[VideoSource]) -> str:
    name = folded(typed)
    if numbered := re.fullmatch(r"(source|dewarper)([0-9]+)", name):
        return numbered[1] + _number(numbered[2], sources)
    is_group = re.sub(r"[0-9]+$", "", name) in APP_KEYS
    numbers = [] if is_group else numbers_of(typed, sources)
    return "source" if numbers[1:] else f"source{numbers[0]}" if numbers else name


class AppChecker(KeyChecker):
    def groups(
        self, given: Mapping[str, Mapping[str, str]], sources: Sequence[VideoSource] = ()
    ) -> dict[str, dict[str, str]]:
        """Under deepstream-app's names. What is meant for a source follows it to its number."""
        checked: dict[str, dict[str, str]] = {}
        for typed, keys in given.items():
            section, name = ("app", typed), _group_for(typed, sources)
            if name in checked:
                self.problems.add(section, "", f"`{name}` is already there")
            elif self._is_group(name, section):
                checked[name] = self.keys(name, keys, section, sources)
                is_new_sink = kind_of_group(name) == "sink" and name != "sink0"
                if is_new_sink and "type" not in map(str.casefold, keys):
                    kinds = "1 no output, 2 a window, 3 a file, 4 RTSP"
                    self.problems.add(section, "type", f"a further sink needs one: {kinds}")
        return checked

    def keys(
        self,
        group: str,
        given: Mapping[str, str],
        section: Sequence[str],
        sources: Sequence[VideoSource] = (),
    ) -> dict[str, str]:
        kind, checked = kind_of_group(group) or "", {}
        spellings = {name.casefold(): name for name in APP_KEYS[kind]}
        for typed, text in given.items():
            name = spellings.get(folded(typed), folded(typed))
            if (known := app_key(kind, name)) is None:
                self._unknown(kind, name, section, typed)
                continue
            if name == "source-id" or (name == "sub-batches" and ":" not in text):
                text = re.sub(r"[^,;\s]+", lambda word: _number(word[0], sources), text)
            value = as_deepstream_spells(known, text)
            if reason := owner_of(group, name):
                self.problems.add_owned(section, typed, reason)
            elif fault := self._fault(kind, known, value):
                self.problems.add(section, typed, fault)
            elif name in checked:
                self.problems.add(section, typed, f"`{name}` is already there")
            elif known.kind in ("path", "paths"):
                parts = value.split(";") if known.kind == "paths" else [value]
                is_folder = name.endswith("-dir")
                paths = (self.files.checked(part, section, typed, is_folder) for part in parts)
                checked[name] = ";".join(paths)
            elif name.endswith("conn-str"):
                with self.problems.noting(section, typed):
                    checked[name] = self.secrets.marked(
                        self.secrets.lifted_value(name, value, group)
                    )
            else:
                checked[name] = value
        return checked

    def _is_group(self, name: str, section: Sequence[str]) -> bool:
        kind = name if name in APP_KEYS else re.sub(r"(0|[1-9][0-9]{0,3})$", "", name)
        if kind not in APP_KEYS or (kind != name and kind not in NUMBERED):
            known = [f"{other}0" if other in NUMBERED else other for other in APP_KEYS]
            self.problems.add_unknown(section, "", "group of deepstream-app", name, known)
        elif name in NUMBERED and name != "source":
            self.problems.add(section, "", f"this group needs a number, as in `{name}0`")
        elif fault := self._unread(GROUP_SPANS[kind], "group"):
            self.problems.add(section, "", fault)
        else:
            return True
        return False

    def _unknown(self, kind: str, name: str, section: Sequence[str], typed: str) -> None:
        if kind in (PRIMARY, SECONDARY) and name in KEYS:
            self.problems.add(section, typed, "this is nvinfer's; put it in [[[nvinfer]]]")
        else:
            self.problems.add_unknown(section, typed, "key", name, list(APP_KEYS[kind]))

    def _fault(self, kind: str, known: Key, value: str) -> str | None:
        name = known.name
        if unread := self._unread(known, "key"):
            successor = SUCCESSORS.get((kind, name))
            return unread + (f"; use `{successor}`" if successor else "")
        if fault := self.fault_of(known, value):
            return fault
        if known.kind == "int":
            choices = _CHOICES.get((kind, name))
            if choices and int(value) not in choices:
                return f"`{name}` must be {choices[0]} to {choices[-1]}"
            if int(value) < -1 or (int(value) < 0 and name not in _MAY_BE_NEGATIVE):
                return f"`{name}` cannot be {value}"
        return None

    def _unread(self, known: Key, what: str) -> str | None:
        if not known.unknown_in(self.release, yaml=self.yaml):
            return None
        if known.unknown_in(self.release, yaml=not self.yaml):
            return f"deepstream-app {self.release} does not read this {what}"
        return f"deepstream-app does not read this {what} in {'YAML' if self.yaml else 'txt'}"
