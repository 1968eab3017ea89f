"""Whether TensorRT parses and builds a model, asked of TensorRT-RTX, which needs no GPU."""

import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from dsgen.deepstream.releases import NEWEST_KNOWN, Release, dotted
from dsgen.engine.python_api import PythonApi
from dsgen.engine.request import BuildRequest
from dsgen.engine.verdict import batch_faults, fatal_warning, first_error
from dsgen.errors import DsgenError
from dsgen.model.onnx.read import read_graph
from dsgen.model.ops import ONLY_RTX_LACKS

_MODULE = "tensorrt_rtx"
_LIKE_RTX = (10, 16)
"""TensorRT-RTX parses what an older TensorRT does not, and so cannot speak for one."""


@dataclass(frozen=True)
class Preflight:
    status: Literal["passed", "inconclusive", "skipped"]
    note: str
    """One phrase for the user."""


def preflight(request: BuildRequest, release: Release = NEWEST_KNOWN) -> Preflight:
    """Build the request's model and profile, and keep nothing. A refusal raises `DsgenError`."""
    if find_spec(_MODULE) is None:
        return Preflight("skipped", "TensorRT-RTX, the `preflight` extra, is not installed")
    plain = BuildRequest(
        onnx=request.onnx,
        engine=request.engine,
        inputs=request.inputs,
        batch=request.batch,
        precision="fp32",
        static=request.static,
    )
    lines: list[str] = []
    rtx = PythonApi(Path(sys.executable), (), _MODULE)
    answer = rtx.work("build", plain, lines.append, engine=None)
    log = "\n".join(lines)
    if answer.get("built"):
        shapes = {
            name: tuple(dim if dim >= 0 else None for dim in dims)
            for name, dims in answer["outputs"].items()
        }
        if fault := fatal_warning(log) or next(iter(batch_faults(request, shapes)), None):
            raise DsgenError(fault, "export the model again, with a dynamic batch")
        if release.oldest_tensorrt < _LIKE_RTX:
            note = f"TensorRT-RTX builds the model, but DeepStream {release} has the older "
            return Preflight("inconclusive", f"{note}TensorRT {dotted(release.oldest_tensorrt)}")
        return Preflight("passed", "TensorRT-RTX parses and builds the model")
    if "Start parsing" not in log or "TensorRT crashed" in log or "[E] Killed" in log:
        return Preflight("skipped", f"TensorRT-RTX does not run here: {first_error(log)}")
    refused = set(filter(None, answer.get("operators", ()))) or read_graph(request.onnx).ops
    lacking = {op for op in refused if op in ONLY_RTX_LACKS or op.endswith("_TRT")}
    if answer.get("operators") and request.plugins and "Plugin not found" in log:
        lacking = set(refused)
    if lacking and (lacking == refused or not answer.get("operators")):
        return Preflight(
            "inconclusive",
            f"TensorRT-RTX lacks {', '.join(sorted(lacking))}, which DeepStream's TensorRT has",
        )
    raise DsgenError(
        f"TensorRT cannot build the model: {first_error(log)}",
        "change that part of the model, or go on unchecked with --engine skip",
    )
