"""All that is known of a prepared model. It does not depend on the model's place in a pipeline.

`dsgen.json` stores these values, so a new field needs a default.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from dsgen.decision import Decision
from dsgen.decoding.edges import Padding
from dsgen.decoding.route import Decoder, Postprocessing
from dsgen.deepstream.vocabulary import NetworkType
from dsgen.graph.verdict import Proof
from dsgen.model.info import BatchRange
from dsgen.model.tensors import TensorInfo
from dsgen.options import Color, Layout, Resize, Task
from dsgen.sidecars.contents import Names
from dsgen.sidecars.training import Crop, Training

_WIDE = 16 / 9


def for_each(values: tuple[float, ...], channels: int) -> tuple[float, ...]:
    return values if len(values) in (0, channels) else (sum(values) / len(values),) * channels


@dataclass(frozen=True)
class Normalisation:
    """The model wants `(pixel - offsets[c]) * factors[c]`, with pixels from 0 to 255."""

    offsets: tuple[float, ...]
    factors: tuple[float, ...]

    @classmethod
    def of(cls, training: Training, channels: int) -> "Normalisation":
        means, deviations = (for_each(v, channels) for v in (training.mean, training.std))
        offsets = tuple(mean / training.scale for mean in means)
        return cls(offsets, tuple(training.scale / std for std in deviations))

    def reordered(self, old: Color, new: Color) -> "Normalisation":
        return self if old == new else Normalisation(self.offsets[::-1], self.factors[::-1])

    @property
    def factor(self) -> float:
        """nvinfer's one factor for all channels."""
        factors = self.factors
        return factors[0] if len(set(factors)) == 1 else math.fsum(factors) / len(factors)

    @property
    def channel_factors(self) -> tuple[float, ...] | None:
        """What is left for the graph to do, where the channels differ."""
        return tuple(f / self.factor for f in self.factors) if len(set(self.factors)) > 1 else None

    def with_one_factor(self) -> "Normalisation":
        return replace(self, factors=(self.factor,) * len(self.factors))

    def __str__(self) -> str:
        def listed(values: tuple[float, ...]) -> str:
            texts = [f"{value:.4g}" for value in values]
            return texts[0] if len(set(texts)) == 1 else f"[{', '.join(texts)}]"

        pixel = f"(pixel - {listed(self.offsets)})" if any(self.offsets) else "pixel"
        if set(self.factors) == {1}:
            return pixel if any(self.offsets) else "pixels from 0 to 255"
        return f"{pixel} / {listed(tuple(1 / factor for factor in self.factors))}"


@dataclass(frozen=True)
class Preprocessing:
    color: Decision[Color]
    normalisation: Decision[Normalisation]
    resize: Decision[Resize]
    fill: tuple[float, ...] = ()
    """A letterbox's padding, as a pixel value for each channel. Empty for nvinfer's black."""
    crop: Crop = field(default_factory=Crop)
    mix: tuple[tuple[float, ...], ...] = ()
    """For each of the model's channels, the weights of the three that it is fed and a constant."""
    swaps: bool = False
    """The model takes BGR, but is fed RGB, to which all other fields refer."""

    def __str__(self) -> str:
        fill = f" with {self.fill_text}" * any(self.fill)
        levels = "mixed colours" if self.mix else f"{self.color.value}, {self.normalisation.value}"
        return f"{levels}, {self.resize.value}{fill}"

    @property
    def fill_text(self) -> str:
        return ", ".join(dict.fromkeys(f"{value:g}" for value in self.fill))

    @property
    def fed_resize(self) -> Resize:
        """What nvinfer itself does."""
        if self.resize.value != "crop":
            return self.resize.value
        return "letterbox-top-left" if self.crop.keeps_proportions else "stretch"

    def fed_size(self, size: tuple[int, int]) -> tuple[int, int]:
        """For a crop, nvinfer feeds more than the model takes: enough for a frame of 16:9."""
        if self.resize.value != "crop":
            return size
        scaled = self.crop.scaled or size
        return (
            (2 * math.ceil(max(scaled) * _WIDE / 2),) * 2 if self.crop.keeps_proportions else scaled
        )

    def padding(self, margin: float = 0) -> Padding | None:
        numbers = self.normalisation.value
        black = tuple(-o * f for o, f in zip(numbers.offsets, numbers.factors, strict=True))
        return None if self.fed_resize == "stretch" else Padding(black, numbers.factors, margin)

    def fed_as_rgb(self) -> "Preprocessing":
        if self.color.value != "bgr":
            return self
        reason = f"the graph makes it BGR, which is {self.color.reason or 'given'}"
        numbers = self.normalisation
        return replace(
            self,
            color=replace(self.color, value="rgb", reason=reason),
            normalisation=replace(numbers, value=numbers.value.reordered("bgr", "rgb")),
            fill=self.fill[::-1],
            swaps=True,
        )


@dataclass(frozen=True)
class ModelSpec:
    """What a model's tensors mean, and what DeepStream needs to make use of them."""

    family: Decision[str]
    task: Task
    classes: int | None
    labels: Decision[Names]
    preprocessing: Preprocessing
    postprocessing: Postprocessing
    decoder: Decoder | None = None
    assumptions: Mapping[str, Decision[str]] = field(default_factory=dict)
    """Further decisions, under the name of the option that overrides each."""
    notes: tuple[str, ...] = ()

    @property
    def levels(self) -> Normalisation:
        return self.preprocessing.normalisation.value


@dataclass(frozen=True)
class Feed:
    """The picture that nvinfer makes."""

    size: tuple[int, int]
    resize: Resize


@dataclass(frozen=True)
class Overflow:
    """The layers that FP16 would ruin."""

    layers: tuple[str, ...]
    reason: str
    is_widespread: bool
    extent: str = "in most layers"


@dataclass(frozen=True, kw_only=True)
class Network:
    """The model that is deployed."""

    name: str
    input_name: str
    channels: int
    size: Decision[tuple[int, int]]
    layout: Decision[Layout]
    """Of the user's file. A rewritten model is always NCHW."""
    spec: ModelSpec
    outputs: tuple[TensorInfo, ...] = ()
    engine_batch: BatchRange | None = None
    """Set where the user's file is an engine, which is taken as it is."""
    quantised: bool = False
    overflow: Overflow | None = None
    tensor_dims: tuple[int, ...] | None = None
    """Set where the input is not a picture: its shape without the batch."""
    outer: Feed | None = None
    """Set where the graph cuts the model's picture out of another: by tiles, or by alignment."""
    changes: tuple[str, ...] = ()
    proof: Proof | None = None
    notes: tuple[str, ...] = ()

    @property
    def is_engine(self) -> bool:
        return self.engine_batch is not None

    @property
    def feed(self) -> Feed:
        chosen = self.spec.preprocessing
        return self.outer or Feed(chosen.fed_size(self.size.value), chosen.fed_resize)

    @property
    def fed_layout(self) -> Layout:
        return self.layout.value if self.is_engine else "NCHW"

    @property
    def finds_objects(self) -> bool:
        kinds = (NetworkType.DETECTOR, NetworkType.INSTANCE_SEGMENTATION)
        return self.spec.postprocessing.network_type in kinds

    def noted(self, *notes: str) -> "Network":
        return replace(self, notes=(*self.notes, *notes))
