"""DS90x: nvdspreprocess's config, against its sources and the model that it feeds."""

from collections.abc import Iterator

from dsgen.deepstream.app.config import Section
from dsgen.deepstream.plugins.config import Plugin
from dsgen.deepstream.plugins.keys import tensor_types
from dsgen.deepstream.syntax.document import quoted
from dsgen.deepstream.topology import Element
from dsgen.findings import Finding, Severity
from dsgen.shapes import fits, size_text
from dsgen.validation.rules.plugins.keys import plugin_file
from dsgen.validation.wiring import InferElement, Wiring

_SHAPE, _TARGETS, _REGIONS = "network-input-shape", "target-unique-ids", "roi-params-src"
_FROM_META, _LIBRARY, _TYPE = "input-tensor-from-meta", "custom-lib-path", "tensor-data-type"
_ID = "gie-unique-id"
_CUSTOM_ORDER, _GRAY = 2, 2


def preprocessors(wiring: Wiring) -> Iterator[Finding]:
    plugins = [p for p in wiring.of("preprocess") if p.section("property").value("enable", 1)]
    for plugin in plugins:
        own = plugin.section("property")
        # dsgen names a library that is the user's to supply, where DeepStream has none.
        is_generated = wiring.context.disk.manifest(plugin.source.folder) is not None
        severity: Severity = "note" if is_generated else "error"
        yield from plugin_file(wiring, plugin, own.value(_LIBRARY), own.at(_LIBRARY), severity)
        yield from _geometry(own)
        for group in plugin.of("group-*"):
            yield from _regions(wiring, plugin, group)
        if plugin.element:
            yield from _streams(wiring, plugin)
            yield from _consumers(wiring, plugin.element, own)
    yield from _unfed(wiring)


def _geometry(own: Section) -> Iterator[Finding]:
    shape, order = own.value(_SHAPE), own.value("network-input-order")
    if order == _CUSTOM_ORDER:
        return
    axes = "batch;height;width;channels" if order else "batch;channels;height;width"
    if len(shape) < 4:
        yield own.at(_SHAPE).error("DS903", f"`{_SHAPE}` needs four numbers", f"write {axes}")
        return
    size, channels = (shape[1:3], shape[3]) if order else (shape[2:4], shape[1])
    for key, wanted in zip(("processing-height", "processing-width"), size, strict=True):
        if own.value(key) != wanted:
            message = f"`{key}` is {own.value(key)} but `{_SHAPE}`, which is {axes}, has {wanted}"
            yield own.at(key).error("DS903", message, "make them agree")
            return
    if channels in (1, 3) and (channels == 1) != (own.value("network-color-format") == _GRAY):
        message = f"`network-color-format` does not fit the {channels} in `{_SHAPE}`"
        yield own.at("network-color-format").error(
            "DS903", message, "it is 0 (RGB), 1 (BGR) or 2 (gray)"
        )


def _regions(wiring: Wiring, plugin: Plugin, group: Section) -> Iterator[Finding]:
    on_frames = plugin.section("property").value("process-on-frame", 1)
    lists = {key: group.value(key) for key in group.settings if key.startswith(_REGIONS)}
    uses_regions = group.value("process-on-roi") if on_frames else False
    numbers = {key.rpartition("-")[2] for key in lists}
    bare = [n for n in group.value("src-ids", ()) if n >= 0 and str(n) not in numbers]
    sources = wiring.sources_of(plugin.element)
    if uses_regions and bare and (not lists or bare[0] < (sources or 0)):
        message = (
            f"source {bare[0]} has no `{_REGIONS}-{bare[0]}`, so its first frame stops the pipeline"
        )
        yield group.at("src-ids").error("DS904", message, "add it, or set `process-on-roi=0`")
    frame = wiring.frame_of(plugin.element)
    for key, values in lists.items():
        boxes = list(zip(*(values[n::4] for n in range(4)), strict=False))
        if len(values) % 4 or any(min(box[2:]) <= 0 for box in boxes):
            message = f"`{key}` needs left;top;width;height for each region"
            yield group.at(key).error(
                "DS904", message, "give four numbers for each, with a size above 0"
            )
        elif frame and any(x + w > frame[1] or y + h > frame[0] for x, y, w, h in boxes):
            message = f"a region reaches beyond the muxer's frame of {frame[1]}x{frame[0]}"
            yield group.at(key).warning(
                "DS904", message, "write left;top;width;height, in its pixels"
            )


def _streams(wiring: Wiring, plugin: Plugin) -> Iterator[Finding]:
    groups = plugin.of("group-*")
    listed = {number for group in groups for number in group.value("src-ids", ())}
    left_out = [n for n in range(wiring.sources_of(plugin.element) or 0) if n not in listed]
    if groups and left_out and -1 not in listed and len(wiring.of("preprocess")) == 1:
        message = f"source {left_out[0]} is in no group, so it is never inferred"
        yield groups[0].at("src-ids").warning("DS904", message, "add it to `src-ids`")


def _consumers(wiring: Wiring, element: Element, own: Section) -> Iterator[Finding]:
    after = wiring.gies_among(wiring.topology.downstream(element))
    targets = [gie for gie in after if gie.value(_ID) in own.value(_TARGETS, ())]
    for gie in targets:
        if gie.value(_FROM_META):
            yield from _against_model(own, gie)
        elif gie.value(_FROM_META) == 0:
            message = f"{gie.element.name} ignores the tensor of {element.name}"
            help = "set `input-tensor-meta=1` there, or disable the preprocessing"
            yield gie.element.place("input-tensor-meta").warning("DS905", message, help)
    known = wiring.gies_after(element)
    if known and not targets and all(g.value(_ID) and g.value(_FROM_META) == 0 for g in known):
        message = "no GIE takes this tensor: none behind the preprocessor has one of these ids"
        help = "name the GIE's id, and set its `input-tensor-meta=1`"
        yield own.at(_TARGETS).warning("DS905", message, help)


def _unfed(wiring: Wiring) -> Iterator[Finding]:
    for gie in wiring.gies.values():
        number = gie.value(_ID)
        if not (number and gie.value(_FROM_META)):
            continue
        makers = [e for e in wiring.topology.upstream(gie.element) if e.role == "nvdspreprocess"]
        known = [p.section("property") for p in wiring.of("preprocess") if p.element in makers]
        are_all_known = makers and len(known) == len(makers)
        if not (are_all_known and wiring.lacks_before(gie.element, "nvdsvideotemplate")):
            continue
        feeders = [own for own in known if number in own.value(_TARGETS, ())]
        if feeders and not any(own.value("enable", 1) for own in feeders):
            message = f"{gie.element.name} waits for a tensor, and its preprocessor is switched off"
            yield feeders[0].at("enable").error("DS812", message, "set `enable=1`")
        elif not feeders:
            message = f"{gie.element.name} waits for a tensor, and its id {number} is no target"
            yield known[-1].at(_TARGETS).error("DS812", message, f"add {number} to `{_TARGETS}`")


def _against_model(own: Section, gie: InferElement) -> Iterator[Finding]:
    if not (model := gie.subject and gie.subject.model):
        return
    name, shape = own.value("tensor-name"), own.value(_SHAPE)
    tensor = next((tensor for tensor in model.inputs if tensor.name == name), None)
    if tensor is None:
        message = (
            f"the model of {gie.element.name} has no input {quoted(name)}, so nothing is inferred"
        )
        yield own.at("tensor-name").error(
            "DS903", message, f"its input is {quoted(model.inputs[0].name)}"
        )
        return
    dims = tensor.shape or (None,) * len(shape)
    if len(dims) != len(shape) or not fits(dims[1:], shape[1:]):
        message = f"the tensor is {size_text(shape[1:])} but the model takes {size_text(dims[1:])}"
        yield own.at(_SHAPE).error(
            "DS903", message, "give the batch, and then the model's own shape"
        )
    is_forced = model.graph is not None and not gie.config.release.keeps_input_type
    dtype, types = "float32" if is_forced else tensor.dtype, tensor_types(gie.config.release)
    given = dict(enumerate(types)).get(own.value(_TYPE), f"of type {own.value(_TYPE)}")
    if dtype in types and given.lstrip("u") != dtype.lstrip("u"):
        message = f"the tensor is {given} but the model takes {dtype}"
        yield own.at(_TYPE).error("DS903", message, f"set it to {types.index(dtype)}")
    batch = gie.value("batch-size")
    if batch and shape and shape[0] > batch:
        message = (
            f"the tensor's batch is {shape[0]} but the GIE's is {batch}, so a full one is split"
        )
        yield own.at(_SHAPE).warning("DS806", message, "give both the same batch")
