"""What goes into recognising a model, and what comes out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dsgen.decision import Decision, Origin
from dsgen.model.graph import Graph
from dsgen.model.tensors import TensorInfo
from dsgen.nvinfer.releases import Release
from dsgen.nvinfer.vocabulary import NetworkType
from dsgen.options import Color, ModelOptions, Resize, Task

if TYPE_CHECKING:
    from dsgen.graph.builder import Builder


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
class SideFiles:
    """What lies beside a model, already parsed."""

    config: Mapping[str, Any] = field(default_factory=dict)
    """The `config.json` of transformers or timm."""
    preprocessor: Mapping[str, Any] = field(default_factory=dict)
    given_labels: LabelSource | None = None
    """From `--labels`."""
    found_labels: tuple[LabelSource, ...] = ()
    paths: tuple[Path, ...] = ()
    """The files beside the model that were read. The file of `--labels` is not among them."""
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Evidence:
    """All that is known about a model. Shapes describe one image: they have no batch axis."""

    input: TensorInfo
    """Its shape is (channels, height, width) whatever the layout; its type is the exporter's."""
    outputs: tuple[TensorInfo, ...]
    metadata: Mapping[str, str]
    graph: Graph | None
    """For clues. None for an engine, which also cannot be given a decoder."""
    side_files: SideFiles
    options: ModelOptions
    release: Release
    other_inputs: tuple[TensorInfo, ...] = ()
    """An engine's inputs besides the image. A generated parser fills those that it knows."""


@dataclass(frozen=True)
class Identity:
    """What a model is, as far as its description tells."""

    family: str | None = None
    task: Task | None = None
    classes: int | None = None
    ambiguity: str | None = None
    """The readings that remain, each with the flag that chooses it."""


@dataclass(frozen=True)
class Normalisation:
    """The model wants `(pixel - offsets[c]) * factors[c]`, with pixels from 0 to 255."""

    offsets: tuple[float, ...]
    factors: tuple[float, ...]


@dataclass(frozen=True)
class Preprocessing:
    color: Decision[Color]
    normalisation: Decision[Normalisation]
    resize: Decision[Resize]


@dataclass(frozen=True)
class GeneratedParser:
    """A C++ parser that the bundle carries as source."""

    template: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True)
class Postprocessing:
    """How nvinfer reads the final outputs."""

    network_type: NetworkType
    summary: str
    """One phrase for the user, such as "the stock TfSSD parser, then NMS"."""
    properties: Mapping[str, int | float | str] = field(default_factory=dict)
    """`[property]` keys: the parser's function, the class count, clustering, thresholds."""
    class_attributes: Mapping[str, int | float] = field(default_factory=dict)
    """`[class-attrs-all]` keys."""
    stock_library: bool = False
    """Whether the parser is in DeepStream's `libnvds_infercustomparser.so`."""
    generated: GeneratedParser | None = None


@dataclass(frozen=True)
class Decoder:
    """Nodes that turn the model's outputs into what the parser reads."""

    summary: str
    """One phrase for the user, such as "added a Softmax"."""
    append: Callable[["Builder"], Mapping[str, TensorInfo]]
    """Gets a graph of opset 11 or later whose outputs have the batch on axis 0.

    Returns every output of the new graph, as `Builder.finish` takes them.
    """


@dataclass(frozen=True)
class Reading:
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
