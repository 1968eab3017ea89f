"""The text of a recipe to sections of checked values. No message quotes a line: it may be a URI."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from configobj import (
    ConfigObj,
    ConfigObjError,
    DuplicateError,
    NestingError,
    Section,
    flatten_errors,
    get_extra_values,
)
from configobj.validate import ValidateError, Validator

from dsgen.errors import DsgenError, concerning
from dsgen.recipe.spec import CHECKS, CONFIGSPEC, FREE_SECTIONS, PATH_KEYS, Parser
from dsgen.recipe.values import FORMAT, Problems

MAX_RECIPE_BYTES = 1 << 20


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
    _normalise(document, (), "\n".join(lines), problems)
    stated = document.get("format", "")
    if isinstance(stated, str) and stated.isdecimal() and len(stated) < 9 and int(stated) > FORMAT:
        raise DsgenError(
            f"format {stated} is newer than this dsgen", "upgrade dsgen", problems.path
        )
    document = ConfigObj(document.dict(), configspec=list(CONFIGSPEC), interpolation=False)
    _drop_misplaced(document, document.configspec, (), problems)
    validator = Validator({name: _check(parse) for name, parse in CHECKS.items()})
    for names, key, error in flatten_errors(document, document.validate(validator, True)):
        problems.add(names, key, str(error))
        section = _section(document, names)
        section[key] = None
        if key not in section.configspec:
            del section[key]
    for names, key in get_extra_values(document):
        section = _section(document, names)
        what = "section" if key in section.sections else "key"
        known = [name for name in section.configspec if name != "__many__"]
        problems.add_unknown(names, key, what, key, known)
        del section[key]
    return document.dict()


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


def _normalise(section: Section, names: tuple[str, ...], text: str, problems: Problems) -> None:
    """Forgive letter case, `-` for `_`, quotes and empty values."""
    is_free = bool(names) and names[-1] in FREE_SECTIONS and names[:-1] != ("models",)
    for key in list(section):
        plain = key if is_free or names == ("models",) else key.lower().replace("-", "_")
        if plain != key and plain in section:
            problems.add(names, key, f"`{plain}` is already there")
            del section[key]
            continue
        if plain != key:
            section.rename(key, plain)
        value, comment = section[plain], section.inline_comments.get(plain)
        if plain in section.sections:
            _normalise(value, (*names, plain), text, problems)
        elif re.fullmatch(r"\"[^\"]+\"|'[^']+'", value):
            section[plain] = value[1:-1]
        elif comment and (is_free or plain in PATH_KEYS) and value and value + comment in text:
            problems.add(names, plain, "a `#` starts a comment; put the value in quotes")
            del section[plain]
        elif names == ("uris",) and re.search(r"\s;", value):
            problems.add(names, plain, "a comment starts with `#`; else put the value in quotes")
            del section[plain]
        elif value in ("", '""', "''"):
            del section[plain]


def _drop_misplaced(
    section: Section, spec: Section, names: tuple[str, ...], problems: Problems
) -> None:
    """A key where a section belongs, or the reverse."""
    for key in list(section):
        wanted, is_section = spec.get(key, spec.get("__many__")), key in section.sections
        if wanted is not None and isinstance(wanted, Section) != is_section:
            kinds = ("a key", "a section") if is_section else ("a section", "a key")
            problems.add(names, key, f"{kinds[0]} belongs here, not {kinds[1]}")
            del section[key]
        elif wanted is not None and is_section:
            _drop_misplaced(section[key], wanted, (*names, key), problems)


def _check(parse: Parser) -> Callable[[object], object]:
    def check(value: object) -> object:
        try:
            return parse(str(value))
        except ValueError as error:
            raise ValidateError(str(error)) from None

    return check


def _section(document: Section, names: list[str]) -> Section:
    for name in names:
        document = document[name]
    return document
