"""How a model's outputs get into DeepStream's metadata."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from dsgen.deepstream.vocabulary import NetworkType
from dsgen.model.tensors import TensorInfo

if TYPE_CHECKING:
    from dsgen.graph.builder import Builder

Value = int | float | str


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
    properties: Mapping[str, Value] = field(default_factory=dict)
    """`[property]` keys: the parser's function, the class count, clustering, thresholds."""
    class_attributes: Mapping[str, int | float] = field(default_factory=dict)
    """`[class-attrs-all]` keys."""
    stock_library: bool = False
    """Whether the parser is in DeepStream's `libnvds_infercustomparser.so`."""
    generated: GeneratedParser | None = None
    dropped_classes: tuple[int, ...] = ()
    has_attributes: bool = False
    """Whether each class has an output of its own, and so a line of the label file."""

    own_classes: tuple[tuple[str, int], ...] = ()
    """Where classes are merged: each of the model's own, with its new id."""

    @property
    def compiled_in(self) -> dict[str, Any]:
        """What `preview` and `evaluate` must know of a parser or a decoder, and no config says."""
        values = self.generated.parameters if self.generated else {}
        known = {k: v for k, v in values.items() if k in ("iou", "max_objects", "merges")}
        return known | ({"own_classes": self.own_classes} if self.own_classes else {})


class Decoder:
    """Nodes that turn the model's outputs into what the parser reads."""

    def __init__(self, summary: str, append: Callable[["Builder"], Mapping[str, TensorInfo]]):
        self.summary = summary
        """One phrase for the user, such as "added a Softmax"."""
        self.append = append
        """Gets a batched graph of opset 11 or later, and gives `Builder.finish` its outputs."""


@dataclass(frozen=True)
class Route:
    postprocessing: Postprocessing
    decoder: Decoder | None = None
    notes: tuple[str, ...] = ()
