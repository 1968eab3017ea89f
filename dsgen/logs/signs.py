"""What DeepStream, TensorRT and trtexec print, and what it really means, from `signs.md`.

There a heading gives the weight of the signs below it. A sign is a heading with its finding's code
and its pattern, a line with the cause, and a line with the fix. A pattern is `A|B & C|D ! E|F`: the
log has A or B, somewhere C or D, and nowhere E or F. Letter case and the style of quotes do not
count. `*` stands for any text within a line, and `{}` in the cause or the fix for what the first
`*` stood for. Of two signs that show in the same line, the earlier one is told.
"""

from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from dsgen.logs.text import folded


class Weight(IntEnum):
    """The order in which causes are told."""

    FATAL = 0
    ENGINE_REFUSED = 1
    """Fatal only if nothing can be built instead."""
    SYMPTOM = 2
    """Told only where nothing above explains it."""
    SUSPECT = 3
    """Sound runs print it too. A remark, if the program goes on or anything above is found."""
    ECHO = 4
    """What many faults end in. Told only where nothing above but a suspect is."""
    CRASH = 5
    """As an echo, and only where no other error comes before it."""
    BARE_FAILURE = 6
    """Told only where nothing above is, so that a failed run does not look harmless."""
    REMARK = 7
    """It runs on."""


class LogPattern(NamedTuple):
    weight: Weight
    fragments: tuple[str, ...]
    cause: str
    fix: str
    code: str | None = None
    """The finding with which `dsgen validate` tells it beforehand."""
    needs: tuple[tuple[str, ...], ...] = ()
    unless: tuple[str, ...] = ()


def _sign(weight: Weight, section: str) -> LogPattern:
    heading, cause, fix = section.strip().split("\n")
    code, pattern = heading.split(" ", 1)
    rest, _, unless = folded(pattern).partition(" ! ")
    own, *needs = (tuple(text.split("|")) for text in rest.split(" & "))
    against = tuple(filter(None, unless.split("|")))
    return LogPattern(weight, own, cause, fix, None if code == "-" else code, tuple(needs), against)


def _read(text: str) -> tuple[LogPattern, ...]:
    parts = (part.split("\n## ") for part in ("\n" + text).split("\n# ")[1:])
    return tuple(
        _sign(Weight[title.partition(":")[0].strip().upper()], section)
        for title, *sections in parts
        for section in sections
    )


NO_MODEL = LogPattern(
    Weight.ENGINE_REFUSED,
    ("no model file matched",),
    "no engine was loaded, and there is no model to build from (Caffe and UFF are gone in 8.0)",
    "add `onnx-file`, or mend what kept the engine from loading",
    "DS401",
)
NO_ENGINE = LogPattern(
    Weight.REMARK,
    (" open error",),
    "the engine file does not exist, which is normal at the first start",
    "if it repeats, set `model-engine-file` to the name that nvinfer saves",
    "DS501",
)
SIGNS = (*_read(Path(__file__).with_suffix(".md").read_text(encoding="utf-8")), NO_MODEL, NO_ENGINE)
