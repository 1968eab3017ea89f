"""All that is known of a prepared model. It does not depend on the model's place in a pipeline.

`dsgen.json` stores these values, so a new field needs a default.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from statistics import fmean

from dsgen.decision import Decision
from dsgen.decoding.route import Decoder, Postprocessing
from dsgen.deepstream.vocabulary import NetworkType
from dsgen.graph.verdict import Proof
from dsgen.model.info import BatchRange
from dsgen.model.tensors import TensorInfo
from dsgen.options import Color, Layout, Resize, Task
from dsgen.sidecars.contents import Names


@dataclass(frozen=True)
class Normalisation:
    """The model wants `(pixel - offsets[c]) * factors[c]`, with pixels from 0 to 255."""

    offsets: tuple[float, ...]
    factors: tuple[float, ...]

    def reordered(self, old: Color, new: Color) -> "Normalisation":
        return self if old == new else Normalisation(self.offsets[::-1], self.factors[::-1])

    @property
    def factor(self) -> float:
        """nvinfer's one factor for all channels."""
        return self.factors[0] if len(set(self.factors)) == 1 else fmean(self.factors)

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
class Overflow:
    """The layers that FP16 would ruin."""

    layers: tuple[str, ...]
    reason: str
    is_widespread: bool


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
    changes: tuple[str, ...] = ()
    proof: Proof | None = None
    notes: tuple[str, ...] = ()

    @property
    def is_engine(self) -> bool:
        return self.engine_batch is not None

    @property
    def fed_layout(self) -> Layout:
        return self.layout.value if self.is_engine else "NCHW"

    @property
    def finds_objects(self) -> bool:
        kinds = (NetworkType.DETECTOR, NetworkType.INSTANCE_SEGMENTATION)
        return self.spec.postprocessing.network_type in kinds

    def noted(self, *notes: str) -> "Network":
        return replace(self, notes=(*self.notes, *notes))
