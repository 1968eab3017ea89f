"""nvinfer keys that a recipe hands on as they are, and those that the plan keeps to itself."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

from dsgen.deepstream.infer.keys import KEYS
from dsgen.deepstream.releases import Release
from dsgen.deepstream.syntax.edits import TRUTH
from dsgen.deepstream.syntax.key import Key
from dsgen.errors import DsgenError
from dsgen.recipe.key_table import OWNED, PLACE_KEYS
from dsgen.recipe.paths import Files
from dsgen.recipe.problems import Problems
from dsgen.recipe.secrets import Secrets
from dsgen.recipe.values import Keys

EVERY_FRAME = ("secondary-reinfer-interval", "0")
"""`interval = 0` means nvinfer's default, so a recipe asks for this by nvinfer's own key."""
_SPELLINGS = {name.casefold(): name for name in KEYS}


@dataclass(frozen=True)
class KeyChecker:
    """Checks keys that DeepStream itself reads, for one release and one syntax."""

    release: Release
    yaml: bool
    files: Files
    problems: Problems
    secrets: Secrets

    def nvinfer_keys(
        self, given: Mapping[str, str], section: Sequence[str], owned: Container[str] = OWNED
    ) -> dict[str, str]:
        release, problems, checked = self.release, self.problems, {}
        for typed, text in given.items():
            name = _SPELLINGS.get(folded(typed))
            if name is None:
                problems.add_unknown(section, typed, "nvinfer key", typed, list(KEYS))
                continue
            key, value = KEYS[name], as_deepstream_spells(KEYS[name], text)
            if (new := key.replaced_by or name) in owned and (name, value) != EVERY_FRAME:
                problems.add_owned(section, typed, OWNED[new].reason)
            elif key.replaced_by:
                problems.add(section, typed, f"an old name; use `{key.replaced_by}`")
            elif key.unknown_in(release) or (
                owned is OWNED and (not key.known_in(release) or key.idle_in(release))
            ):
                problems.add(section, typed, f"DeepStream {release} does not use this key")
            elif fault := self.fault_of(key, value):
                problems.add(section, typed, fault)
            else:
                checked[name] = value
        return checked

    def own_keys(self, given: Mapping[str, str], section: Sequence[str]) -> dict[str, str]:
        """Of a model that is taken as it is. The validator tells of its missing files."""
        keys = self.nvinfer_keys(given, section, PLACE_KEYS)
        for name in (name for name in keys if KEYS[name].kind == "path"):
            keys[name] = self.files.checked(keys[name], section, name, may_be_missing=True)
        return keys

    def class_keys(self, given: Mapping[str, str], section: Sequence[str]) -> dict[str, str]:
        keys = self.nvinfer_keys(given, section, ())
        for name in (name for name in keys if KEYS[name].group != "class-attrs"):
            cause = "this key cannot differ by class; put it in [[[nvinfer]]]"
            self.problems.add(section, name, cause)
        return keys

    def unchecked(self, given: Mapping[str, Keys], section: Sequence[str]) -> dict[str, Keys]:
        """By group. Only the application's config can be private, and so hold a secret."""
        groups = {group: dict(keys) for group, keys in given.items()}
        for group, keys in groups.items():
            for key, text in keys.items():
                with self.problems.noting((*section, group), key):
                    if not can_be_unchecked(group, key, text):
                        cause = "a name has letters, digits, - and _, and a value one line"
                        raise DsgenError(cause)
                    if len(section) == 1:
                        keys[key] = self.secrets.marked(self.secrets.lifted_value(key, text, group))
        return {**groups}

    def fault_of(self, key: Key, value: str) -> str | None:
        if key.kind == "int" and not re.fullmatch(r"-?[0-9]+", value):  # GLib reads `2 4` as 2
            return f"`{key.name}` needs a whole number"
        as_txt = key.fault(value.replace("\\", "\\\\"), self.release)
        return as_txt or (key.fault(value, self.release, yaml=True) if self.yaml else None)


def can_be_unchecked(group: str, key: str, text: str) -> bool:
    """These names mean the same in a recipe, a key file and YAML."""
    return text.isprintable() and all(re.fullmatch(r"\w[\w.-]*", name) for name in (group, key))


def folded(name: str) -> str:
    """Letter case, and `_` for `-`, are forgiven in the names of groups and keys."""
    return name.casefold().replace("_", "-")


def as_deepstream_spells(key: Key, text: str) -> str:
    """The same recipe serves txt and YAML, so values are written as both take them."""
    if key.kind in ("flag", "int"):
        text = TRUTH.get(text.lower(), text)
        return str(int(text)) if re.fullmatch(r"[-+]?[0-9]{1,20}", text) else text  # 010 is octal
    if key.kind in ("ints", "floats"):
        return ";".join(text.replace(",", " ").replace(";", " ").split())
    return text
