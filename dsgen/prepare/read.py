"""A model's file, of either kind."""

from pathlib import Path

from dsgen.model.info import ModelInfo
from dsgen.model.sniff import model_kind


def read_model(path: Path) -> ModelInfo:
    """Each kind has its own reader, and pays only for that one."""
    if model_kind(path) == "engine":
        from dsgen.engine.backend import inspect_engine

        return inspect_engine(path)
    from dsgen.model.onnx.read import read_onnx

    return read_onnx(path)
