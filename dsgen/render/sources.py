"""An application's sources: as groups, as a list that can grow, or as YAML's CSV file."""

from dataclasses import replace

from dsgen.deepstream.app.keys import APP_KEYS
from dsgen.deepstream.vocabulary import SourceType
from dsgen.errors import DsgenError
from dsgen.plan.pipeline import SOURCES_NAME, Pipeline
from dsgen.recipe.sources import VideoSource, uri_for_yaml
from dsgen.render.groups import KeyGroup, KeyLine, entries, overridden

_USB_MODE = {"camera_width": 640, "camera_height": 480, "camera_fps_n": 30, "camera_fps_d": 1}
_CSI_MODE = {**_USB_MODE, "camera_width": 1280, "camera_height": 720}
_RECONNECT_SECONDS, _FOR_EVER = 10, -1
_WHEN_ABSENT = {
    "latency": "100",
    "num-decode-surfaces": "16",
    "num-extra-surfaces": "1",
    "uri": "0",
}


def source_groups(pipeline: Pipeline) -> list[KeyGroup]:
    if pipeline.config_format == "yaml":
        return [KeyGroup("source", entries(csv_file_path=SOURCES_NAME))]
    if "source-list" in pipeline.app_keys:
        return _source_list(pipeline)
    return [KeyGroup(f"source{i}", _keys(pipeline, i, s)) for i, s in enumerate(pipeline.sources)]


def render_source_table(pipeline: Pipeline) -> str:
    """deepstream-app wants a value in every column."""
    rows = [
        {e.key: format(e.value) for e in _keys(pipeline, i, replace(s, uri=uri_for_yaml(s.uri)))}
        for i, s in enumerate(pipeline.sources)
    ]
    columns = list(dict.fromkeys(key for row in rows for key in row))
    for key in columns:
        is_text = APP_KEYS["source"][key].kind == "text" and key != "uri"
        if is_text and not all(key in row and "," not in row[key] for row in rows):
            cause = f"with YAML configs, `{key}` must be set for every source, and hold no comma"
            raise DsgenError(cause, "set it in [app] [[source]], or use txt configs")
    cells = ([row.get(key, _WHEN_ABSENT.get(key, "0")) for key in columns] for row in rows)
    return "".join(",".join(line) + "\n" for line in (columns, *cells))


def _keys(pipeline: Pipeline, number: int, source: VideoSource) -> list[KeyLine]:
    keys = entries(enable=1, gpu_id=pipeline.primary.gpu, type=source.type)
    if source.type == SourceType.USB:
        keys += entries(camera_v4l2_dev_node=source.device, **_USB_MODE)
    elif source.type == SourceType.CSI:
        keys += entries(camera_csi_sensor_id=source.device, **_CSI_MODE)
    else:
        keys += entries(uri=source.uri)
    if source.type == SourceType.RTSP:
        keys += _reconnection(pipeline)
    given = pipeline.app_keys
    return overridden(keys, {**given.get("source", {}), **given.get(f"source{number}", {})})


def _reconnection(pipeline: Pipeline) -> list[KeyLine]:
    """A key file's default is to try for ever, but a CSV file's is not to try at all."""
    attempts = _FOR_EVER if pipeline.release.reconnects_a_number_of_times else None
    return entries(rtsp_reconnect_interval_sec=_RECONNECT_SECONDS, rtsp_reconnect_attempts=attempts)


def _source_list(pipeline: Pipeline) -> list[KeyGroup]:
    given = pipeline.app_keys
    present = [i for i, source in enumerate(pipeline.sources) if source.type != SourceType.LATER]
    names = ";".join(map(pipeline.source_name, present)) or None
    listed = entries(
        use_nvmultiurisrcbin=1,
        num_source_bins=len(present),
        list=";".join(pipeline.sources[i].uri for i in present) or None,
        sensor_id_list=names,
        sensor_name_list=names
        if APP_KEYS["source-list"]["sensor-name-list"].known_in(pipeline.release)
        else None,
        max_batch_size=len(pipeline.sources),
        sgie_batch_size=pipeline.gies[1].batch if pipeline.gies[1:] else None,
        http_ip="localhost",
        http_port=9000,
    )
    common = entries(enable=1, gpu_id=pipeline.primary.gpu, type=SourceType.URI)
    for_all = {**given.get("source", {}), **given.get("source-attr-all", {})}
    return [
        KeyGroup("source-list", overridden(listed, given["source-list"])),
        KeyGroup("source-attr-all", overridden(common + _reconnection(pipeline), for_all)),
    ]
