"""Everything that decides an engine, whichever back end builds it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from dsgen.model.info import ShapeRange

BuildPrecision = Literal["fp16", "fp32", "int8", "best"]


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
