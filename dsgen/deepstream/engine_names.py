"""The name under which nvinfer saves an engine that it has built."""

import re
from typing import NamedTuple

_NAME = re.compile(r"(.*)_b(\d{1,9})_((?:gpu|dla)\d+)_(fp32|fp16|int8|best)\.engine", re.DOTALL)


def built_precision(asked: str, has_ranges: bool) -> str:
    """Without a calibration cache nvinfer falls back to FP16, and names its engine so."""
    return "fp16" if asked in ("int8", "best") and not has_ranges else asked


class EngineName(NamedTuple):
    model: str
    batch: int
    device: str
    precision: str
    """The one after nvinfer's fall-back."""

    @classmethod
    def of(cls, model: str, batch: int, precision: str, gpu: int, dla: int | None) -> "EngineName":
        return cls(model, batch, f"gpu{gpu}" if dla is None else f"dla{dla}", precision)

    @classmethod
    def parse(cls, name: str) -> "EngineName | None":
        found = _NAME.fullmatch(name)
        return found and cls(found[1], int(found[2]), found[3], found[4])

    def __str__(self) -> str:
        return f"{self.model}_b{self.batch}_{self.device}_{self.precision}.engine"
