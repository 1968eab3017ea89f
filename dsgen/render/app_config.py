"""The deepstream-app config of a pipeline, and the files of the elements that it names."""

from collections.abc import Iterator

from dsgen.deepstream.app.keys import APP_KEYS, PRIMARY, SECONDARY, kind_of_group, passes_class_ids
from dsgen.deepstream.vocabulary import SinkType
from dsgen.plan.gie import Gie
from dsgen.plan.model import Plan
from dsgen.plan.pipeline import SOURCES_NAME, Pipeline, preprocess_name, tiles_for
from dsgen.plan.tracker import CONFIG_NAME as TRACKER_NAME
from dsgen.recipe.areas import ANALYTICS_NAME
from dsgen.render.analytics import render_analytics
from dsgen.render.broker import broker_sink, render_broker_files
from dsgen.render.groups import KeyGroup, KeyLine, entries, extended, render_groups
from dsgen.render.preprocess import render_preprocess
from dsgen.render.sources import render_source_table, source_groups
from dsgen.render.tracker import render_tracker

_DISPLAY_SIZE = (1280, 720)
_H264, _MP4, _BITRATE = 1, 1, 4_000_000
_ON_GPU = 1
SINK_TYPES = {
    "none": SinkType.FAKE,
    "window": SinkType.WINDOW,
    "file": SinkType.FILE,
    "rtsp": SinkType.RTSP,
}


def render_app_files(pipeline: Pipeline) -> dict[str, str]:
    header = [
        f"Written by dsgen for DeepStream {pipeline.release}. Run it with:",
        f"  deepstream-app -c {pipeline.config_name}",
    ]
    if len(pipeline.sources) > 1:
        header.append("With several sources, it draws the labels only if you add -t.")
    syntax = pipeline.config_format
    files = {pipeline.config_name: render_groups(header, app_groups(pipeline), syntax)}
    if syntax == "yaml":
        files[SOURCES_NAME] = render_source_table(pipeline)
    for plan in pipeline.fed_plans:
        files[preprocess_name(plan)] = render_preprocess(pipeline, plan)
    if pipeline.tracker and pipeline.tracker.reid:
        files[TRACKER_NAME] = render_tracker(pipeline.tracker.reid, pipeline.tracker.modules)
    if pipeline.analytics:
        files[ANALYTICS_NAME] = render_analytics(pipeline)
    if pipeline.broker:
        files |= render_broker_files(pipeline, pipeline.broker)
    return files


def app_groups(pipeline: Pipeline) -> list[KeyGroup]:
    """What dsgen plans, with the recipe's keys over it, and then the recipe's other groups."""
    given = {n: keys for n, keys in pipeline.app_keys.items() if not n.startswith("source")}
    planned = {group.name: group for group in _planned(pipeline)}
    added = [_element(pipeline, name) for name in given if name not in planned]
    first, *others = extended([*planned.values(), *added], given)
    return extended([first, *source_groups(pipeline), *others], pipeline.unchecked)


def gie_group(number: int) -> str:
    """Of the model with this place in the pipeline."""
    return f"{SECONDARY}{number - 1}" if number else PRIMARY


def broker_group(pipeline: Pipeline) -> str:
    """The sink that follows the recipe's own."""
    return f"sink{max(_sink_numbers(pipeline)) + 1}"


def _element(pipeline: Pipeline, name: str, *more: KeyLine) -> KeyGroup:
    common = entries(enable=1, gpu_id=pipeline.primary.gpu)
    known = APP_KEYS[kind_of_group(name) or ""]
    return KeyGroup(name, [*(entry for entry in common if entry.key in known), *more])


def _planned(pipeline: Pipeline) -> Iterator[KeyGroup]:
    yield KeyGroup(
        "application", entries(enable_perf_measurement=1, perf_measurement_interval_sec=5)
    )
    width, height = pipeline.frame_size
    muxer = entries(
        gpu_id=pipeline.primary.gpu,
        batch_size=len(pipeline.sources),
        live_source=int(pipeline.is_live),
        batched_push_timeout=40000,
        width=width,
        height=height,
    )
    padding = KeyLine("enable-padding", 1, "a source of another shape is padded, not stretched")
    yield KeyGroup("streammux", [*muxer, padding])
    yield from _inference(pipeline)
    yield from _display(pipeline)
    yield from _sinks(pipeline)


def _inference(pipeline: Pipeline) -> Iterator[KeyGroup]:
    primary, *secondaries = pipeline.gies
    for plan in pipeline.fed_plans:
        number = pipeline.gies.index(plan) - 1
        name = f"secondary-pre-process{number}" if plan.parent_id else "pre-process"
        keys = entries(config_file=preprocess_name(plan), operate_on_gie_id=plan.parent_id)
        yield _element(pipeline, name, *keys)
    yield _model(PRIMARY, primary)
    if tracker := pipeline.tracker:
        # The stock settings mean nothing to another library.
        config = None if "ll-lib-file" in pipeline.app_keys.get("tracker", {}) else tracker.config
        size = entries(tracker_width=640, tracker_height=384)
        files = entries(ll_lib_file=tracker.library, ll_config_file=config)
        yield _element(pipeline, "tracker", *size, *files)
    if pipeline.analytics:
        yield _element(pipeline, "nvds-analytics", KeyLine("config-file", ANALYTICS_NAME))
    yield from (_model(gie_group(i), gie) for i, gie in enumerate(secondaries, 1))


def _model(name: str, gie: Gie) -> KeyGroup:
    """deepstream-app wires its models by the ids in this file, so they stand here too."""
    # Without this key the nvinfer config's own list holds, which may have any length.
    class_ids = gie.class_ids if passes_class_ids(gie.class_ids) else ()
    keys = entries(
        enable=1,
        gpu_id=gie.gpu,
        config_file=gie.config_path,
        batch_size=gie.batch,
        gie_unique_id=gie.model.unique_id,
        operate_on_gie_id=gie.parent_id,
        operate_on_class_ids=class_ids or None,
        input_tensor_meta=1 if gie.takes_tensor_meta else None,
    )
    return KeyGroup(name, keys)


def _display(pipeline: Pipeline) -> Iterator[KeyGroup]:
    primary, release = pipeline.primary, pipeline.release
    has_map = primary.task == "segmentation" and not primary.takes_tensor_meta
    if has_map and isinstance(primary, Plan) and release.has_segvisual:
        rows, columns = _map_size(primary)
        size = [KeyLine("width", columns, "the class map's size"), KeyLine("height", rows)]
        yield _element(pipeline, "segvisual", KeyLine("batch-size", len(pipeline.sources)), *size)
    (rows, columns), (width, height) = tiles_for(len(pipeline.sources)), _DISPLAY_SIZE
    tiles = entries(rows=rows, columns=columns, width=width, height=height)
    yield _element(pipeline, "tiled-display", *tiles)
    has_masks = any(gie.task == "instance-segmentation" for gie in pipeline.gies)
    style = entries(
        border_width=2,
        text_size=14,
        text_color=(1, 1, 1, 1),
        text_bg_color=(0, 0, 0, 1),
        font="Serif",
        display_mask=1 if has_masks else None,
    )
    if release.draws_on_gpu and pipeline.config_format == "yaml":
        style.append(
            KeyLine("process-mode", _ON_GPU, "on the GPU; in YAML, 7.1's default is the CPU")
        )
    yield _element(pipeline, "osd", *style)


def _map_size(plan: Plan) -> tuple[int, int]:
    """Height and width. Before 8.0, nvinfer keeps a class map at the model's own size."""
    shape, keys = plan.network.outputs[0].shape or (), plan.network.spec.postprocessing.properties
    *_, rows, columns = None, None, *shape[: -1 if keys.get("segmentation-output-order") else None]
    is_kept = not plan.release.walks_maps_at_input_size
    return (rows, columns) if is_kept and rows and columns else plan.network.size.value


def _sink_numbers(pipeline: Pipeline) -> list[int]:
    given = (name for name in pipeline.app_keys if kind_of_group(name) == "sink")
    return sorted({0, *(int(name.removeprefix("sink")) for name in given)})


def _sinks(pipeline: Pipeline) -> Iterator[KeyGroup]:
    used: list[int] = []
    for number in _sink_numbers(pipeline):
        given = pipeline.app_keys.get(f"sink{number}", {})
        kind = int(given["type"]) if number else SINK_TYPES[pipeline.sink]
        paced = kind in (SinkType.WINDOW, SinkType.RTSP) and not pipeline.is_live
        kinds = "1 no output, 2 a window, 3 a file, 4 rtsp://localhost:8554/ds-test"
        keys = [KeyLine("type", kind, "" if number else kinds), KeyLine("sync", int(paced))]
        keys += _encoding(pipeline, kind, used.count(kind))
        used.append(kind)
        yield _element(pipeline, f"sink{number}", *keys)
    if pipeline.broker:
        yield KeyGroup(broker_group(pipeline), broker_sink(pipeline.broker))


def _encoding(pipeline: Pipeline, kind: int, earlier: int) -> list[KeyLine]:
    """`earlier` counts the sinks of this kind, which have taken a file or a port."""
    if kind == SinkType.FILE:
        target = entries(container=_MP4, output_file=f"output{earlier or ''}.mp4")
    elif kind == SinkType.RTSP:
        target = entries(rtsp_port=8554 + earlier, udp_port=5400 + earlier)
    else:
        return []
    why = "0 in hardware, 1 in software, which an Orin Nano needs"
    why += " (`encoder = software` in a recipe)"
    encoder = KeyLine("enc-type", int(pipeline.encoder == "software"), why)
    return [*target, *entries(codec=_H264, bitrate=_BITRATE), encoder]
