"""What an earlier release stored in `dsgen.json`, as this release would have stored it."""

import csv
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from dsgen.deepstream.reader import parse
from dsgen.deepstream.releases import release_named
from dsgen.deepstream.syntax.document import Source

Stored = dict[str, Any]
_PLAIN_FLAGS = ("family", "layout", "color", "resize", "anchors", "precision")
_SAMPLE = "/deepstream/deepstream/samples/streams/sample_1080p_h264.mp4"
_SINKS = {"1": "none", "3": "file", "4": "rtsp"}


def upgraded(stored: Stored, folder: Path) -> Stored:
    """For 0.1 and 0.2, which both called a model's spec its reading."""
    network = stored["cache"]["network"]
    spec = network["spec"] = network.pop("reading")
    if "parser" not in stored:  # 0.1
        generated = spec["postprocessing"]["generated"]
        stored["parser"] = generated["parameters"] if generated else {}
        if app := next((n for n in stored["files"] if n.startswith("deepstream_app.")), None):
            stored["settings"] = _flags(stored, spec, folder, app)
    if pictures := stored.get("pictures"):  # 0.2 copied one of them, and its last note said so
        copied = pictures["notes"][-1:]
        pictures["notes"] = pictures["notes"][:-1]
        network["notes"] = [note for note in network["notes"] if note not in copied]
    return stored


def _flags(stored: Stored, spec: Stored, folder: Path, app: str) -> Stored:
    """0.1 stored no flags, but its decisions and its configs show them."""
    plan, groups = stored["plan"], _groups(folder / app, stored["deepstream"])
    config = _groups(folder / plan["config"], stored["deepstream"])
    sources = [keys for name, keys in groups.items() if name.startswith("source")]
    if sources and "csv-file-path" in sources[0] and (folder / "sources.csv").is_file():
        sources = list(csv.DictReader((folder / "sources.csv").read_text("utf-8").splitlines()))
    devices = {"1": "/dev/video{camera-v4l2-dev-node}", "5": "csi://{camera-csi-sensor-id}"}
    uris = [devices.get(keys.get("type", ""), "a URI").format_map(keys) for keys in sources]
    is_repeated = len({keys.get("uri") for keys in sources}) == 1 and set(uris) == {"a URI"}
    if is_repeated and sources[0].get("uri", "").endswith(_SAMPLE):
        uris = []
    return {
        "model": f"../{stored['source']['file']}",
        "options": dict(_options(stored, spec, config)),
        "sources": plan["batch"],
        "uris": uris[:1] if is_repeated else uris,
        "sink": _SINKS.get(groups.get("sink0", {}).get("type", "")),
        "deepstream": stored["deepstream"],
        "config_format": "yaml" if app.endswith(".yml") else "txt",
    }


def _options(
    stored: Stored, spec: Stored, config: Mapping[str, Mapping[str, str]]
) -> Iterator[tuple[str, Any]]:
    flagged = {d["name"]: d for d in stored["decisions"] if d["origin"] == "flag"}
    yield from ((name, flagged[name]["value"]) for name in _PLAIN_FLAGS if name in flagged)
    if "family" in flagged:
        yield "task", spec["task"]
    if "width, height" in flagged:
        yield from zip(
            ("width", "height"), flagged["width, height"]["value"].split("x"), strict=True
        )
    if "scale, mean, std" in flagged:
        levels = spec["preprocessing"]["normalisation"]["value"]
        yield from (("scale", 1), ("mean", levels["offsets"]))
        yield "std", [1 / factor for factor in levels["factors"]]
    if "labels" in flagged:  # a label file cannot hold every symbol of an alphabet
        name = flagged["labels"]["reason"]
        yield "labels", f"../{name}" if spec["task"] == "text" else "labels.txt"
    if "calibration.cache" in stored["files"]:
        yield "calibration", "calibration.cache"
    keys = {**config.get("property", {}), **config.get("class-attrs-all", {})}
    if keys.get("gpu-id", "0") != "0":
        yield "gpu", keys["gpu-id"]
    parser = spec["postprocessing"]
    usual = {**parser["properties"], **parser["class_attributes"]}
    for key in ("segmentation-threshold", "classifier-threshold", "pre-cluster-threshold"):
        if key in usual and key in keys and float(keys[key]) != usual[key]:
            yield "threshold", keys[key]
    if iou := usual.get("nms-iou-threshold"):
        yield "iou", iou
    elif stored["parser"].get("iou"):
        yield "iou", stored["parser"]["iou"]


def _groups(path: Path, release: str) -> dict[str, dict[str, str]]:
    text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    groups = parse(Source(path, text), release_named(release)).groups.values()
    return {g.name: {entry.key: (entry.text or "").strip() for entry in g.entries} for g in groups}
