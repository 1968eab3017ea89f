"""deepstream-app's KITTI dump, against the objects that `preview` predicts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dsgen.emulation.boxes import overlap_of

_KITTI = re.compile(r"(.*) 0\.0 0 0\.0 (\S+) (\S+) (\S+) (\S+)(?: 0\.0){7}(?: (\S+))?")
_LEAST_OVERLAP = 0.7
_SLACK_PIXELS = 4
_SHARE_MISSED = 0.2


@dataclass(frozen=True)
class Found:
    label: str
    box: tuple[float, ...]
    confidence: float | None

    def __str__(self) -> str:
        return f"{self.label or 'an object'} at {', '.join(f'{side:.0f}' for side in self.box)}"


@dataclass(frozen=True)
class Tolerance:
    """The GPU scales the picture and rounds in its own way, which moves a score by `margin`."""

    threshold: float
    margin: float

    def is_firm(self, found: Found) -> bool:
        return found.confidence is None or found.confidence >= self.threshold + self.margin


@dataclass(frozen=True)
class Comparison:
    matched: int
    missing: tuple[Found, ...]
    extra: tuple[Found, ...]
    """Neither list has the objects that are too near the threshold to count."""

    @property
    def holds(self) -> bool:
        """In a crowd, rounding decides which of two boxes survives."""
        return max(len(self.missing), len(self.extra)) <= _SHARE_MISSED * self.matched


def read_dump(folder: Path) -> dict[int, list[tuple[Found, ...]]]:
    """Each source's frames. A file is named `INSTANCE_SOURCE_FRAME.txt`."""
    frames: dict[int, list[tuple[Found, ...]]] = {}
    for path in sorted(folder.glob("*_*_*.txt")):
        lines = map(_KITTI.fullmatch, path.read_bytes().decode(errors="replace").split("\n"))
        objects = (
            Found(line[1], tuple(map(float, line.group(2, 3, 4, 5))), _score(line[6]))
            for line in filter(None, lines)
        )
        frames.setdefault(int(path.name.split("_")[1]), []).append(tuple(objects))
    return frames


def compare(predicted: Sequence[Found], seen: Sequence[Found], tolerance: Tolerance) -> Comparison:
    left, missing = list(seen), []
    for wanted in predicted:
        partners = [other for other in left if _is_same(wanted, other, tolerance.margin)]
        if partners:
            left.remove(max(partners, key=lambda other: overlap_of(wanted.box, other.box)))
        else:
            missing.append(wanted)
    return Comparison(
        matched=len(predicted) - len(missing),
        missing=tuple(filter(tolerance.is_firm, missing)),
        extra=tuple(filter(tolerance.is_firm, left)),
    )


def _score(text: str | None) -> float | None:
    """Some ways to cluster give -0.1 for every box."""
    return None if text is None or float(text) < 0 else float(text)


def _is_same(one: Found, other: Found, margin: float) -> bool:
    shift = max(abs(a - b) for a, b in zip(one.box, other.box, strict=True))
    scores = [found.confidence for found in (one, other) if found.confidence is not None]
    return (
        one.label == other.label
        and (shift <= _SLACK_PIXELS or overlap_of(one.box, other.box) >= _LEAST_OVERLAP)
        and max(scores, default=0) - min(scores, default=0) <= 2 * margin
    )
