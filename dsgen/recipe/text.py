"""The text of a recipe."""

from collections.abc import Iterator
from typing import Any

from dsgen.errors import DsgenError
from dsgen.recipe.problems import header
from dsgen.recipe.values import FORMAT

Tree = dict[str, Any]
"""Texts by key, and further trees by section."""


def render_whole_recipe(tree: Tree) -> str:
    """A recipe that says only what it must."""
    top = [
        "# The one file of this project to edit. Afterwards, run: dsgen dsgen.ini",
        "# Paths start at this folder. Put a value in quotes if it holds a #.",
        f"format = {FORMAT}",
    ]
    sections = (list(lines_of({name: section})) for name, section in tree.items())
    return "\n\n".join("\n".join(lines) for lines in (top, *sections) if lines) + "\n"


def lines_of(tree: Tree, depth: int = 0) -> Iterator[str]:
    """`depth` is that of the section which the tree fills. A section with no key is left out."""
    for key, value in tree.items():
        if not isinstance(value, dict):
            yield f"{'    ' * max(depth - 1, 0)}{key} = {ini_value(str(value))}"
    for name, value in tree.items():
        if isinstance(value, dict) and (inner := list(lines_of(value, depth + 1))):
            yield "    " * depth + header(name, depth + 1)
            yield from inner


def ini_value(text: str) -> str:
    if not text.isprintable():
        cause = "a path or a value holds a line break, or bytes that are not printable UTF-8"
        raise DsgenError(cause, "rename it")
    if "#" not in text and " ;" not in text and text == text.strip() and text[:1] not in "\"'":
        return text
    for quote in ('"', "'"):
        if quote not in text:
            return quote + text + quote
    raise DsgenError("a value needs quotes, but holds both kinds", "rename it")
