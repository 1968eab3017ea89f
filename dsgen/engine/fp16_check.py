"""Some models work in FP32 and find almost nothing in FP16, so a new engine is run on a test."""

import base64
import hashlib
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import cast

from dsgen.deepstream.infer.config import InferConfig
from dsgen.disk.files import sha256
from dsgen.engine.backend import Backend
from dsgen.engine.comparing import LIMITS, input_of, largest_difference
from dsgen.engine.from_config import BuildJob
from dsgen.engine.request import BuildRequest
from dsgen.engine.running import run_engine
from dsgen.engine.verdict import first_error
from dsgen.errors import DsgenError
from dsgen.graph.dependence import image_dependent
from dsgen.model.graph import Graph
from dsgen.model.onnx.constants import weights_of
from dsgen.model.onnx.read import read_graph

TEST_NAME = "test_outputs.json"
_INPUT_KEYS = ("network-input-order", "model-color-format", "offsets", "net-scale-factor")
_DELICATE = re.compile(
    r"\w+(?<!Batch)Normalization|(Log)?Softmax|Reduce(Mean|L2|SumSquare)|Pow|Sqrt|Exp|Log|GridSample"
)


class WrongInFp16(DsgenError):
    def __init__(self, fault: str, request: BuildRequest) -> None:
        cause = f"the engine's results are wrong in FP16: {fault}"
        super().__init__(cause, "set `network-mode=0`, and name the fp32 engine")
        self.layers = [n for n in _delicate(request.onnx) if n not in request.layer_precisions]
        """Those to try in FP32 next. None are left where the whole model needs it."""


def stored_test(config: InferConfig, job: BuildJob, folder: Path) -> str:
    """A made-up input with its outputs, as JSON; empty where the CPU cannot tell them.

    The one in `folder` stays while it fits, since another CPU gives other last digits.
    """
    request, graph = job.request, cast(Graph, job.model.graph)
    is_packed = any(re.search(r"^int8|\d$", form) for form in request.output_formats.values())
    if request.calibration or is_packed or len(graph.inputs) != 1:
        return ""
    files = request.onnx, *weights_of(job.model)
    facts = [*map(sha256, files), dict(request.inputs), *(config[key] for key in _INPUT_KEYS)]
    key = hashlib.sha256(json.dumps(facts).encode()).hexdigest()
    with suppress(OSError, ValueError, LookupError, TypeError, zlib.error):
        test = json.loads((folder / TEST_NAME).read_bytes())
        if test["key"] == key and input_of(test):
            return json.dumps(test)
    from dsgen.engine.reference import liveliest, made_up_picture, reference, tables, variants
    from dsgen.graph.runtime import CannotRun

    (image,) = graph.inputs
    fed = variants(made_up_picture(), request.inputs[image.name], config).astype(image.dtype)
    try:
        runs = reference(graph, {image.name: fed})
    except (CannotRun, DsgenError):
        return ""
    chosen = liveliest(runs)
    packed = base64.b64encode(zlib.compress(fed[chosen].tobytes())).decode()
    return json.dumps({"key": key, "tables": list(tables(graph, runs, chosen)), "input": packed})


def check_outputs(text: str, request: BuildRequest, backend: Backend) -> Iterator[str]:
    """Yields notes. An engine that is wrong, and has FP16 to give up, is refused."""
    if not text:
        yield from ["FP16 was not checked: the CPU cannot tell the right outputs"] * request.fp16
        return
    test, batch, lines = json.loads(text), request.min_batch, list[str]()
    inputs = dict.fromkeys(request.inputs, input_of(test) * batch)
    outputs = run_engine(replace(request, batch=batch), backend, inputs, lines.append)
    try:
        share, words = largest_difference(test["tables"], outputs or {}, batch)
    except LookupError as error:
        why = first_error("\n".join(lines)) if outputs is None else error
        yield f"the engine's outputs were not checked: {why}"
        return
    if share > LIMITS["int8" if request.int8 else "fp16"]:
        if request.fp16:
            raise WrongInFp16(words, request)
        yield f"even without FP16, {words}; run `dsgen doctor`"


def _delicate(model: Path) -> Iterator[str]:
    """Norms, softmax and the like, with what they divide, where a config can name them."""
    graph = read_graph(model)
    dependent, counts = image_dependent(graph), Counter(node.name for node in graph.nodes)
    for node in (node for node in graph.nodes if node.outputs[0] in dependent):
        decisive = graph.maker(node.input(1), ("Clip", "Expand")) if node.op == "Div" else node
        is_plain = counts[node.name] == 1 and re.fullmatch(r"[\w/.][\w/.-]*", node.name, re.ASCII)
        if decisive and _DELICATE.fullmatch(decisive.op) and is_plain:
            yield node.name
