"""Models that give chosen numbers, and the steps that `generate` takes with them."""

from dataclasses import dataclass, field, replace

import numpy as np

from dsgen.deepstream.releases import release_named
from dsgen.families.clues import Evidence
from dsgen.families.recognition import identify
from dsgen.graph.builder import Builder
from dsgen.graph.runtime import Session
from dsgen.model.graph import Graph
from dsgen.model.onnx.read import read_graph
from dsgen.model.tensors import TensorInfo
from dsgen.options import ModelOptions
from dsgen.prepare.recognise import recognise
from dsgen.sidecars import huggingface
from dsgen.sidecars.contents import Description, SideFiles
from tests.families.compiled import Found
from tests.support import save_model

HEIGHT, WIDTH = SIZE = (96, 160)


def f32(values):
    return np.asarray(values, np.float32)


@dataclass(frozen=True)
class Planted:
    """Gives `outputs` for any image but a black one, which gets them in reverse order."""

    outputs: dict
    input_name: str = "images"
    metadata: dict = field(default_factory=dict)
    size: tuple = SIZE
    channels: int = 3
    ends_in_softmax: bool = False
    options: dict = field(default_factory=dict)
    side_files: SideFiles = field(default_factory=SideFiles)

    def graph(self, opset=11):
        image = TensorInfo(self.input_name, "float32", (None, self.channels, *self.size))
        b = Builder(Graph((image,), (), (), {}, {"": opset}, self.metadata))
        brightest = b.reduce("ReduceMax", image.name, [1, 2, 3], keepdims=False)
        lit = b.cast(b.op("Sign", brightest), "int64")
        outputs = {}
        for name, array in self.outputs.items():
            both = b.constant(np.stack([np.flip(array), array]), array.dtype)
            given = b.op("Gather", both, lit)
            if self.ends_in_softmax:
                given = b.op("Softmax", b.op("Log", given), axis=array.ndim)
            outputs[given] = TensorInfo(name, array.dtype.name, (None, *array.shape))
        return b.finish(outputs)

    def evidence(self, *, engine=False, opset=11, release="9.1", **options):
        whole = evidence_of(
            self.graph(opset), release, self.side_files, **{**self.options, **options}
        )
        return replace(whole, graph=None) if engine else whole

    def read(self, **settings):
        return recognise(self.evidence(**settings))

    def identify(self, **settings):
        return identify(self.evidence(**settings))

    def decoded(self, **settings):
        """The reading, and the final outputs of the one lit image in a batch of three."""
        evidence = self.evidence(**settings)
        reading = recognise(evidence)
        images = np.zeros((3, self.channels, *self.size), np.float32)
        images[1] = 1
        outputs = run(final_graph(evidence.graph, reading), images)
        return reading, {name: batch[1] for name, batch in outputs.items()}


def evidence_of(graph, release="9.1", side_files=None, **options):
    def one_image(tensor):
        return replace(tensor, shape=tensor.shape[1:])

    return Evidence(
        one_image(graph.inputs[0]),
        tuple(map(one_image, graph.outputs)),
        graph.metadata,
        graph,
        side_files or SideFiles(),
        ModelOptions(**options),
        release_named(release),
    )


def side_files_of(config=None, processor=None, given=None):
    """As Hugging Face's two files give them."""
    stated = huggingface.read(Description("config.json"), config or {}, processor or {})
    return SideFiles((stated,) if stated else (), given)


def text_graph(tmp_path, text, opset=13, metadata=None, **weights):
    return read_graph(save_model(tmp_path / "model.onnx", text, opset, metadata, **weights))


def final_graph(graph, reading):
    if reading.decoder is None:
        return graph
    builder = Builder(graph)
    return builder.finish(reading.decoder.append(builder))


def run(graph, images):
    outputs = Session(graph).run({graph.inputs[0].name: images})
    for declared in graph.outputs:
        assert outputs[declared.name].shape == (len(images), *declared.shape[1:])
        assert outputs[declared.name].dtype.name == declared.dtype
    return outputs


def as_tf_ssd(outputs, threshold, size=SIZE):
    """What the stock TfSSD parser makes of one image's outputs."""
    boxes = outputs["detection_boxes"][:, [1, 0, 3, 2]] * (size[1], size[0], size[1], size[0])
    rows = zip(outputs["detection_classes"], outputs["detection_scores"], boxes, strict=True)
    return [Found(int(n), score, tuple(box)) for n, score, box in rows if score >= threshold]


def ultralytics(task, classes, **more):
    names = {number: f"name {number}" for number in range(classes)}
    return {"task": task, "names": repr(names), "stride": "32"} | {
        key: str(value) for key, value in more.items()
    }
