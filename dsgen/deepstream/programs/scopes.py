"""A program's modules, scopes and functions."""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dsgen.deepstream.programs.values import Cell
from dsgen.deepstream.syntax.document import Place, Source

Definition = ast.FunctionDef | ast.AsyncFunctionDef
_LEAVES = {int, str, type(None), ast.Name, ast.Constant, ast.Load}


class Module(NamedTuple):
    source: Source
    body: list[ast.stmt]
    locate: Callable[[Any], Place]
    is_c: bool = False


Importer = Callable[[Source, str, int], Module | None]
"""From the importing file, a dotted name and its leading dots, to a module of the project."""


@dataclass(eq=False)
class Scope:
    """Also a class, or an object, whose `outer` is its class."""

    module: Module
    outer: "Scope | None" = None
    cells: dict[str, Cell] = field(default_factory=dict)
    shared: set[str] = field(default_factory=set)
    """Names that are assigned in an outer scope."""
    returned: list[Any] = field(default_factory=list)
    is_class: bool = False
    function: "Function | None" = None
    """Whose call this is."""

    def owner(self, name: str) -> "Scope | None":
        return self if name in self.cells else self.outer.owner(name) if self.outer else None

    @property
    def top(self) -> "Scope":
        return self.outer.top if self.outer else self


class Function(NamedTuple):
    node: Definition
    scope: Scope
    home: Scope | None = None
    """The class that defines it."""
    bound: Scope | None = None


def calls_in(body: Sequence[ast.stmt]) -> Iterator[tuple[str, ast.Call]]:
    """Every call as it is written, whether or not a run reaches it."""
    nodes: list[Any] = [*body]
    for node in nodes:  # `ast.walk` is much slower
        if (kind := type(node)) is list:
            nodes += node
        elif kind not in _LEAVES and isinstance(node, ast.AST):
            nodes += vars(node).values()
    return ((last_name(node.func), node) for node in nodes if type(node) is ast.Call)


def last_name(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")
