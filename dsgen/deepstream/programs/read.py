"""A program's file to its pipelines."""

import ast
import os
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from dsgen.deepstream.kinds import C_SUFFIXES, names_an_element
from dsgen.deepstream.programs.assembly import TooLarge
from dsgen.deepstream.programs.c import read_c
from dsgen.deepstream.programs.interpreter import Interpreter
from dsgen.deepstream.programs.launch import read_shell
from dsgen.deepstream.programs.scopes import Module
from dsgen.deepstream.syntax.document import Place, Source
from dsgen.deepstream.topology import Topology
from dsgen.errors import DsgenError

Opener = Callable[[Path], Source | None]
_IMPORT = re.compile(r"from +(\.*)([\w.]*) +import\b|import +([\w., ]+)")
_BUILDS_IN_C = re.compile(r'gst_element_factory_make|gst_parse_|"[^"\n]*\bnv[a-z]+\b(?![_.])')
"""Headers and plugins mostly have an element's name only in a comment."""


def _is_python(source: Source) -> bool:
    return source.path.suffix.lower() == ".py" or "python" in source.line(1)[:80].partition("#!")[2]


class ProgramReader:
    """`open_file` gives the project's own modules and headers, which are followed too."""

    def __init__(self, open_file: Opener) -> None:
        self._open, self._module = cache(open_file), cache(_module_of)

    def read(self, source: Source) -> list[Topology]:
        def imported(importing: Source, name: str, level: int) -> Source | None:
            paths = _places_of(name, level, importing.path.parent, source.path.parent, is_c)
            found = next(filter(None, (self._open(Path(os.path.normpath(p))) for p in paths)), None)
            return None if found and found.real_path == source.real_path else found

        is_c = source.path.suffix.lower() in C_SUFFIXES
        try:
            if not (is_c or _is_python(source)):
                return read_shell(source)
            if not (_BUILDS_IN_C.search(source.text) if is_c else _reaches_one(source, imported)):
                return []
            main = read_c(source) if is_c else _read_python(source)
            return [Interpreter(main, lambda *name: self._module(imported(*name))).topology()]
        except (TooLarge, RecursionError, MemoryError):
            raise DsgenError("the program is too large to follow", "name its configs") from None


def _reaches_one(main: Source, imported: Callable[[Source, str, int], Source | None]) -> bool:
    """Most scripts of a large project reach no element, and even parsing them takes long."""
    queue = [main]
    for source in queue:
        if names_an_element(source):
            return True
        for dots, module, names in _IMPORT.findall(source.text):
            for name in [module] if dots or module else re.findall(r"[\w.]+", names):
                if (other := imported(source, name, len(dots))) and other not in queue:
                    queue.append(other)
    return False


def _module_of(source: Source | None) -> Module | None:
    with suppress(DsgenError):
        return (_read_python if _is_python(source) else read_c)(source) if source else None
    return None


def _places_of(name: str, level: int, folder: Path, main: Path, is_c: bool) -> list[Path]:
    if is_c:
        return [base / name for base in (folder, folder / "include", folder / "../include")]
    bases = [folder.joinpath(*[".."] * (level - 1))] if level else [folder, main, main / ".."]
    stems = (base.joinpath(*name.split(".")) for base in bases)
    return [path for stem in stems for path in (Path(f"{stem}.py"), stem / "__init__.py")]


def _read_python(source: Source) -> Module:
    # Python also ends a line at a lone CR, and counts no column for a byte-order mark.
    text = re.sub(r"\r(?!\n)", "\n", source.text)
    lines = text.removeprefix("\ufeff").split("\n")
    starts = [*accumulate((len(line) + 1 for line in lines), initial=int(text[:1] == "\ufeff"))]

    def offset(number: int, column: int) -> int:
        """Python counts a line's bytes."""
        index = min(number, len(lines)) - 1
        if not lines[index].isascii():
            before = lines[index].encode(errors="surrogateescape")[:column]
            column = len(before.decode(errors="surrogateescape"))
        return starts[index] + min(column, len(lines[index]))

    def locate(node: Any) -> Place:
        start = offset(node.lineno, node.col_offset)
        return Place(source, start, offset(node.end_lineno, node.end_col_offset), None)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of odd escapes
        try:
            tree = ast.parse(text.encode(errors="surrogateescape"))
        except (SyntaxError, ValueError) as error:
            help = "correct it, or run dsgen with the Python that the program is written for"
            raise DsgenError(
                f"not valid Python: {error}".replace("<unknown>, ", ""), help
            ) from None
    return Module(source, tree.body, locate)
