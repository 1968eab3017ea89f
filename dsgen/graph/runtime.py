"""Running a `Graph` on the CPU with onnxruntime."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from dsgen.errors import DsgenError
from dsgen.graph.builder import Array
from dsgen.model.graph import Graph
from dsgen.model.onnx.schema import pb
from dsgen.model.onnx.write import to_proto, value_info
from dsgen.model.tensors import NUMPY_TYPES, TYPE_CODES, TensorInfo

# Set before it loads: otherwise it keeps an id and a database under the user's home.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime as ort

_FEED_FROM_BYTES = 4096
_EMBEDDED_BYTES = 1 << 30  # half of protobuf's limit
# Newer IR versions only add element types, but onnxruntime refuses a number that it has not seen.
_SAFE_IR_VERSION = 10


class CannotRun(Exception):
    """onnxruntime could not load or run the graph."""

    @property
    def lacks_operator(self) -> bool:
        """Whether the runtime, not the model, is at fault."""
        pattern = "not a registered function/op|NOT_IMPLEMENTED|No Op registered|official support"
        return re.search(pattern, str(self)) is not None


class Session:
    """A graph, run as written.

    Weights are fed like inputs, so that every session shares one copy of them and starts at once.
    An `optimised` session starts later and then runs faster.
    """

    def __init__(self, graph: Graph, *, optimised: bool = False) -> None:
        used = {*graph.consumers, *(output.name for output in graph.outputs)}
        constants = {name: value for name, value in graph.constants.items() if name in used}
        fed = {n: c for n, c in constants.items() if c.is_numpy and c.nbytes >= _FEED_FROM_BYTES}
        if optimised and sum(value.nbytes for value in fed.values()) < _EMBEDDED_BYTES:
            fed = {}
        # Declared output shapes are often stale, and onnxruntime would hold the graph to them.
        outputs = tuple(replace(output, shape=None) for output in graph.outputs)
        bare = replace(graph, outputs=outputs, ir_version=min(graph.ir_version, _SAFE_IR_VERSION))
        model = to_proto(bare, (name for name in constants if name not in fed))
        for name, value in fed.items():
            dtype = NUMPY_TYPES[value.type_code][0]
            model.graph.input.append(value_info(TensorInfo(name, dtype, value.shape)))
        self._weights = {name: value.array for name, value in fed.items()}
        self._outputs = [output.name for output in graph.outputs]
        self._session = _loaded(model, optimised)

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        try:
            values = self._session.run(None, {**self._weights, **inputs})
        except Exception as error:  # onnxruntime's errors share no narrower base class
            raise CannotRun(_gist(error)) from error
        results = dict(zip(self._outputs, values, strict=True))
        for name, value in results.items():
            if not isinstance(value, np.ndarray) or value.dtype.name not in TYPE_CODES:
                raise DsgenError(
                    f"'{name}' is not a tensor of numbers, which is all that TensorRT gives",
                    "export the model with its scores as the output, not labels, lists or maps",
                )
        return results


def _loaded(model: "pb.ModelProto", optimised: bool) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.log_severity_level = 4
    if optimised:
        # Integer kernels round in their own way, which says nothing about TensorRT's.
        options.add_session_config_entry("session.disable_quant_qdq", "1")
    else:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        # Shape nodes run first, so that a trace need not keep every tensor until its end.
        options.execution_order = ort.ExecutionOrder.PRIORITY_BASED
        options.enable_mem_pattern = False  # each batch size is run about once
        options.enable_cpu_mem_arena = False  # it would keep each session's peak for good
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    except Exception as error:
        # onnx is often an opset ahead of onnxruntime. An operator that is new in it still fails.
        newest = re.search(r"domain ai\.onnx is till opset (\d+)", str(error))
        (standard,) = (entry for entry in model.opset_import if not entry.domain)
        if not newest or standard.version <= int(newest[1]):
            raise CannotRun(_gist(error)) from error
        standard.version = int(newest[1])
        return _loaded(model, optimised)


def _gist(error: Exception) -> str:
    """onnxruntime's message without its source locations and C++ signatures."""
    text = " ".join(str(error).split())
    text = re.sub(r"^\[ONNXRuntimeError\] : \d+ : (FAIL : |RUNTIME_EXCEPTION : )?", "", text)
    text = re.sub(r"\S+\.(?:cc|h):\d+ (?:.*? was false\. |.*?\) (?:const )?)?", "", text)
    return text.replace("Non-zero status code returned while running ", "")[:400]
