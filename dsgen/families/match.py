"""One possible reading of a model, and how well it is supported."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum

from dsgen.decision import Decision, Origin
from dsgen.decoding.meanings import Meaning
from dsgen.errors import DsgenError
from dsgen.options import Layout, Task
from dsgen.sidecars.training import Training


class Fit(IntEnum):
    FLAG_ONLY = 0
    """The shapes allow it, but only `--family` or `--task` makes it the reading."""
    FALLBACK = 1
    GUESS = 2
    SHAPES = 3
    NAMES = 4
    GRAPH = 5
    SIDE_FILE = 6
    METADATA = 7


@dataclass(frozen=True)
class Support:
    fit: Fit
    reason: str
    source: Origin | None = None
    """Where the clue came from, if its weight does not tell."""

    @property
    def origin(self) -> Origin:
        if self.source:
            return self.source
        if self.fit <= Fit.GUESS:
            return "assumed"
        if self.fit <= Fit.GRAPH:
            return "graph"
        return "metadata" if self.fit == Fit.METADATA else "side file"


UNSUPPORTED = Support(Fit.FLAG_ONLY, "the shapes allow it")


def strongest(*clues: tuple[object, Fit, str]) -> Support:
    """The best of the clues whose first item is true."""
    found = (Support(fit, reason) for holds, fit, reason in clues if holds)
    return max(found, key=lambda support: support.fit, default=UNSUPPORTED)


@dataclass(frozen=True)
class SecondInput:
    """What the model gets beside one picture that has the input's own size."""

    shape: tuple[int, ...]
    values: tuple[float, ...]
    """All of them, or one for all."""


@dataclass(frozen=True)
class Measurement:
    """How the model's own code feeds it. `dsgen.json` stores this."""

    size: tuple[int, int]
    layout: Layout
    training: Training
    inputs: Mapping[str, SecondInput] = field(default_factory=dict)
    reason: str = ""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Veto:
    """An impossible result of a reading."""

    reason: str
    is_certain: bool = True
    """If not, wrong preprocessing or untrained weights could be the cause too."""


@dataclass(frozen=True)
class Match:
    family: str
    task: Task
    support: Support
    meaning: Meaning
    classes: int | None
    """None where the model does not show it."""
    training: Training
    is_generic: bool = False
    """Whether `training` is a mere guess, which side files may improve on."""
    threshold: float = 0.25
    iou: float = 0.45
    names: tuple[str, ...] = ()
    """What the family's published weights detect."""
    stock: str | None = None
    """A function of DeepStream's parser library that is made for such outputs."""
    assumptions: Mapping[str, Decision[str]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    older_training: Training | None = None
    """Of the family's first releases, which the weights tell from the later ones."""
    trained_as: str = ""
    """The family that `training` belongs to, where that is another."""
    obstacle: DsgenError | None = None
    """Why this reading, though right, cannot give a bundle yet."""

    def with_limits(self, threshold: object, iou: object) -> "Match":
        """With those of an export's own NMS settings that are usable."""

        def usable(value: object, default: float) -> float:
            return round(value, 6) if isinstance(value, float) and 0 < value <= 1 else default

        return replace(self, threshold=usable(threshold, self.threshold), iou=usable(iou, self.iou))
