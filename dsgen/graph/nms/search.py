"""The part of a graph before its NMS, found by running it and proved by its detections."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from dsgen.graph.builder import Array, Builder
from dsgen.graph.dependence import downstream, image_dependent, value_reads
from dsgen.graph.nms.comparison import NmsComparison, compare
from dsgen.graph.nms.reading import Reading, readings
from dsgen.graph.original import Tensors
from dsgen.graph.runtime import CannotRun, Session
from dsgen.graph.subgraphs import flattened
from dsgen.model.graph import Graph, Node
from dsgen.model.ops import KEEPS_VALUES, MAKES_A_SEQUENCE, SHAPED_BY_DATA, WEIGHTED

_BEST = 1000
"""How many candidates stand in for all those above a threshold. Every TensorRT sorts as many."""
_ABOVE = ("Greater", "GreaterOrEqual")
_KEEPS_A_NUMBER = KEEPS_VALUES | {"Expand"}
_SELECTS = ("Gather", "GatherND", "GatherElements", "Slice", "Split", "Concat", "TopK", "ReduceMax")


class NoCut(Exception):
    """Why the graph cannot do without its NMS."""


@dataclass(frozen=True)
class Cut:
    graph: Graph
    reading: Reading
    comparison: NmsComparison
    threshold: float | None
    iou: float | None


def cut_before_nms(graph: Graph, images: Array) -> Cut:
    """`graph` has one input, for which `images` is a batch."""
    flat = flattened(graph)
    nms = [node for node in flat.nodes if node.op == "NonMaxSuppression"]
    later = downstream(flat, nms)
    layers = downstream(flat, (n for n in flat.nodes if n.op in WEIGHTED and n.input(0) in later))
    if any(layers.intersection(node.reads) for node in nms):
        raise NoCut("it has two stages, of which the second reads what an NMS kept of the first")
    threshold, iou = limits(flat, nms)
    trials, feed = [_odds(graph, flat)], {graph.inputs[0].name: images}
    reports = [Session(_stirred(graph, trials[0])).run(feed)]
    with suppress(CannotRun):  # some graphs fail where they find nothing
        reports.append(Session(graph).run(feed))
        trials.append([])
    cause = "its detections are not rows of any boxes and scores that it computes"
    for source, reading in _readings(flat, nms, trials[0], feed, reports[0]):
        cut = reading.cut(source)
        got = [Session(_stirred(cut, names)).run(feed) for names in trials]
        comparison = compare(reading, reports, got, iou or 0)
        if comparison.fault is None:
            return Cut(cut, reading, comparison, threshold, iou)
        cause = f"without it the model gives other detections ({comparison.fault})"
    raise NoCut(cause)


def crowded(graph: Graph) -> Graph:
    """The graph as it runs on pictures that are full of objects."""
    return _stirred(graph, _odds(graph, flattened(graph)))


def _odds(graph: Graph, flat: Graph) -> list[str]:
    """The last Sigmoid and Softmax results on the way to an NMS, outside of any subgraph."""
    tail = _tail(flat, [node.input(1) for node in flat.nodes if node.op == "NonMaxSuppression"])
    own = (name for name in _dense(flat, tail) if name in graph.producers)
    return [name for name in own if graph.producers[name].op in ("Sigmoid", "Softmax")]


def limits(graph: Graph, nms: Sequence[Node]) -> tuple[float | None, float | None]:
    """The lowest score that is kept, by the NMS or by a comparison before it, and the IoU."""

    def numbers(nodes: Sequence[Node], place: int) -> list[float]:
        values = (graph.constant_behind(node.input(place), _KEEPS_A_NUMBER) for node in nodes)
        return [float(value.array.item()) for value in values if value and value.size == 1]

    sources = {graph.maker(node.input(1), _SELECTS) for node in nms}
    filters = [
        n for n in graph.nodes if n.op in _ABOVE and graph.maker(n.input(0), _SELECTS) in sources
    ]
    lowest = (min(numbers(nodes, place), default=0.0) for nodes, place in ((nms, 4), (filters, 1)))
    return max(lowest) or None, min(numbers(nms, 3), default=None)


def _readings(
    flat: Graph,
    nms: Sequence[Node],
    odds: list[str],
    feed: Tensors,
    report: Tensors,
) -> Iterator[tuple[Graph, Reading]]:
    for graph in (flat, _without_filters(flat)):
        boxes, scores = (_tail(graph, [node.input(place) for node in nms]) for place in (0, 1))
        others = _tail(graph, [output.name for output in graph.outputs])
        names = _dense(graph, boxes | scores | others)
        try:
            dense = Session(_stirred(graph, odds).giving(names)).run(feed)
        except CannotRun:
            continue
        # All candidates serve better than the best few, and later steps may have changed them.
        ranked = downstream(graph, (node for node in graph.nodes if node.op == "TopK"))
        names.reverse()
        names.sort(key=lambda x: (x in ranked, dense[x].squeeze().ndim < 2))
        in_order = {name: dense[name] for name in names}
        for reading in readings(report, in_order, boxes, scores, len(*feed.values())):
            yield graph, reading


def _tail(graph: Graph, names: Collection[str]) -> set[str]:
    """These tensors, and those between them and the last layers with weights."""
    found = set(names)
    for node in reversed(graph.nodes):
        if found.intersection(node.outputs) and node.op not in (*WEIGHTED, "DynamicQuantizeLinear"):
            found.update(value_reads(node))
    return found


def _dense(graph: Graph, names: set[str]) -> list[str]:
    """Those whose values depend on the image and whose shapes do not, in running order."""
    dependent = image_dependent(graph)
    filters = (n for n in graph.nodes if n.op in SHAPED_BY_DATA and n.outputs[0] in dependent)
    wanted = (names & dependent) - downstream(graph, filters)
    makers = (node for node in graph.nodes if node.op not in MAKES_A_SEQUENCE)
    return [name for node in makers for name in node.outputs if name in wanted]


def _stirred(graph: Graph, odds: Sequence[str]) -> Graph:
    """With seeded noise in these tensors' logits, so that any picture shows objects of all classes.

    Each score is then a number of its own, by which a detection leads back to its row.
    """
    b = Builder(graph, empty=True)
    for node in graph.nodes:
        if node.outputs[0] in odds:
            logits, seed = node.inputs[0], float(odds.index(node.outputs[0]))
            noise = b.op("RandomNormalLike", logits, mean=-2.0, scale=2.0, seed=seed)
            node = replace(node, inputs=(b.op("Add", b.op("Softsign", logits), noise),))
        b.nodes.append(node)
    return b.graph()


def _without_filters(graph: Graph) -> Graph:
    """With a fixed number of the best in place of all above a threshold.

    RetinaNet and FCOS decode only those boxes, so they have no tensor with all of them.
    """
    b, best = Builder(graph, empty=True), {}
    for node in graph.nodes:
        test = graph.maker(node.input(0)) if node.op == "NonZero" else None
        if test and test.op in _ABOVE:
            if test not in best:
                scores = b.reshape(test.input(0), [-1])
                count = b.reduce(
                    "ReduceMin", b.concat([b.op("Shape", scores), b.ints([_BEST])], 0), [0]
                )
                best[test] = b.unsqueeze(b.multi("TopK", [scores, count], 2, axis=0)[1], [0])
            node = Node("Identity", (best[test],), node.outputs)
        b.nodes.append(node)
    return b.graph()
