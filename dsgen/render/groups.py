"""Groups of keys as a GLib key file or as YAML."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from dsgen.deepstream.syntax.values import text_of
from dsgen.options import ConfigFormat
from dsgen.render.templates import render

Value = int | float | str | Sequence[int] | Sequence[float]


class KeyLine(NamedTuple):
    key: str
    value: Value
    comment: str = ""


class KeyGroup(NamedTuple):
    name: str
    entries: Sequence[KeyLine]


def entries(**values: Value | None) -> list[KeyLine]:
    """`_` in a name stands for `-`. None leaves the key out."""
    return [KeyLine(k.replace("_", "-"), v) for k, v in values.items() if v is not None]


def overridden(
    planned: Iterable[KeyLine], given: Mapping[str, str], comment: str = "from the recipe"
) -> list[KeyLine]:
    """A given key takes the place of the planned one. New keys come last."""
    own = {key: KeyLine(key, text, comment) for key, text in given.items()}
    return list(({entry.key: entry for entry in planned} | own).values())


def extended(groups: Iterable[KeyGroup], given: Mapping[str, Mapping[str, str]]) -> list[KeyGroup]:
    """With a recipe's keys, by group. New groups come last."""
    planned = {group.name: group.entries for group in groups}
    names = {**planned, **given}
    return [KeyGroup(n, overridden(planned.get(n, ()), given.get(n, {}))) for n in names]


def render_groups(header: Iterable[str], groups: Iterable[KeyGroup], syntax: ConfigFormat) -> str:
    spell = _yaml_value if syntax == "yaml" else _key_file_value
    filled = [group for group in groups if group.entries]
    return render(f"config.{syntax}", header=header, groups=filled, spell=spell, comment=one_line)


def one_line(text: str) -> str:
    """A comment may quote a label or a tensor's name, which must not end it."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _key_file_value(value: Value) -> str:
    return text_of(value).replace("\\", "\\\\").replace("\n", "\\n").replace("\r", "\\r")


def _yaml_value(value: Value) -> str:
    text = text_of(value)
    is_plain = re.fullmatch(r"-?[\w./][\w./;+-]*", text) and text.lower() != "null"
    return text if is_plain else json.dumps(text, ensure_ascii=False)
