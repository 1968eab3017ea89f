"""What was read from label files and from the files beside a model."""

from dataclasses import dataclass
from pathlib import Path

from dsgen.decision import Origin
from dsgen.options import Task
from dsgen.sidecars.training import Training

Size = tuple[int, int]
"""Height and width."""
Names = tuple[tuple[str, ...], ...]
"""The class names of each head. Only a classifier has more than one."""


@dataclass(frozen=True)
class LabelSource:
    """Class names from one place."""

    where: str
    origin: Origin
    readings: tuple[Names, ...]
    """The ways to split the text, most likely first. The model's class count picks one."""
    path: Path | None = None
    may_be_prose: bool = False
    """Nothing but a matching count shows that this file holds names."""

    @property
    def count(self) -> int:
        return sum(map(len, self.readings[0]))


@dataclass(frozen=True)
class Description:
    """What one file states about a model. A field is empty where the file is silent."""

    where: str
    origin: Origin = "side file"
    inputs: tuple[str, ...] = ()
    """What its exporter calls the image."""
    size: Size | None = None
    training: Training | None = None
    states_resize: bool = True
    """If not, a known family has its own way."""
    labels: Names | None = None
    classes: int | None = None
    features: int | None = None
    """The length of the vector before the classes."""
    task: Task | None = None
    family: str = ""
    threshold: float | None = None
    iou: float | None = None
    anomaly: tuple[tuple[float, float], ...] = ()
    """For a map of distances and for its score: where an anomaly begins, and their range."""


@dataclass(frozen=True)
class SideFiles:
    """What lies beside a model, already parsed."""

    descriptions: tuple[Description, ...] = ()
    given_labels: LabelSource | None = None
    """From `--labels`."""
    found_labels: tuple[LabelSource, ...] = ()
    paths: tuple[Path, ...] = ()
    """The files beside the model that were read. The file of `--labels` is not among them."""
    notes: tuple[str, ...] = ()
