"""The text of a recipe to sections of checked values. No message quotes a line: it may be a URI."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from configobj import ConfigObj, ConfigObjError, DuplicateError, NestingError, Section

from dsgen.errors import DsgenError, concerning
from dsgen.recipe.problems import Problems
from dsgen.recipe.spec import ANY, PATH_KEYS, RECIPE, Spec
from dsgen.recipe.values import FORMAT

MAX_RECIPE_BYTES = 1 << 20
_TEXTS = (*PATH_KEYS, "config", "pictures", "url")


def read_lines(path: Path) -> list[str]:
    with concerning(path):
        if path.exists() and (not path.is_file() or path.stat().st_size > MAX_RECIPE_BYTES):
            raise DsgenError("not a recipe: one is a text file of at most 1 MiB", "check the path")
        try:
            return path.read_text(encoding="utf-8-sig").split("\n")
        except UnicodeDecodeError:
            raise DsgenError("the recipe is not UTF-8 text", "save it as UTF-8") from None


def read_sections(lines: list[str], problems: Problems) -> Any:
    """Nested dictionaries. A key that is absent or faulty is None, or missing in a free section."""
    document = _parsed(lines, problems)
    _normalise(document, RECIPE, (), "\n".join(lines), problems)
    stated = document.get("format", "")
    if isinstance(stated, str) and stated.isdecimal() and len(stated) < 9 and int(stated) > FORMAT:
        raise DsgenError(
            f"format {stated} is newer than this dsgen", "upgrade dsgen", problems.path
        )
    return _checked(document, RECIPE, (), problems)


def _parsed(lines: list[str], problems: Problems) -> ConfigObj:
    uncommented = ["" if line.lstrip().startswith(";") else line for line in lines]
    try:
        # Without lists, a comma in a path or a URI is just a comma.
        return ConfigObj(uncommented, list_values=False, interpolation=False)
    except ConfigObjError as failure:
        for error in failure.errors:
            cause = "not `key = value`, a [section] or a comment; quotes go around a whole value"
            if isinstance(error, DuplicateError):
                cause = "this key or section is already there"
            elif isinstance(error, NestingError):
                cause = "the brackets do not fit; a model is [[name]] under [models]"
            problems.add((), f"line {error.line_number}", cause)
        return failure.config


def _normalise(
    section: Section, spec: Spec, names: tuple[str, ...], text: str, problems: Problems
) -> None:
    """Forgive letter case, `-` for `_`, quotes and empty values."""
    is_free = ANY in spec
    for key in list(section):
        plain = key if is_free else key.lower().replace("-", "_")
        if plain != key and plain in section:
            problems.add(names, key, f"`{plain}` is already there")
            del section[key]
            continue
        if plain != key:
            section.rename(key, plain)
        value, comment = section[plain], section.inline_comments.get(plain)
        if plain in section.sections:
            inner = spec.get(plain, spec.get(ANY))
            _normalise(
                value, inner if isinstance(inner, Mapping) else {}, (*names, plain), text, problems
            )
        elif re.fullmatch(r"\"[^\"]+\"|'[^']+'", value):
            section[plain] = value[1:-1]
        elif comment and (is_free or plain in _TEXTS) and value and value + comment in text:
            problems.add(names, plain, "a `#` starts a comment; put the value in quotes")
            del section[plain]
        elif (names == ("uris",) or plain == "url") and re.search(r"\s;", value):
            problems.add(names, plain, "a comment starts with `#`; else put the value in quotes")
            del section[plain]
        elif value in ("", '""', "''"):
            del section[plain]


def _checked(given: Section, spec: Spec, names: tuple[str, ...], problems: Problems) -> Any:
    found: dict[str, Any] = {}
    for key, value in given.items():
        wanted = spec.get(key, spec.get(ANY))
        kind, other = ("section", "key") if isinstance(value, Section) else ("key", "section")
        if wanted is None:
            problems.add_unknown(names, key, kind, key, list(spec))
        elif callable(wanted) == isinstance(value, Section):
            problems.add(names, key, f"a {other} belongs here, not a {kind}")
        elif not callable(wanted):
            found[key] = _checked(value, wanted, (*names, key), problems)
        else:
            with problems.noting(names, key):
                found[key] = wanted(value)
    for key, wanted in spec.items():
        if key != ANY and key not in found:
            found[key] = None if callable(wanted) else _checked({}, wanted, names, problems)
    return found
