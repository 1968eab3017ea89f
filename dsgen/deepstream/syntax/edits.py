"""Edits to a config that keep its indentation, line ends and comments."""

import re
from collections.abc import Iterator

from dsgen.deepstream.syntax.document import Entry, Group, Place
from dsgen.deepstream.syntax.key import Key
from dsgen.findings import Edit

TRUTH = {"true": "1", "yes": "1", "on": "1", "false": "0", "no": "0", "off": "0"}


def with_remark_above(place: Place, text: str, remark: str | None) -> Edit:
    """Put `text` in `place`, and `remark` as a comment on a line of its own above."""
    if remark is None:
        return place.replaced(text)
    start = place.whole_line().start
    before = place.source.text[start : place.start]
    indent = before[: len(before) - len(before.lstrip())]
    lines = f"{indent}#{remark}{place.source.line_end}{before}{text}"
    return place._replace(start=start).replaced(lines)


def added_before(entry: Entry, key: str, text: str) -> Edit | None:
    """A new key on the line above `entry`; None where keys share a line, as in YAML's `{}`."""
    source, start = entry.at_key.source, entry.at_key.whole_line().start
    indent = source.text[start : entry.at_key.start]
    if indent.strip():
        return None
    line = f"{indent}{key}{': ' if source.is_yaml else '='}{text}{source.line_end}"
    return Place(source, start, start, key).replaced(line)


def with_value(group: Group, key: str, text: str) -> Edit | None:
    """The key set to `text`, which needs no quoting, whether the group has it or not."""
    if entry := group.get(key):
        is_plain = re.fullmatch(r"[^&\n]+", entry.at_value.text)  # a YAML anchor may be in use
        return entry.at_value.replaced(text) if is_plain else None
    return added_before(group.entries[0], key, text) if group.entries else None


def removed(entry: Entry) -> Edit | None:
    """The entry's line, if it holds nothing else."""
    line = entry.at_key.whole_line()
    own = line.source.text[entry.at_key.start : entry.at_value.end]
    is_alone = line.text.strip() == own.strip() and not re.search("[#&]", own)
    return line.replaced("") if is_alone else None


def split_remark(text: str) -> tuple[str, str | None]:
    """A key-file value without its trailing blanks, and the comment that its writer meant."""
    found = re.search(r"(?<=\s)(?:#|//|;(?=\s*[A-Za-z]))|(?<=[0-9])#", text)
    return (text[: found.start()].rstrip(), text[found.end() :]) if found else (text.rstrip(), None)


def respellings(key: Key, text: str) -> Iterator[str]:
    """Ways to write a refused number, flag or list that leave no doubt about what was meant."""
    text = text.strip().strip("\"'")
    yield text
    if key.kind == "flag" or (key.kind == "int" and key.low is None and not key.choices):
        yield TRUTH.get(text.lower(), text)
    if key.choices:
        yield from (str(n) for n, name in key.choices.items() if name.lower() == text.lower())
    if key.kind in ("int", "flag", "float"):
        yield text.rstrip("; ")
    if key.kind == "int":
        yield re.sub(r"\.0*$", "", text)
    if key.kind == "float":
        yield text.removesuffix("f")
        fraction = re.fullmatch(r"([0-9]{1,9}\.?[0-9]*) */ *([1-9][0-9]{0,8}\.?[0-9]*)", text)
        if fraction:
            yield repr(float(fraction[1]) / float(fraction[2]))
    if key.kind in ("ints", "floats"):
        # Beside `;`, a comma may be a decimal point.
        separators = ";" if ";" in text else "[,x:]" if key.kind == "ints" else ","
        items = [item.strip() for item in re.split(separators, text.strip("[]; "))]
        if key.kind == "ints" or ";" in text or len(items) > 2:
            yield ";".join(items)
