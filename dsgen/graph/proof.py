"""Running a rewritten graph against the original, so that no image can pass for another."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from math import prod

import numpy as np

from dsgen.graph.builder import Array
from dsgen.graph.original import HALF_STEP, IMAGES, Original, Span, Tensors
from dsgen.graph.runtime import CannotRun
from dsgen.graph.verdict import Proof
from dsgen.model.graph import Graph
from dsgen.model.ops import WEIGHTED

BATCHES: tuple[tuple[int, ...], ...] = ((0, 1, 2), (3, 0), (1,))
"""Which images run together. Image 0 and image 1 are seen in two rows and in two batch sizes."""
_SHARE_OF_SPREAD = 0.01
_SHARE_OF_TIES = 0.05
_MOSTLY_TIES = 0.4
_LARGE_INPUT = 3 * 640 * 640
_FAINT = 1e-4
_BREAKS_TIES = frozenset({"TopK", "ArgMax", "ArgMin", "Hardmax", "Round", "Floor", "Ceil", "Sign"})
_BREAKS_TIES |= {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"}
_SQUASHES = frozenset({"Sigmoid", "Tanh", "Erf", "HardSigmoid", "Softmax"})


class Mismatch(Exception):
    """The rewritten graph fails, or computes something else."""


def prove(
    original: Original,
    run: Callable[[Tensors], Tensors],
    runs: Mapping[str, int],
    batches: tuple[tuple[int, ...], ...] = BATCHES,
) -> Proof:
    """`run` is the rewritten graph; `runs` says where the original's outputs hold their batch."""
    proofs = (_in_span(original, run, runs, batches, span) for span in original.spans)
    unproved = Proof(
        False, "beyond ties and rounding, the outputs vary too little to show a mix-up"
    )
    return next(filter(None, proofs), unproved)


def _in_span(
    original: Original,
    run: Callable[[Tensors], Tensors],
    runs: Mapping[str, int],
    batches: tuple[tuple[int, ...], ...],
    span: Span,
) -> Proof | None:
    tied = _after(original.graph, _BREAKS_TIES)
    squashed = _after(original.graph, _SQUASHES, until=WEIGHTED)
    # Side by side, since one run leaves cores idle between its nodes.
    with ThreadPoolExecutor(1) as pool:
        answers = pool.submit(original.answers, span, runs)
        if max(map(prod, original.sizes.values())) > _LARGE_INPUT:
            answers.result()  # two such runs at once would take too much memory
        results = list(_results(run, original.images(span), batches))
    wanted = answers.result()
    got = _rows_of(results, wanted, batches)
    shown = [image for batch in batches for image in batch]
    limits = {name: _tolerance(rows, name in squashed) for name, rows in wanted.items()}
    for name, rows in wanted.items():
        if _first_wrong(got[name], rows, shown, limits[name], name in tied) is None:
            continue
        # Allow for what the original itself does when its input moves by a hair.
        nudged = [original.answers(span, runs, step)[name] for step in (1, -1)]
        if original.is_half and rows.dtype.kind == "f":  # whatever the output's own type
            limits[name] = limits[name] + 2 * HALF_STEP * _magnitude(rows)
        limits[name] = _widened(limits[name], rows, nudged, name in tied)
        wrong = _first_wrong(got[name], rows, shown, limits[name], name in tied)
        if wrong is not None:
            size, row = [(len(b), row) for b in batches for row in range(len(b))][wrong]
            raise Mismatch(f"at batch {size}, row {row} of '{name}' differs from the original's")
    if any(_tells_apart(wanted[name], limits[name], batches) for name in wanted):
        sizes = ", ".join(map(str, sorted(map(len, batches))))
        flat = [f"'{n}'" for n, rows in wanted.items() if not _varies(rows, limits[n])]
        but = f"; too even to tell: {', '.join(flat)}" if flat else ""
        return Proof(True, f"equal to the original on {IMAGES} images at batches {sizes}{but}")
    return None


def _after(graph: Graph, ops: frozenset[str], until: frozenset[str] = frozenset()) -> set[str]:
    found: set[str] = set()
    for node in graph.nodes:
        if node.op in ops or (node.op not in until and found.intersection(node.reads)):
            found.update(node.outputs)
    return found


def _results(
    run: Callable[[Tensors], Tensors], images: Tensors, batches: tuple[tuple[int, ...], ...]
) -> Iterator[Tensors]:
    for batch in batches:
        try:
            yield run({name: values[list(batch)] for name, values in images.items()})
        except CannotRun as error:
            raise Mismatch(f"it fails at batch {len(batch)}: {error}") from error


def _rows_of(
    results: list[Tensors], wanted: Tensors, batches: tuple[tuple[int, ...], ...]
) -> Mapping[str, list[Array]]:
    rows: dict[str, list[Array]] = {name: [] for name in wanted}
    for batch, outputs in zip(batches, results, strict=True):
        for name, found in rows.items():
            output = outputs[name]
            if output.shape[:1] != (len(batch),) or output[0].size != wanted[name][0].size:
                raise Mismatch(
                    f"at batch {len(batch)}, '{name}' is {list(output.shape)}, "
                    "which is not one row for each image"
                )
            found.extend(output.reshape(len(batch), -1))
    return rows


def _distance(a: Array, b: Array) -> Array:
    """Zero where both are the same infinity or both NaN, and infinite where only one is."""
    with np.errstate(invalid="ignore", over="ignore"):
        gap = np.abs(np.subtract(a, b, dtype=np.result_type(a.dtype, np.float32)))
    if not np.isfinite(gap).all():
        gap = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.nan_to_num(gap, nan=np.inf))
    return np.asarray(gap)


def _finite(rows: Array) -> Array:
    rows = rows.astype(np.result_type(rows.dtype, np.float32), copy=False)
    return rows if np.isfinite(rows).all() else np.where(np.isfinite(rows), rows, 0)


def _magnitude(rows: Array) -> Array:
    """What an element's rounding error grows with: its own size, and that of the terms in it."""
    size = np.abs(_finite(rows)).max(axis=0)
    return np.asarray(size + np.median(size[::7]) / 4)


def _tolerance(rows: Array, is_squashed: bool) -> Array:
    """For each image and element: a share of its spread between images, and room for rounding."""
    if rows.dtype.kind != "f" or not rows.size:
        return np.broadcast_to(np.float32(0.01), rows.shape)
    spread = np.ptp(_finite(rows), axis=0)
    # A Sigmoid near 0 is as rough as near 1: it is computed as a difference of two halves.
    rounding = 16 * float(np.finfo(rows.dtype).eps) * (_magnitude(rows) + is_squashed / 4)
    limit = _SHARE_OF_SPREAD * (spread + spread.mean() / 100) + rounding
    return np.broadcast_to(limit, rows.shape)


def _widened(limit: Array, rows: Array, nudged: list[Array], tied: bool) -> Array:
    tremor = np.maximum(*(_distance(rows, other) for other in nudged))
    if tied:
        unsettled = tremor > limit
        # Where ties decide most of an output, what stays put does so by chance.
        # Of few values, such as two class ids, many also stay put between images.
        telling = (rows != np.roll(rows, 1, axis=0)).mean()
        return np.where(unsettled | (unsettled.mean() > _MOSTLY_TIES * telling), np.inf, limit)
    return np.asarray(limit + 2 * tremor.max(axis=0) + 2 * np.median(tremor))


def _first_wrong(
    got: list[Array], rows: Array, shown: list[int], limit: Array, tied: bool
) -> int | None:
    for place, image in enumerate(shown):
        gaps = _distance(got[place], rows[image])
        wrong = np.count_nonzero(gaps > limit[image])
        if wrong and (tied or gaps[gaps > limit[image]].max() < _FAINT):
            # A tie or rounding changes few of the elements that set this image apart, and a
            # mix-up changes most.
            apart = np.count_nonzero(_distance(rows, rows[image]) > limit[image], axis=1)
            wrong = wrong > _SHARE_OF_TIES * np.delete(apart, image).min()
        if wrong:
            return place
    return None


def _varies(rows: Array, limit: Array) -> bool:
    return any(
        (_distance(row, rows[0]) > allowed).any() for row, allowed in zip(rows, limit, strict=True)
    )


def _tells_apart(rows: Array, limit: Array, batches: tuple[tuple[int, ...], ...]) -> bool:
    """Whether a swap of any two neighbours would show, and a leak of a tenth in some of them."""
    pairs = [(a, b) for batch in batches for a in batch for b in batch if a < b]
    gaps = [(_distance(rows[a], rows[b]), np.maximum(limit[a], limit[b])) for a, b in pairs]
    swaps_show = all((gap > 2 * allowed).any() for gap, allowed in gaps)
    return swaps_show and any((gap > 10 * allowed).any() for gap, allowed in gaps)
