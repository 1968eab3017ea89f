"""A group's entries as typed values, with the faults that make DeepStream refuse them."""

from collections.abc import Mapping
from typing import NamedTuple

from dsgen.deepstream.releases import Release
from dsgen.deepstream.syntax.document import Entry, Place, quoted
from dsgen.deepstream.syntax.edits import respellings, split_remark, with_remark_above
from dsgen.deepstream.syntax.key import Key, OutOfRange, Value
from dsgen.deepstream.syntax.values import BadValue
from dsgen.findings import Edit, Finding

_WITHOUT = {
    "topk": "remove the key to keep every box",
    "operate-on-class-ids": "remove the key to take every class",
}


class Setting(NamedTuple):
    value: Value
    at: Place
    """Where the value is written: in the application's file, if that overrides it."""


Settings = Mapping[str, Setting]


def read_setting(key: Key, entry: Entry, release: Release) -> Setting | Finding:
    """The entry's value, or the error for which DeepStream refuses it."""
    at, yaml = entry.at_value, entry.at_value.source.is_yaml
    if entry.text is None:
        return not_a_scalar(entry, _respelt(key, entry, release)[1])
    try:
        value = key.parse(entry.text, release, yaml=yaml)
    except BadValue as error:
        message = f"`{key.name}` {error}, not {quoted(entry.text)}"
        help, edit = _respelt(key, entry, release)
        if isinstance(error, OutOfRange):
            help = _WITHOUT.get(key.name, f"correct the value. {key.meaning}".strip())
        return at.error("DS105" if isinstance(error, OutOfRange) else "DS104", message, help, edit)
    return Setting(value, at)


def not_a_scalar(entry: Entry, edit: Edit | None = None) -> Finding:
    message = f"DeepStream aborts on the YAML sequence or mapping under {quoted(entry.key)}"
    help = "write `key: value`, and a list as `a;b;c`"
    return entry.at_value.error("DS104", message, help, edit)


def _respelt(key: Key, entry: Entry, release: Release) -> tuple[str, Edit | None]:
    """Help for a refused value, and the edit where its meaning is plain."""
    at, yaml = entry.at_value, entry.at_value.source.is_yaml
    if key.kind in ("text", "path", "texts", "paths"):
        return "write paths with `/`, a backslash as `\\\\`, and save the file as UTF-8", None
    written, remark = (at.text, None) if yaml else split_remark(at.text)
    for text in respellings(key, written) if "\n" not in written else ():
        if text and text != at.text and not key.fault(text, release, yaml=yaml):
            help = f"write {quoted(text)}"
            if remark is not None:
                help += ", and put the comment on a line of its own"
            elif text == at.text.rstrip():
                help = "remove the blank after the value"
            return help, with_remark_above(at, text, remark)
    if key.name == "net-scale-factor" and ";" in written:
        return (
            "nvinfer has one factor for all channels: divide by each deviation in the model",
            None,
        )
    return f"write the bare value. {key.meaning}".strip(), None
