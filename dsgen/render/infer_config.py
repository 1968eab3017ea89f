"""The nvinfer config of one model, and its label file."""

import posixpath
from collections.abc import Iterator
from typing import Any

from dsgen.deepstream.infer.keys import KEYS
from dsgen.deepstream.parsers import STOCK_LIBRARY
from dsgen.deepstream.releases import INSTALL_LINK
from dsgen.deepstream.vocabulary import NetworkType
from dsgen.families.labels import BLANK
from dsgen.plan.gie import Gie, OwnModel
from dsgen.plan.model import CALIBRATION_NAME, LABELS_NAME, Plan
from dsgen.plan.spec import ModelSpec
from dsgen.recipe.key_table import keys_for
from dsgen.render.groups import KeyGroup, KeyLine, entries, extended, overridden, render_groups
from dsgen.render.parser import LIBRARY

SYMBOL_NAMES = {BLANK: "<blank>", " ": "<space>", ";": "<semicolon>"}
"""Symbols of an alphabet that a label file cannot hold. The parser has the alphabet itself."""
_BILINEAR, _ON_GPU = 1, 1
_SMALLEST_OBJECT = 16


def render_infer_config(plan: Plan) -> str:
    spec = plan.network.spec
    planned = [*_model(plan), *_place(plan), *_input(plan), *_outputs(plan)]
    planned += [KeyLine(*item) for item in spec.postprocessing.class_attributes.items()]
    known = [
        entry
        for entry in overridden(planned, plan.model.passed_through)
        if KEYS[entry.key].known_in(plan.release)
    ]
    remark = "Batch size, model and engine belong together: change them with dsgen, not here."
    names = next(iter(spec.labels.value), ())
    return _config(plan, known, ". Paths start at this folder.", remark, names)


def render_own_config(own: OwnModel) -> str:
    given = dict(own.model.passed_through)
    if own.engine:
        given["model-engine-file"] = own.engine
    for key in (key for key in given if KEYS[key].kind in ("path", "paths")):
        parts = given[key].split(";") if KEYS[key].kind == "paths" else [given[key]]
        given[key] = ";".join(posixpath.join("..", part) for part in parts)
    keys = overridden([*_row("gpu", own.gpu), *_row("batch", own.batch), *_place(own)], given, "")
    return _config(own, keys, " from the recipe.", "The model and its keys are taken as they are.")


def render_labels(spec: ModelSpec) -> str:
    """In the layout that the network type needs."""
    heads = spec.labels.value
    if spec.task == "text":
        heads = tuple(tuple(map(_spelt, head)) for head in heads)
    if spec.postprocessing.has_attributes:
        heads *= len(heads[0])
    if spec.postprocessing.network_type == NetworkType.CLASSIFIER:
        return "".join(";".join(head) + "\n" for head in heads)
    return "".join(name + "\n" for head in heads for name in head)


def _spelt(symbol: str) -> str:
    plain = "".join(c if c.isprintable() and c != ";" else f"<U+{ord(c):04X}>" for c in symbol)
    return SYMBOL_NAMES.get(symbol, plain)


def _config(
    gie: Gie, keys: list[KeyLine], ending: str, remark: str, names: tuple[str, ...] = ()
) -> str:
    general = [entry for entry in keys if KEYS[entry.key].group == "property"]
    for_classes = [entry for entry in keys if KEYS[entry.key].group != "property"]
    groups = [KeyGroup("property", general), KeyGroup("class-attrs-all", for_classes)]
    for number, own in sorted(gie.class_keys.items()):
        name = names[number] if names else ""
        groups.append(KeyGroup(f"class-attrs-{number}", [KeyLine(k, own[k], name) for k in own]))
    header = f"nvinfer config for DeepStream {gie.release}, written by dsgen{ending}"
    return render_groups([header, remark], extended(groups, gie.model.unchecked), gie.config_format)


def _row(option: str, *values: Any, why: str = "") -> list[KeyLine]:
    items = enumerate(keys_for(option, *values).items())
    return [KeyLine(*item, "" if number else why) for number, item in items]


def _why(plan: Plan, name: str) -> str:
    decision = plan.decisions[name]
    return f"{decision.value} ({decision.provenance})"


def _model(plan: Plan) -> Iterator[KeyLine]:
    yield from _row("gpu", plan.gpu) + entries(onnx_file=plan.onnx_name)
    own_name = "the name that nvinfer gives an engine, so it is built only once"
    yield KeyLine("model-engine-file", plan.engine_name, own_name if plan.onnx_name else "")
    yield from _row("batch", plan.batch)
    if plan.onnx_name:
        yield from _row("precision", plan.precision.value, why=_why(plan, "precision"))
    if plan.fp32_layers and plan.network.overflow:
        layers = ";".join(f"{name}:fp32:gpu" for name in plan.fp32_layers)
        yield KeyLine("layer-device-precision", layers, plan.network.overflow.reason)
    yield from _row("dla", plan.model.options.dla)
    yield from _row("calibration", CALIBRATION_NAME if plan.calibrated else None)


def _place(gie: Gie) -> Iterator[KeyLine]:
    yield from _row("id", gie.model.unique_id) + _row("parent", gie.parent_id)
    yield from _row("classes", gie.class_ids)
    yield from _row("interval", gie.model.interval, gie.parent_id is None)


def _input(plan: Plan) -> Iterator[KeyLine]:
    network, spec = plan.network, plan.network.spec
    if plan.takes_tensor_meta:
        yield from _row("tensor", 1, why="nvdspreprocess makes the input")
    if network.tensor_dims:
        return
    # `infer-dims` would make nvinfer hold the batch to the engine's minimum too.
    if network.engine_batch is None or network.engine_batch.min <= plan.batch:
        yield from _row("size", plan.input_dims)
    yield from _row("layout", network.fed_layout, why=_why(plan, "layout"))
    yield from _row("color", spec.preprocessing.color.value, why=_why(plan, "color"))
    why = _why(plan, "scale, mean, std")
    yield from _row("levels", spec.levels.factor, spec.levels.offsets, why=why)
    yield from _row("resize", network.feed.resize, why=_why(plan, "resize"))
    yield KeyLine("scaling-filter", _BILINEAR, "bilinear; the default is nearest neighbour")
    yield KeyLine("scaling-compute-hw", _ON_GPU, "a Jetson's VIC scales by at most 16 times")
    if plan.parent_id is not None:
        why = "the floor up to 6.3; later releases round a thin box down to an empty crop"
        yield KeyLine("input-object-min-width", _SMALLEST_OBJECT, why)
        yield KeyLine("input-object-min-height", _SMALLEST_OBJECT)


def _outputs(plan: Plan) -> Iterator[KeyLine]:
    spec = plan.network.spec
    parser = spec.postprocessing
    yield KeyLine("network-type", parser.network_type, f"{spec.task}: {parser.summary}")
    if any(spec.labels.value):
        yield KeyLine("labelfile-path", LABELS_NAME)
    if parser.generated or parser.stock_library:
        stock = f"{INSTALL_LINK}/lib/{STOCK_LIBRARY}"
        yield KeyLine("custom-lib-path", LIBRARY if parser.generated else stock)
    yield from (KeyLine(*item) for item in parser.properties.items())
    if parser.dropped_classes:
        yield KeyLine("filter-out-class-ids", parser.dropped_classes, "all but the kept classes")
    if plan.network.finds_objects:
        yield KeyLine(
            "crop-objects-to-roi-boundary", 1, "clip a box at the bottom edge, not drop it"
        )
