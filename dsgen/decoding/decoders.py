"""Nodes that bring class scores, class maps, text and raw tensors into the form a parser reads.

They, and the pieces that the box decoder shares, are valid from opset 11 on.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from dsgen.decoding.meanings import Activation, ClassMap, ClassScores, Columns, Output, Symbols
from dsgen.decoding.route import Decoder
from dsgen.deepstream.parsers import CLASS_IDS, TEXT_IDS, TEXT_SCORES
from dsgen.model.tensors import TYPE_CODES, TensorInfo

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from dsgen.graph.builder import Builder


def declared(name: str, *shape: int, dtype: str = "float32") -> TensorInfo:
    return TensorInfo(name, dtype, (None, *shape))


def as_float(b: "Builder", output: Output) -> str:
    return output.name if output.dtype == "float32" else b.cast(output.name, "float32")


def shaped(b: "Builder", output: Output, *shape: int) -> str:
    """The output as float32, in this shape after the batch."""
    values = as_float(b, output)
    return values if output.shape == shape else b.reshape(values, (-1, *shape))


def activated(b: "Builder", x: str, activation: Activation | None, axis: int, rank: int) -> str:
    if activation == "sigmoid":
        return b.op("Sigmoid", x)
    if activation != "softmax":
        return x
    if axis == rank - 1 or b.opset >= 13:
        return b.op("Softmax", x, axis=axis)
    # Before opset 13, Softmax runs over its axis and all later ones together.
    swap = list(range(rank))
    swap[axis], swap[-1] = swap[-1], swap[axis]
    return b.transpose(b.op("Softmax", b.transpose(x, swap), axis=rank - 1), swap)


def resized(b: "Builder", planes: str, size: "ArrayLike") -> str:
    sizes = b.concat([b.slice(b.op("Shape", planes), 0, 0, 2), b.ints(size)], 0)
    unused = b.constant([]) if b.opset < 13 else ""
    return b.op("Resize", planes, unused, unused, sizes, mode="linear")


class Tables:
    """Gives `Columns` as float32 tensors of the shape [batch, rows, count]."""

    def __init__(self, builder: "Builder") -> None:
        self._builder = builder
        self.whole: dict[Output, str] = {}

    def __getitem__(self, columns: Columns) -> str:
        if columns.output not in self.whole:
            self.whole[columns.output] = self._rows_first(columns)
        table = self.whole[columns.output]
        if columns.count == columns.fields:
            return table
        return self._builder.slice(table, 2, columns.start, columns.start + columns.count)

    def _rows_first(self, columns: Columns) -> str:
        b, rows, fields, inner = self._builder, columns.rows, columns.fields, columns.inner
        if inner == 1:
            return shaped(b, columns.output, rows, fields)
        if inner == rows:
            return b.transpose(shaped(b, columns.output, fields, rows), (0, 2, 1))
        blocks = shaped(b, columns.output, rows // inner, fields, inner)
        return b.reshape(b.transpose(blocks, (0, 1, 3, 2)), (-1, rows, fields))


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
    are_vectors = all(o.dtype == "float32" and o.shape == (o.size,) for o, _ in scores.heads)
    if are_vectors and not (added or scores.is_pair):
        return None

    def append(b: "Builder") -> Mapping[str, TensorInfo]:
        if scores.is_pair:
            ((head, step),) = scores.heads
            odds = activated(b, shaped(b, head, 1), step, 1, 2)
            both = b.concat([b.op("Sub", b.constant([[1]]), odds), odds], 1)
            return {both: declared(head.name, 2)}
        return {
            activated(b, shaped(b, o, o.size), activation, 1, 2): declared(o.name, o.size)
            for o, activation in scores.heads
        }

    summary = f"added a {' and a '.join(added)}" if added else "made each head a float32 vector"
    return Decoder("made one score two" if scores.is_pair else summary, append)


def attributes(scores: ClassScores) -> Decoder:
    """nvinfer reports the best class of each output, so each class gets an output to win."""
    ((head, activation),) = scores.heads

    def append(b: "Builder") -> Mapping[str, TensorInfo]:
        odds = activated(b, shaped(b, head, head.size), activation, 1, 2)
        classes = range(head.size)
        alone = (b.op("Mul", odds, b.constant([[n == own for n in classes]])) for own in classes)
        return {each: declared(f"attribute_{n:03}", head.size) for n, each in enumerate(alone)}

    return Decoder("made each of the scores an attribute of its own", append)


def class_planes(source: ClassMap, classes: int, size: tuple[int, int]) -> Decoder:
    """One plane of probabilities for each class, of the given height and width."""

    def append(b: "Builder") -> Mapping[str, TensorInfo]:
        outputs = {}
        for head in (source, *source.others):
            own = (head.height, head.width)
            count = classes if head is source else head.output.size // (own[0] * own[1])
            wanted = own if own == (1, 1) else size
            planes = activated(b, _planes(b, head, count, wanted), head.activation, axis=1, rank=4)
            if head.limits:
                start, span = (b.constant([[[[n]]]]) for n in head.limits)
                beyond = b.op("Div", b.op("Sub", planes, start), span)
                planes = b.op("HardSigmoid", beyond, alpha=1.0)
            outputs[planes] = declared(head.output.name, count, *wanted)
        return outputs

    made = "turned the label map into" if source.layout == "ids" else "brought the output to"
    enlarged = " at the input's size" if (source.height, source.width) != size else ""
    return Decoder(f"{made} one plane of probabilities a class{enlarged}", append)


def class_ids(source: ClassMap, classes: int, size: tuple[int, int]) -> Decoder:
    """Each pixel's best class, as the stock PeopleSemSegNet parser reads it."""

    def append(b: "Builder") -> Mapping[str, TensorInfo]:
        if source.layout == "ids" and (source.height, source.width) == size:
            ids = _label_map(b, source).name
        else:
            ids = b.op("ArgMax", _planes(b, source, classes, size), axis=1, keepdims=0)
        column = b.reshape(b.cast(ids, "int32"), (-1, *size, 1))
        return {column: declared(CLASS_IDS, *size, 1, dtype="int32")}

    return Decoder("brought the output to one class id a pixel, at the input's size", append)


def _planes(b: "Builder", source: ClassMap, classes: int, size: tuple[int, int]) -> str:
    if source.layout == "ids":
        planes = _one_hot(b, source, classes)
    elif source.layout == "interleaved":
        pixels = shaped(b, source.output, source.height, source.width, classes)
        planes = b.transpose(pixels, (0, 3, 1, 2))
    else:
        planes = shaped(b, source.output, classes, source.height, source.width)
    return planes if (source.height, source.width) == size else resized(b, planes, size)


def _label_map(b: "Builder", source: ClassMap) -> Output:
    """From before a last cast to uint8, which TensorRT allows only at a network's ends."""
    last = b.source.producers.get(source.output.name)
    if last and last.op == "Cast" and last.attrs["to"] == TYPE_CODES["uint8"]:
        return replace(source.output, name=last.input(0))
    return source.output


def _one_hot(b: "Builder", source: ClassMap, classes: int) -> str:
    ids = b.reshape(as_float(b, _label_map(b, source)), (-1, 1, source.height, source.width))
    # Exact in FP16 up to 2048 classes, and needs no boolean tensors from old TensorRT.
    distance = b.op("Abs", b.op("Sub", ids, b.constant([[[[n]] for n in range(classes)]])))
    return b.op("Relu", b.op("Sub", b.constant([[[[1.0]]]]), distance))


def best_symbols(source: Symbols, others: Sequence[Output]) -> tuple[Decoder, Symbols]:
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
            **{shaped(b, o, o.size): declared(o.name, o.size) for o in others},
        }

    result = Symbols(
        Output(TEXT_SCORES, "float32", (steps,)).table(1),
        source.blank,
        ids=Output(TEXT_IDS, "int32", (steps,)).table(1),
        merges=source.merges,
    )
    return Decoder("added the choice of each step's best symbol", append), result
