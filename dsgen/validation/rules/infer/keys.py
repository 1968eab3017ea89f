"""DS2xx, as written: keys and groups that nvinfer passes over or reads otherwise than they look."""

import re
from collections.abc import Iterable, Iterator, Mapping

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.infer.keys import KEYS
from dsgen.deepstream.infer.read import ALL_CLASSES, CLASS_PREFIX, key_of
from dsgen.deepstream.releases import Release, dotted
from dsgen.deepstream.syntax.document import Document, Entry, Group, has_error, quoted
from dsgen.deepstream.syntax.edits import removed, respellings
from dsgen.deepstream.syntax.key import Key
from dsgen.deepstream.syntax.values import BadValue
from dsgen.errors import near_match
from dsgen.findings import Edit, Finding

_PRESENT_NAMES = [name for name, key in KEYS.items() if not key.replaced_by]
MAX_SUGGESTIONS = 50
"""A search for a near name is slow, and a file with more unknown keys is of another kind."""


def check_keys(document: Document, config: InferConfig) -> Iterator[Finding]:
    if "property" not in document.groups:
        return
    unknown = 0
    for name, group in document.groups.items():
        if name != "property" and not (name.startswith(CLASS_PREFIX) and config.finds_objects):
            if not has_error(config.findings):
                yield from _ignored_group(group, document, config)
            continue
        if re.match(rf"{CLASS_PREFIX}[0-9]+[^0-9].*[0-9]", name):
            message = f"{quoted(name)} is read as the group of its first class alone"
            yield group.at.warning("DS209", message, "write one group for each class")
        yield from repeated_keys(group)
        for entry in {entry.key: entry for entry in group.entries}.values():
            if key := key_of(group, entry, config.release):
                yield from _known_key(key, entry, group, config)
            elif entry.text is not None and (unknown := unknown + 1) <= MAX_SUGGESTIONS:
                yield _ignored_key(entry, group, config.release)
        if unknown > MAX_SUGGESTIONS:
            return


def repeated_keys(group: Group) -> Iterator[Finding]:
    last = {entry.key: entry for entry in group.entries}
    for entry in group.entries:
        winner = last[entry.key]
        if winner is not entry:
            message = f"{quoted(entry.key)} is set again on line {winner.at_key.line}, which wins"
            edit = removed(entry) if entry.text == winner.text else None
            yield entry.at_key.warning("DS206", message, "remove this line", edit)


def _renamed(entry: Entry, group: Group, key: Key, release: Release) -> Edit | None:
    """Only for a slip of a letter or two, and where the value then is valid and not a repeat."""
    from difflib import SequenceMatcher

    yaml = entry.at_key.source.is_yaml
    written = entry.key.lower().replace("_", "-")
    is_slip = SequenceMatcher(None, written, key.name.lower()).ratio() >= 0.88
    is_valid = entry.text is not None and not key.fault(entry.text, release, yaml=yaml)
    is_comment = not entry.key[:1].isalpha()  # as in `;batch-size=2`
    safe = is_slip and is_valid and not group.get(key.name) and not is_comment
    return entry.at_key.replaced(key.name) if safe else None


def without_effect(
    entry: Entry, group: Group, keys: Mapping[str, Key], release: Release
) -> Finding:
    """An unknown key of deepstream-app or of a plugin, whose names may end in `*`."""
    near = suggestion(entry.key, keys)
    edit = _renamed(entry, group, keys[near], release) if near and "*" not in near else None
    help = f"did you mean `{near.replace('*', 'NAME')}`?" if near else "remove it"
    message = f"{quoted(entry.key)} has no effect in [{group.name}]"
    return entry.at_key.warning("DS201", message, help, edit)


def suggestion(name: str, known: Iterable[str]) -> str | None:
    return near_match(name[:100].replace("_", "-"), known)


def _ignored_key(entry: Entry, group: Group, release: Release) -> Finding:
    at, name, key = entry.at_key, quoted(entry.key), KEYS.get(entry.key)
    if key is None:
        return _unknown_key(entry, group, release)
    if not group.name.startswith(key.group):
        home = "property" if key.group == "property" else ALL_CLASSES
        message = f"{name} is ignored in the group {quoted(group.name)}"
        return at.warning("DS202", message, f"move it to the group `{home}`")
    if key.replaced_by is None:
        message = f"DeepStream {release} does not know {name}, and ignores it"
        return at.warning("DS203", message, f"it is known from {dotted(key.since)} on")
    if group.get(key.replaced_by):
        message = f"{name} is ignored, since `{key.replaced_by}` is set"
        return at.warning("DS205", message, "remove it", removed(entry))
    message = f"{name} is an old name that YAML configs do not know, so it is ignored"
    return at.warning("DS205", message, f"use `{key.replaced_by}`", _modernised(key, entry))


def _unknown_key(entry: Entry, group: Group, release: Release) -> Finding:
    at, message = entry.at_key, f"nvinfer ignores the unknown key {quoted(entry.key)}"
    if mark := re.match(";|//", entry.key):
        edit = None if at.source.is_yaml else at._replace(end=at.start + mark.end()).replaced("#")
        return at.warning("DS201", message, "start a comment with `#`", edit)
    glued = re.fullmatch(r"([-\w]+) *[:=](.+)", entry.key)
    if glued and glued[1] in KEYS and at.source.is_yaml:
        pair = f"{glued[1]}: {glued[2].strip()}"
        return at.about(glued[1]).warning("DS201", message, f"write {quoted(pair)}")
    near = suggestion(entry.key, _PRESENT_NAMES)
    if near is None:
        return at.warning("DS201", message, "remove it; docs/keys.md lists the keys")
    is_here = group.name.startswith(KEYS[near].group)
    edit = _renamed(entry, group, KEYS[near], release) if is_here else None
    return at.warning("DS201", message, f"did you mean `{near}`?", edit)


def _known_key(key: Key, entry: Entry, group: Group, config: InferConfig) -> Iterator[Finding]:
    at, release = entry.at_key, config.release
    # Keys of the build are handed on to builders whose code is not nvinfer's.
    builders = "engine-create-func-name", "custom-network-config", "tlt-encoded-model"
    is_handed_on = any(builder in config for builder in builders)
    if key.idle_in(release) and not (is_handed_on and key.name != "group-threshold"):
        message = f"`{key.name}` has no effect in DeepStream {release}"
        # Without another model, these lines are all that tells what to export again.
        is_spent = "onnx-file" in config or key.name in ("workspace-size", "group-threshold")
        help = "remove it" + " once `onnx-file` names the model" * (not is_spent)
        yield at.warning("DS204", message, help, removed(entry) if is_spent else None)
    elif key.replaced_by:
        edit = None if group.get(key.replaced_by) else _modernised(key, entry)
        message = f"`{key.name}` is deprecated"
        yield at.warning("DS205", message, f"use `{key.replaced_by}`", edit)
    elif not key.known_in(release):
        message = f"`{key.name}` is known from {dotted(key.since)} on; {release} may ignore it"
        yield at.note("DS203", message, "look for `Unknown or legacy key` in the log")
    yield from _misread_value(key, entry, release)


def _modernised(key: Key, entry: Entry) -> Edit | None:
    if dims := re.fullmatch(r"((?:[0-9]+;){2}[0-9]+);0;?", entry.text or ""):  # 0 is the default
        sign = ": " if entry.at_key.source.is_yaml else "="
        return entry.at_key._replace(end=entry.at_value.end).replaced(f"infer-dims{sign}{dims[1]}")
    is_mere_rename = key.name == "threshold" or (key.kind == "flag" and entry.text in ("0", "1"))
    if key.name == "enable-dbscan" and entry.text == "0":
        return None
    return entry.at_key.replaced(key.replaced_by) if is_mere_rename and key.replaced_by else None


def _misread_value(key: Key, entry: Entry, release: Release) -> Iterator[Finding]:
    """Numbers that DeepStream accepts, but not as what they seem to say."""

    def as_read(text: str) -> tuple[object, ...] | None:
        try:
            value = key.parse(text, release, yaml=at.source.is_yaml)
        except BadValue:
            return None
        return value if isinstance(value, tuple) else (value,)

    at, text = entry.at_value, entry.text
    kinds = ("int", "ints", "floats", *["flag"] * at.source.is_yaml)
    if key.kind not in kinds or not text or (numbers := as_read(text)) is None:
        return
    bare, *remark = re.split(r"\s(?:#|//)", text, maxsplit=1)
    if _plain_numbers(bare) != numbers:
        message = f"`{key.name}` is read as {';'.join(map(str, numbers))}, not as {quoted(text)}"
        valid = (t for t in respellings(key, text) if not remark and as_read(t))
        better = next((t for t in valid if as_read(t) == _plain_numbers(t)), None)
        help = f"write {quoted(better)}" if better else "write plain decimal numbers, joined by `;`"
        yield at.warning("DS208", message, help, at.replaced(better) if better else None)
    elif remark:
        message = "a key file has no comments after a value; this one is skipped only by luck"
        yield at.note("DS207", message, "put it on a line of its own")


def _plain_numbers(text: str) -> tuple[float, ...] | None:
    """As a person reads them."""
    try:
        items = text.removesuffix(";").split(";")
        return tuple(int(item, 16) if "0x" in item else float(item) for item in items)
    except ValueError:
        return None


def _ignored_group(group: Group, document: Document, config: InferConfig) -> Iterator[Finding]:
    name = group.name
    if name.startswith(CLASS_PREFIX) and group.entries:
        kind = config.network_type
        message = f"{quoted(name)} is read only for detectors, and `network-type` is {kind.value}"
        own = {1: "classifier-threshold", 2: "segmentation-threshold"}.get(kind)
        help = "remove the group" + (f"; this network's threshold is `{own}`" if own else "")
        yield group.at.warning("DS209", message, help)
    elif any(entry.key in KEYS for entry in group.entries):
        number = re.search(r"[0-9]+$", name)
        meant = suggestion(name, ("property", f"{CLASS_PREFIX}{number[0] if number else 'all'}"))
        if meant:
            is_safe = (
                meant not in document.groups and meant == ALL_CLASSES and "all" in name.lower()
            )
            edit = group.at.replaced(meant) if is_safe else None
            message = f"nvinfer ignores the group {quoted(name)} without a word"
            yield group.at.warning("DS209", message, f"did you mean `{meant}`?", edit)
