"""The manual of each finding, from `manual.md`. A code is never renumbered or reused.

There a finding is a heading with its code and title, one line of text, and the lines of a bad
and a good example behind `- ` and `+ `.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Manual:
    code: str
    title: str
    text: str
    bad: str
    good: str
    """Lines of a config; empty where there is no example."""


def _manual(section: str) -> Manual:
    heading, text, *examples = section.strip().split("\n")
    code, title = heading.split(" ", 1)
    bad, good = ("\n".join(line[2:] for line in examples if line[0] == mark) for mark in "-+")
    return Manual(code, title, text, bad, good)


_SECTIONS = Path(__file__).with_suffix(".md").read_text(encoding="utf-8").split("## ")[1:]
MANUALS: Mapping[str, Manual] = {manual.code: manual for manual in map(_manual, _SECTIONS)}
