"""What the user's pictures showed. It is stored in `dsgen.json`, so its fields are a format."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from dsgen.decision import Decision
from dsgen.options import Color, Resize
from dsgen.plan.spec import Normalisation, Preprocessing


@dataclass(frozen=True)
class Calibration:
    made_for: str
    """The input's size and preprocessing, with which the ranges change."""
    ranges: Mapping[str, float]
    """The largest input of each layer that runs in INT8, by the name of its weights."""
    summary: str


@dataclass(frozen=True, kw_only=True)
class TuningResult:
    model_sha256: str = ""
    fingerprint: str = ""
    """Of the pictures and their labels."""
    family: Decision[str] | None = None
    task: str | None = None
    classes: int | None = None
    color: Decision[Color] | None = None
    normalisation: Decision[Normalisation] | None = None
    """With its channels in the order of `order`."""
    order: Color = "rgb"
    resize: Decision[Resize] | None = None
    overflows: tuple[str, ...] = ()
    """Tensors too large for FP16."""
    calibration: Calibration | None = None
    notes: tuple[str, ...] = ()

    def applied_to(self, prior: Preprocessing) -> Preprocessing:
        """A flag always wins."""
        color = prior.color if prior.color.origin == "flag" else self.color or prior.color
        numbers = prior.normalisation
        if numbers.origin != "flag":
            order = self.order if self.normalisation else prior.color.value
            numbers = self.normalisation or numbers
            numbers = replace(numbers, value=numbers.value.reordered(order, color.value))
        resize = prior.resize if prior.resize.origin == "flag" else self.resize or prior.resize
        return replace(prior, color=color, normalisation=numbers, resize=resize)
