"""Compiling generated parsers with g++, and calling them."""

import ctypes as c
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from dsgen.render.parser import SOURCE, render_parser

ABI = Path(__file__).parent / "abi"
FLAGS = ["-std=c++14", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", f"-I{ABI}"]
TYPES = ["float32", "float16", "int8", "int32", "int64", "uint8"]
CALLERS = {0: "call_detector", 1: "call_classifier", 2: "call_segmentation", 3: "call_masks"}
Report = c.CFUNCTYPE(None, c.POINTER(c.c_float), c.POINTER(c.c_float), c.c_char_p)

needs_compiler = pytest.mark.skipif(
    not (shutil.which("g++") and shutil.which("make")), reason="g++ or make is absent"
)


class Layer(c.Structure):
    _fields_ = (
        ("type", c.c_int),
        ("dims", c.c_uint * 9),
        ("size", c.c_uint),
        ("binding", c.c_int),
        ("name", c.c_char_p),
        ("buffer", c.c_void_p),
        ("is_input", c.c_int),
    )


class Call(c.Structure):
    _fields_ = (
        ("function", c.c_void_p),
        ("layers", c.POINTER(Layer)),
        ("layer_count", c.c_uint),
        ("classes", c.c_uint),
        ("threshold", c.c_float),
        ("network", c.c_uint * 3),
        ("report", Report),
        ("class_map", c.c_void_p),
    )


@dataclass
class Found:
    class_id: int
    score: float
    box: tuple
    angle: float = 0.0
    mask: np.ndarray | None = None
    label: str | None = None


class Parsers:
    """The parsers of several readings in one library, since each run of g++ takes a second."""

    def __init__(self, folder, readings, flags=()):
        self.readings = readings
        self.numbers = {key: number for number, key in enumerate(readings)}
        unit = [f'#include "{ABI / "caller.cpp"}"']
        for key, number in self.numbers.items():
            source = render_parser(readings[key].postprocessing.generated)[SOURCE]
            unit = re.findall("#include <.*>", source) + unit
            source = re.sub(r"NvDsInferParseDsgen\w+", f"parse{number}", source)
            source = source.replace("NvDsInferInitializeInputLayers", f"fill{number}")
            unit.append(f"namespace parser{number} {{\n{source}}}")
        (folder / "all.cpp").write_text("\n".join(unit))
        subprocess.run(["g++", *FLAGS, *flags, "all.cpp", "-o", "all.so"], cwd=folder, check=True)
        self.library = c.CDLL(str(folder / "all.so"))

    def parse(self, key, tensors, size):
        function = self.library[f"parse{self.numbers[key]}"]
        return call_parser(self.library, function, self.readings[key], tensors, size)

    def fill(self, key, tensors):
        """`tensors` hold a batch of two."""
        layers = _layers({name: array[0] for name, array in tensors.items()})
        function = c.cast(self.library[f"fill{self.numbers[key]}"], c.c_void_p)
        return _run(self.library, "call_input_filler", Call(function, layers, len(layers)))


def call_parser(caller, function, reading, tensors, size):
    """The objects, attributes or class map for one image; None if the parser fails."""
    post, found = reading.postprocessing, []

    def report(head, mask, label):
        class_id, score, left, top, width, height, first, second = head[:8]
        result = Found(int(class_id), score, (left, top, left + width, top + height))
        if mask:
            result.mask = np.ctypeslib.as_array(mask, (int(first), int(second))).copy()
        elif label is None:
            result.angle = first
        else:
            result.label = label.decode()
        found.append(result)

    keys = ("pre-cluster-threshold", "classifier-threshold", "segmentation-threshold")
    settings = {**post.properties, **post.class_attributes}
    tensors = {name: np.ascontiguousarray(array) for name, array in tensors.items()}
    layers, class_map = _layers(tensors), np.full(size, -2, np.int32)
    call = Call(
        c.cast(function, c.c_void_p),
        layers,
        len(layers),
        reading.classes,
        next(settings[key] for key in keys if key in settings),
        (size[1], size[0], 3),
        Report(report),
        class_map.ctypes.data,
    )
    if not _run(caller, CALLERS[post.network_type], call):
        return None
    return class_map if post.network_type == 2 else found


def _layers(tensors):
    layers = [
        Layer(TYPES.index(a.dtype.name), (a.ndim, *a.shape), a.size, 0, n.encode(), a.ctypes.data)
        for n, a in tensors.items()
    ]
    return (Layer * len(layers))(*layers)


def _run(library, name, call):
    function = library[name]
    function.restype = c.c_bool
    return function(c.byref(call))
