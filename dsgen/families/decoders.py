"""Nodes that bring class scores, class maps, text and raw tensors into the form a parser reads."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from dsgen.families.meanings import ClassMap, ClassScores, Output, Symbols
from dsgen.families.nodes import Tables, activated, as_float, declared, shaped
from dsgen.families.reading import Decoder
from dsgen.model.tensors import TYPE_CODES, TensorInfo

if TYPE_CHECKING:
    from dsgen.graph.builder import Builder

TEXT_IDS, TEXT_SCORES = "text_ids", "text_scores"


def float_outputs(outputs: Sequence[Output]) -> Decoder | None:
    """Every output as float32, and with an axis after the batch, as DeepStream 6 needs."""
    if all(output.dtype == "float32" and output.shape for output in outputs):
        return None

    def append(b: "Builder") -> Mapping[str, TensorInfo]:
        shapes = {output: output.shape or (1,) for output in outputs}
        return {shaped(b, o, *shape): declared(o.name, *shape) for o, shape in shapes.items()}

    return Decoder("made every output a float32 array", append)


def probabilities(scores: ClassScores) -> Decoder | None:
    added = sorted({str(activation).title() for _, activation in scores.heads} - {"None"})
    if not added and all(o.dtype == "float32" and o.shape == (o.size,) for o, _ in scores.heads):
        return None

    def append(b: "Builder") -> Mapping[str, TensorInfo]:
        return {
            activated(b, shaped(b, o, o.size), activation, 1, 2): declared(o.name, o.size)
            for o, activation in scores.heads
        }

    summary = f"added a {' and a '.join(added)}" if added else "made each head a float32 vector"
    return Decoder(summary, append)


def class_planes(source: ClassMap, classes: int, height: int, width: int) -> Decoder:
    """One plane of probabilities for each class, of the given size."""
    resizes = (source.height, source.width) != (height, width)

    def append(b: "Builder") -> Mapping[str, TensorInfo]:
        if source.layout == "ids":
            planes = _one_hot(b, source, classes)
        elif source.layout == "interleaved":
            pixels = shaped(b, source.output, source.height, source.width, classes)
            planes = b.transpose(pixels, (0, 3, 1, 2))
        else:
            planes = shaped(b, source.output, classes, source.height, source.width)
        if resizes:
            sizes = b.concat([b.slice(b.op("Shape", planes), 0, 0, 2), b.ints([height, width])], 0)
            unused = b.constant([]) if b.opset < 13 else ""
            planes = b.op("Resize", planes, unused, unused, sizes, mode="linear")
        planes = activated(b, planes, source.activation, axis=1, rank=4)
        return {planes: declared(source.output.name, classes, height, width)}

    made = "turned the label map into" if source.layout == "ids" else "brought the output to"
    size = " at the input's size" if resizes else ""
    return Decoder(f"{made} one plane of probabilities a class{size}", append)


def _one_hot(b: "Builder", source: ClassMap, classes: int) -> str:
    output = source.output
    narrowing = b.source.producers.get(output.name)
    if narrowing and narrowing.op == "Cast" and narrowing.attrs["to"] == TYPE_CODES["uint8"]:
        # TensorRT allows uint8 only at a network's ends.
        output = replace(output, name=narrowing.input(0))
    ids = b.reshape(as_float(b, output), (-1, 1, source.height, source.width))
    # Exact in FP16 up to 2048 classes, and free of the booleans that old TensorRT cannot cast.
    distance = b.op("Abs", b.op("Sub", ids, b.constant([[[[n]] for n in range(classes)]])))
    return b.op("Relu", b.op("Sub", b.constant([[[[1.0]]]]), distance))


def best_symbols(source: Symbols) -> tuple[Decoder, Symbols]:
    """Choose each step's symbol on the GPU, so that a large alphabet's scores stay there."""
    steps = source.scores.rows

    def append(b: "Builder") -> Mapping[str, TensorInfo]:
        scores = activated(b, Tables(b)[source.scores], source.activation, axis=2, rank=3)
        if source.ids:
            ids = b.reshape(source.ids.output.name, (-1, steps))
        else:
            ids = b.op("ArgMax", scores, axis=2, keepdims=0)
        return {
            b.cast(ids, "int32"): declared(TEXT_IDS, steps, dtype="int32"),
            b.reduce("ReduceMax", scores, [2], keepdims=False): declared(TEXT_SCORES, steps),
        }

    result = Symbols(
        Output(TEXT_SCORES, "float32", (steps,)).table(1),
        source.blank,
        ids=Output(TEXT_IDS, "int32", (steps,)).table(1),
    )
    return Decoder("added the choice of each step's best symbol", append), result
