"""How the doctor's comparison of outputs judges rounding, and how it judges faults.

python benchmarks/doctor_limits.py PICTURE MODEL.onnx...

FP16 is imitated by rounding the weights and each layer's result. A GPU fuses layers, and so
rounds less often, but it may also add up in FP16, which this does not.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

import dsgen
from dsgen.deepstream.reader import read_configs
from dsgen.deepstream.releases import NEWEST_KNOWN
from dsgen.diagnosis.outputs import LIMITS, largest_difference, reference, variants
from dsgen.graph.dependence import image_dependent
from dsgen.model.graph import Node
from dsgen.model.onnx.read import read_graph
from dsgen.model.tensors import TYPE_CODES

ROUNDED = {"Conv", "ConvTranspose", "Gemm", "MatMul", "Sigmoid", "Softmax", "Relu", "Exp"}


def rounded(graph):
    def through_half(source, result):
        half, single = ({"to": TYPE_CODES[name]} for name in ("float16", "float32"))
        yield Node("Cast", (source,), (f"{result}/half",), half)
        yield Node("Cast", (f"{result}/half",), (result,), single)

    nodes, dependent = [], image_dependent(graph)
    for number, node in enumerate(graph.nodes):
        if node.op in ROUNDED and node.outputs[0] in dependent:
            inputs = [name and f"{name}/for{number}.{n}" for n, name in enumerate(node.inputs)]
            for source, result in zip(node.inputs, inputs, strict=True):
                nodes += through_half(source, result) if source else ()
            nodes.append(replace(node, inputs=tuple(inputs), outputs=(f"exact{number}",)))
            nodes += through_half(f"exact{number}", node.outputs[0])
        else:
            nodes.append(node)
    return replace(graph, nodes=tuple(nodes))


def shares(model, picture, folder):
    bundle = dsgen.generate(model, folder, engine="skip").bundles[0]
    config = read_configs(bundle.config, NEWEST_KNOWN)[0].config
    graph = read_graph(config.file("onnx-file"))
    image = graph.inputs[0]
    inputs = {image.name: variants(picture, image.shape[1:], config)}
    expected = reference(graph, inputs)
    mixed_up = {name: np.roll(values, 1, axis=0) for name, values in expected.items()}
    results = reference(rounded(graph), inputs), mixed_up
    return [largest_difference(graph, expected, got).share for got in results]


if __name__ == "__main__":
    print(f"The limit is {LIMITS['fp16']}.\n\n| Model | FP16 | Batch mixed up |\n|---|---|---|")
    for model in map(Path, sys.argv[2:]):
        with tempfile.TemporaryDirectory() as scratch:
            try:
                found = shares(model, Image.open(sys.argv[1]).convert("RGB"), Path(scratch, "out"))
                print(f"| {model.stem} | {found[0]:.3f} | {found[1]:.2f} |", flush=True)
            except dsgen.DsgenError:
                print(f"| {model.stem} | refused | |", flush=True)
