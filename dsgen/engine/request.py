"""Everything that decides an engine, whichever back end builds it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from dsgen.deepstream.releases import Version
from dsgen.errors import DsgenError
from dsgen.model.info import ShapeRange

BuildPrecision = Literal["fp16", "fp32", "int8", "best"]


class CannotBuildHere(DsgenError):
    """The request is sound, but this machine's TensorRT cannot carry it out."""


@dataclass(frozen=True, kw_only=True)
class BuildRequest:
    onnx: Path
    engine: Path
    inputs: Mapping[str, tuple[int, ...]]
    """Each input's shape for one image, that is, without the batch axis."""
    batch: int
    precision: BuildPrecision = "fp16"
    gpu: int = 0
    dla: int | None = None
    calibration: Path | None = None
    plugins: tuple[Path, ...] = ()
    timing_cache: Path | None = None
    workspace_mib: int | None = None
    strongly_typed: bool = False
    quantised: bool = False
    """The model has Q/DQ nodes, which TensorRT 8 refuses unless INT8 is on."""
    static: bool = False
    """The model fixes every dimension, its batch at `batch`, and so takes no profile."""
    layer_precisions: Mapping[str, str] = field(default_factory=dict)
    """`fp32`, `fp16` or `int8`, by the name of a layer, which is that of its ONNX node."""
    layer_devices: Mapping[str, str] = field(default_factory=dict)
    """`gpu` or `dla`, for the layers that run elsewhere than the rest."""
    output_formats: Mapping[str, str] = field(default_factory=dict)
    """Such as `fp16:chw`. Empty, or with every output in the model's order, as trtexec needs."""
    typed: bool = False
    """The model's own types are already those that the fields above ask for."""
    seconds: float | None = None
    """The time limit of the build."""

    @property
    def min_batch(self) -> int:
        """As in nvinfer, a DLA gets one batch size only."""
        return self.batch if self.static or self.dla is not None else 1

    @property
    def profile(self) -> dict[str, ShapeRange]:
        return {
            name: ShapeRange((self.min_batch, *shape), (self.batch, *shape), (self.batch, *shape))
            for name, shape in self.inputs.items()
        }

    @property
    def int8(self) -> bool:
        return self.quantised or self.precision in ("int8", "best")

    @property
    def fp16(self) -> bool:
        """Whether layers may use FP16: also those that Q/DQ nodes leave out, and all on a DLA."""
        if self.precision == "int8":
            return self.calibration is None
        return self.precision != "fp32" or self.dla is not None

    def is_strongly_typed(self, tensorrt: Version) -> bool:
        """Whether the builder takes every type from the model, and none from a flag."""
        return tensorrt >= (11,) or (self.strongly_typed and tensorrt >= (10,))

    def needs_typed_model(self, tensorrt: Version) -> bool:
        """Whether FP16 must be written into the model. Casts would part Q/DQ from their layers."""
        is_open = not (self.typed or self.quantised or self.calibration)
        return self.fp16 and is_open and self.is_strongly_typed(tensorrt)

    def check_can_be_typed(self, tensorrt: Version) -> None:
        """Refuse what no copy of the model can tell a strongly typed builder."""
        if self.typed or not self.is_strongly_typed(tensorrt):
            return
        if self.calibration:
            raise CannotBuildHere(
                "TensorRT 11, like any strongly typed build, cannot use a calibration cache",
                "quantise the model, so that it has Q/DQ nodes, or use fp16",
            )
        converts = self.needs_typed_model(tensorrt)
        possible = {"fp32", "fp16"} if converts else {"fp32"}
        has_other_layers = not possible.issuperset(self.layer_precisions.values())
        if self.output_formats or has_other_layers or (converts and self.layer_devices):
            key = "output-io-formats" if self.output_formats else "layer-device-precision"
            raise CannotBuildHere(
                f"TensorRT 11, like any strongly typed build, cannot apply this `{key}`",
                "remove the key, and give the model itself these types",
            )

    def check_types(self, tensorrt: Version) -> None:
        """A strongly typed builder ignores the flags, and the engine would belie its name."""
        self.check_can_be_typed(tensorrt)
        if self.needs_typed_model(tensorrt):
            raise CannotBuildHere(
                "this TensorRT has no FP16 flag, so the precision must be written into the model",
                "install dsgen here and run `dsgen build`, or generate with --precision fp32",
            )
