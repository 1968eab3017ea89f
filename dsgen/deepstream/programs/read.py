"""A program's file to its pipelines."""

import ast
import os
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from dsgen.deepstream.kinds import C_SUFFIXES, names_an_element
from dsgen.deepstream.programs.assembly import TooLarge
from dsgen.deepstream.programs.c import read_c
from dsgen.deepstream.programs.interpreter import Interpreter
from dsgen.deepstream.programs.launch import read_shell
from dsgen.deepstream.programs.scopes import Importer, Module
from dsgen.deepstream.syntax.document import Place, Source
from dsgen.deepstream.topology import Topology
from dsgen.errors import DsgenError

Opener = Callable[[Path], Source | None]


def _is_python(source: Source) -> bool:
    return source.path.suffix.lower() == ".py" or "python" in source.line(1)[:80].partition("#!")[2]


class ProgramReader:
    """`open_file` gives the project's own modules and headers, which are followed too."""

    def __init__(self, open_file: Opener) -> None:
        self._open = open_file
        self._modules: dict[Path, Module | None] = {}
        self._imports: dict[Source, list[tuple[str, int]]] = {}

    def read(self, source: Source) -> list[Topology]:
        def importer(importing: Source, name: str, level: int) -> Module | None:
            paths = _places_of(name, level, importing.path.parent, source.path.parent, is_c)
            found = next(filter(None, map(self._module_at, paths)), None)
            return None if found and found.source.real_path == source.real_path else found

        is_c = source.path.suffix.lower() in C_SUFFIXES
        try:
            if not (is_c or _is_python(source)):
                return read_shell(source)
            main = read_c(source) if is_c else _read_python(source)
            is_worth_it = is_c or self._reaches_an_element(main, importer)
            return [Interpreter(main, importer).topology()] if is_worth_it else []
        except (TooLarge, RecursionError, MemoryError):
            raise DsgenError("the program is too large to follow", "name its configs") from None

    def _reaches_an_element(self, main: Module, importer: Importer) -> bool:
        """Most scripts of a large project do not, and following one takes far longer than this."""
        queue, seen = [main], {main.source}
        for module in queue:
            if names_an_element(module.source):
                return True
            if module.source not in self._imports:
                self._imports[module.source] = list(_imports_of(module))
            found = (importer(module.source, *name) for name in self._imports[module.source])
            for other in filter(None, found):
                queue += [other] * (other.source not in seen)
                seen.add(other.source)
        return False

    def _module_at(self, path: Path) -> Module | None:
        path = Path(os.path.normpath(path))
        if path not in self._modules:
            source, self._modules[path] = self._open(path), None
            with suppress(DsgenError):
                if source:
                    self._modules[path] = (_read_python if _is_python(source) else read_c)(source)
        return self._modules[path]


def _imports_of(module: Module) -> Iterator[tuple[str, int]]:
    for node in (node for statement in module.body for node in ast.walk(statement)):
        if isinstance(node, ast.Import):
            yield from ((alias.name, 0) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module or "", node.level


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
    starts = [int(text.startswith("\ufeff"))]
    for line in lines:
        starts.append(starts[-1] + len(line) + 1)

    def offset(number: int, column: int) -> int:
        """Python counts a line's bytes."""
        index = min(number, len(lines)) - 1
        before = lines[index].encode(errors="surrogateescape")[:column]
        return starts[index] + len(before.decode(errors="surrogateescape"))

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
