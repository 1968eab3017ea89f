"""`dsgen inspect`: what a model is, and what stands in DeepStream's way. Nothing is run."""

from pathlib import Path

from dsgen.options import Layout, ModelOptions, StrPath
from dsgen.prepare.describe import Inspection, describe
from dsgen.prepare.read import read_model


def inspect(model: StrPath, *, layout: Layout | None = None) -> Inspection:
    """Describe an ONNX file or a TensorRT engine."""
    options = ModelOptions(layout=layout)
    return describe(read_model(Path(model)), options)
