"""Helpers for tests: small models, and the reference material beside the checkout."""

from configparser import ConfigParser
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
import pytest
import yaml
from onnx import numpy_helper, parser

from dsgen.engine.preflight import preflight
from dsgen.engine.request import BuildRequest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared is absent")


def save_model(path, text, opset=13, metadata=None, **weights):
    """Save a graph written in ONNX's text syntax. Lists of ints become int64, others float32."""
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> {text}')
    for name, values in weights.items():
        array = np.asarray(values)
        if array.dtype == np.float64:
            array = array.astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(array, name))
    onnx.helper.set_model_props(model, metadata or {})
    onnx.save(model, path)
    return Path(path)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def run_model(path, images):
    """A model's outputs by name, straight from onnxruntime."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    feed = images if isinstance(images, dict) else {session.get_inputs()[0].name: images}
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feed), strict=True))


def assert_builds(path, batch=4):
    """In TensorRT-RTX, which is a real parser and builder."""
    pytest.importorskip("tensorrt_rtx")
    (image,) = onnx.load(path, load_external_data=False).graph.input
    inputs = {image.name: tuple(dim.dim_value for dim in image.type.tensor_type.shape.dim[1:])}
    path = Path(path)
    request = BuildRequest(onnx=path, engine=path.with_suffix(".rtx"), inputs=inputs, batch=batch)
    assert (verdict := preflight(request)).status == "passed", verdict.note


def read_config(path):
    """A generated txt or YAML config as text values by group, read without dsgen."""
    if str(path).endswith(".yml"):
        return yaml.load(Path(path).read_text(), yaml.BaseLoader)
    config = ConfigParser(interpolation=None)
    config.optionxform = str
    config.read_string(Path(path).read_text())
    return {name: dict(config[name]) for name in config.sections()}


def contents(folder):
    """Every file under a folder, with its bytes."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
