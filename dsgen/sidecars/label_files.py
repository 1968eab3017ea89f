"""Class names, in the forms that people keep them in."""

import ast
import csv
import json
import re
import warnings
from itertools import product
from pathlib import Path
from typing import Any

from dsgen.decision import Origin
from dsgen.errors import DsgenError, concerning
from dsgen.sidecars.contents import LabelSource, Names

MAX_FILE_BYTES = 8 << 20
_FORMATS = "give names one a line, joined by `;`, as a JSON list or map, or as Ultralytics YAML"
_LIST_KEYS = ("names", "id2label", "label_names", "class_names", "labels", "classes", "categories")
_MOST_TITLE_LINES = 4
_MAX_LITERAL = 1 << 21
_ID = r"[\"']?(?P<id>[0-9]{1,9})[\"']?"
_SIGN = r"\s*(?:[:,;=|\t]|->|=>)\s*"
_NUMBERED = tuple(
    map(
        re.compile,
        (
            rf"[(\[]?{_ID}(?:{_SIGN}|(?:\.(?![0-9])|[)\]])\s*|\s+-\s+|\s+)(?P<name>\S.*)",
            rf"(?P<name>.*?\S){_SIGN}{_ID}",
            rf"(?P<name>.*?\S)\s+{_ID}",
        ),
    )
)
_ID_WORD = "idx|(class|label|category)?[ _]?(id|index)"
_NAME_WORD = "(class|label|category)?[ _]?name|class|label"
_HEADER_WORD = f'"?({_ID_WORD}|{_NAME_WORD})"?'
_HEADER = re.compile(rf"({_HEADER_WORD})?(\s*[,;:\t ]\s*{_HEADER_WORD})+", re.IGNORECASE)
_WAY_OUT = "number the names from 0 or 1 without a gap, or give them as they are in a JSON list"


def read_text(path: Path) -> str:
    with concerning(path):
        if not path.is_file() and path.exists():
            raise DsgenError("this is not a plain file", "check the path")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise DsgenError(f"the file is larger than {MAX_FILE_BYTES >> 20} MiB", _FORMATS)
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise DsgenError("the file is not UTF-8 text", "save it as UTF-8") from None
        if "\0" in text:
            raise DsgenError("the file is not UTF-8 text: it holds NUL bytes", "save it as UTF-8")
        return text


def read_labels(path: Path, origin: Origin) -> LabelSource:
    text = read_text(path)
    with concerning(path):
        readings = _readings(text, path.suffix.lower())
        if not readings:
            raise DsgenError("the file holds no class names", _FORMATS)
    return LabelSource(path.name, origin, readings, path)


def literal(text: str | None) -> Any:
    """The value of a JSON or Python literal; None for anything else."""
    if text is None or len(text) > _MAX_LITERAL:
        return None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python warns of odd escapes
        for parse in (json.loads, ast.literal_eval):
            try:
                return parse(text)
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    return None


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DsgenError(f"the file is not valid JSON: {error}", "correct it") from None


def names_in(value: object) -> Names | None:
    """The names in a list, a list of lists, a map between ids and names, or a document with one."""
    if isinstance(value, dict):
        inner = (value[key] for key in _LIST_KEYS if isinstance(value.get(key), list | dict))
        value = next(inner, value)
    if isinstance(value, list | tuple) and value:
        if all(isinstance(item, list) for item in value):
            heads = tuple(filter(None, map(_texts, value)))
            return heads if len(heads) == len(value) else None
        if all(isinstance(item, dict) and "name" in item for item in value):
            value = {item.get("id", n): item["name"] for n, item in enumerate(value)}
    names = _texts(_in_id_order(value) if isinstance(value, dict) else value)
    return (names,) if names else None


def _texts(items: object) -> tuple[str, ...] | None:
    if isinstance(items, list | tuple) and all(isinstance(n, str | int | float) for n in items):
        return tuple(map(str, items))
    return None


def _in_id_order(pairs: dict[Any, Any]) -> list[Any] | None:
    """None unless the ids run on from 0 or 1: a gap would shift every later name."""
    for ids, names in ((pairs.keys(), pairs.values()), (pairs.values(), pairs.keys())):
        if all(isinstance(n, str | int) and re.fullmatch("[0-9]{1,9}", str(n)) for n in ids):
            by_id = dict(zip(map(int, ids), names, strict=True))
            first = 0 if 0 in by_id else 1
            if sorted(by_id) != list(range(first, first + len(pairs))):
                return None
            ordered = [by_id[n] for n in sorted(by_id)]
            # ImageNet's index pairs each name with its WordNet id.
            return [name[-1] if isinstance(name, list) and name else name for name in ordered]
    return None


def _readings(text: str, suffix: str) -> tuple[Names, ...]:
    assigned = re.match(r"\s*(?:[\w.]+\s*=\s*)?(?=[\[{(])", text)
    document = literal(text[assigned.end() :].strip()) if assigned else None
    if isinstance(document, list | tuple | dict):
        pass
    elif suffix == ".json" or re.match(r'\s*(\{\s*"|\[\s*["\[])', text):
        document = parse_json(text)
    elif suffix in (".yaml", ".yml") or re.search(r"^names:|\A\s*- ", text, re.MULTILINE):
        document = parse_yaml(text)
    elif re.search(r"\bitem\s*\{", text):
        document = _label_map(text)
    elif assigned and re.match(r"\s*[\[{]\s*[\w'].*[,:]", text[assigned.end() :], re.DOTALL):
        document = parse_yaml(text[assigned.end() :])  # brackets, but no quotes
    else:
        return _plain_readings(text)
    if names := names_in(document):
        return (names,)
    raise DsgenError("found no list of names, and no map whose ids run on without a gap", _FORMATS)


def _label_map(text: str) -> dict[str, str]:
    """TensorFlow's `item { id: 1 name: 'cat' }`."""
    pairs = {}
    for item in re.findall(r"\{([^{}]*)\}", text):
        fields = dict(re.findall(r"(\w+)\s*:\s*(\"[^\"]*\"|'[^']*'|\w+)", item))
        pairs[fields.get("id", "")] = fields.get("display_name", fields.get("name", "")).strip(
            "'\""
        )
    return pairs


def parse_yaml(text: str) -> Any:
    import yaml

    try:
        # This loader leaves names such as `no` and `007` as they are written.
        return yaml.load(text, Loader=yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise DsgenError(f"the file is not valid YAML: {cause}", "correct it") from None


def _plain_readings(text: str) -> tuple[Names, ...]:
    """One a line or joined, bare or quoted, with ids or without. The likeliest way comes first."""
    verbatim = tuple(filter(None, text.split("\n")))
    lines = tuple(filter(None, map(str.strip, verbatim)))
    if not lines:
        return ()
    if all(len(line) == 1 for line in lines):  # an alphabet, where `,` and `"` are symbols
        return tuple(dict.fromkeys([(lines,), (verbatim,)]))
    lines = tuple(line for line in lines if not re.fullmatch(r"[,;\s]{2,}|sep=.", line))
    if not lines:
        return ()
    if numbered := _lines_in_id_order(_id_and_name_columns(lines)):
        return ((numbered,),)
    lines = tuple(filter(None, map(_bare, lines)))
    heads = tuple(filter(None, (_split(line, ";") for line in lines)))
    flat = tuple(name for head in heads for name in head)
    readings: list[Names] = [(flat,), heads, (lines,), (verbatim,)]
    if len(lines) == 1 or all(re.search(r"[\"']\s*,\s*[\"']", line) for line in lines[:-1]):
        joined = [(_split(mark.join(verbatim), mark),) for mark in ",\t"]
        # A list on one line is likelier than a single name with a comma in it.
        readings = (
            joined + readings if len(flat) == len(lines) < len(joined[0][0]) else readings + joined
        )
    ordered = (
        (_lines_in_id_order(names[0]) or names[0], *names[1:]) for names in readings if names
    )
    return tuple(dict.fromkeys(names for names in ordered if all(names)))


def _id_and_name_columns(lines: tuple[str, ...]) -> tuple[str, ...]:
    """A spreadsheet whose header names both may have more columns, and a title above it."""
    for separator, start in product(",;\t", range(min(len(lines), _MOST_TITLE_LINES + 1))):
        table = (line[:1000] for line in lines[start:] if line != "```")
        header, *rows = [next(csv.reader([line], delimiter=separator)) for line in table] or [[]]
        places = [
            next((n for n, cell in enumerate(header) if re.fullmatch(word, cell.strip(), re.I)), -1)
            for word in (_ID_WORD, _NAME_WORD)
        ]
        rows = [row for row in rows if any(row)]
        if min(places) >= 0 and all(len(row) > max(places) for row in rows):
            number, name = places
            return tuple(f"{row[number].removesuffix('.0')}\t{row[name]}" for row in rows) or lines
    return lines


def _split(line: str, separator: str) -> tuple[str, ...]:
    return tuple(filter(None, map(_bare, line.split(separator))))


def _bare(name: str) -> str:
    """Without the comma and the quotes of a list that was pasted."""
    name = name.strip()
    name = name.removesuffix(",").strip() if len(name) > 1 else name
    quoted = re.fullmatch(r"([\"'])((?:(?!\1).)+)\1", name)
    return quoted[2] if quoted else name


def _lines_in_id_order(lines: tuple[str, ...]) -> tuple[str, ...] | None:
    """None where the numbers are part of the names, as in `20 km/h`."""
    rows = [re.sub(r"\s*[,;]+$", "", line) for line in lines[bool(_HEADER.fullmatch(lines[0])) :]]
    for form in _NUMBERED:
        found = [match for row in rows if (match := form.fullmatch(row))]
        pairs = [(int(match["id"]), _bare(match["name"])) for match in found]
        ids, names = sorted(number for number, _ in pairs), {name for _, name in pairs}
        # `digit 0`, `digit 1` are whole names, and so are `0 degrees`, `90 degrees`.
        if not ids or ids[0] > 1 or (len(names) == 1 and len(rows) > 1):
            continue
        runs_on = ids == list(range(ids[0], ids[0] + len(ids)))
        if len(found) == len(rows) and runs_on:
            if len(rows) > 1 or (ids == [0] and form is _NUMBERED[0] and "," not in pairs[0][1]):
                return tuple(name for _, name in sorted(pairs))
            continue
        are_ids = len(names) == len(found) >= max(2, 0.75 * len(rows))
        if are_ids and ids[-1] <= 2 * len(rows) + 1 and form is not _NUMBERED[-1]:
            raise DsgenError(_fault(rows, form, ids), _WAY_OUT)
    return None


def _fault(rows: list[str], form: re.Pattern[str], ids: list[int]) -> str:
    if odd := next((row for row in rows if not form.fullmatch(row)), None):
        return f"most names have an id, but {odd[:40]!r} has none"
    wanted = next(n for n, own in enumerate(ids, ids[0]) if n != own)
    if wanted - 1 in ids and ids.count(wanted - 1) > 1:
        return f"two names have the id {wanted - 1}"
    return f"no name has the id {wanted}, so every later name would be shifted"
