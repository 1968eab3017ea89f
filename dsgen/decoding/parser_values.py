"""What the C++ templates need to know, as plain values that a manifest can store."""

from dataclasses import asdict
from typing import Any

from dsgen.decoding.meanings import (
    OFFSETS,
    Boxes,
    BoxMasks,
    ClassMap,
    ClassScores,
    Columns,
    Grid,
    Keypoints,
    Level,
    Prototypes,
    Symbols,
)
from dsgen.sidecars.contents import Names

Values = dict[str, Any]


def of_boxes(boxes: Boxes) -> Values:
    extras, planes = boxes.extras, None
    mask_size = (extras.height, extras.width) if isinstance(extras, BoxMasks) else None
    spans = extras.spans if isinstance(extras, BoxMasks) else None
    if isinstance(extras, Prototypes):
        count, height, width = extras.output.shape
        planes, mask_size = extras.output.table(count, inner=height * width), (height, width)
    return {
        "levels": tuple(map(_level, boxes.levels)),
        "coding": boxes.coding,
        "normalised": boxes.normalised,
        "step": boxes.activation,
        "first_class": boxes.class_range.start,
        "end_class": boxes.class_range.stop,
        "class_shift": boxes.class_range.start - boxes.class_numbers.start,
        "offsets": asdict(OFFSETS[boxes.coding]) if boxes.coding in OFFSETS else None,
        "size_variance": boxes.size_variance,
        "raw_objectness": boxes.raw_objectness,
        "objectness_weight": boxes.objectness_weight,
        "count": _columns(boxes.count.table(1) if boxes.count else None),
        "keypoint_values": extras.values if isinstance(extras, Keypoints) else None,
        "keypoint_coding": extras.coding if isinstance(extras, Keypoints) else None,
        "spans": _columns(spans.table() if spans else None),
        "prototypes": _columns(planes),
        "mask_size": mask_size,
    }


def of_class_scores(scores: ClassScores, labels: Names) -> Values:
    heads = (
        {"scores": _columns(output.table(output.size)), "step": step, "names": names}
        for (output, step), names in zip(scores.heads, labels, strict=True)
    )
    return {"heads": tuple(heads), "multi_label": scores.multi_label}


def of_class_map(source: ClassMap, classes: int) -> Values:
    holds_ids = source.layout == "ids"
    inner = source.height * source.width if source.layout == "planes" else 1
    return {
        "cells": _columns(source.output.table(1 if holds_ids else classes, inner)),
        "holds_ids": holds_ids,
        "height": source.height,
        "width": source.width,
        "step": source.activation,
    }


def of_symbols(symbols: Symbols, alphabet: tuple[str, ...]) -> Values:
    return {
        "scores": _columns(symbols.scores),
        "ids": _columns(symbols.ids),
        "step": symbols.activation,
        "alphabet": alphabet,
        "merges": symbols.merges,
    }


def _columns(columns: Columns | None) -> Values | None:
    if columns is None:
        return None
    layout = (columns.rows, columns.fields, columns.inner, columns.start, columns.count)
    return {"name": columns.output.name, "layout": layout}


def _level(level: Level) -> Values:
    names = ("boxes", "sizes", "scores", "objectness", "class_ids", "extras")
    tables = {name: _columns(getattr(level, name)) for name in names}
    return {**tables, "grids": tuple(map(_grid, level.grids))}


def _grid(grid: Grid) -> Values:
    order = int(grid.anchors_outermost)
    return {
        "cells": (grid.height, grid.width, *grid.spacing, order),
        "priors": tuple(grid.first_cell()),
    }
