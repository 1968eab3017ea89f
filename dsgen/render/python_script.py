"""`pipeline.py`, which runs a project's configs without deepstream-app."""

from collections.abc import Iterator, Mapping
from typing import Any

from dsgen.deepstream.app.keys import APP_KEYS, PRIMARY, SECONDARY, kind_of_group
from dsgen.deepstream.vocabulary import SourceType
from dsgen.plan.gie import Gie
from dsgen.plan.model import Plan
from dsgen.plan.pipeline import Pipeline
from dsgen.recipe.fill_secrets import MARK
from dsgen.render.app_config import app_groups
from dsgen.render.templates import render

PYTHON_SCRIPT = "pipeline.py"
_FILE = "config-file"
_ELEMENTS: Mapping[str, tuple[str, str]] = {
    "pre-process": ("nvdspreprocess", _FILE),
    PRIMARY: ("nvinfer", f"{_FILE} input-tensor-meta"),
    "tracker": (
        "nvtracker",
        """gpu-id tracker-width tracker-height ll-lib-file ll-config-file compute-hw
        tracking-id-reset-mode user-meta-pool-size sub-batches""",
    ),
    "nvds-analytics": ("nvdsanalytics", _FILE),
    "secondary-pre-process": ("nvdspreprocess", f"{_FILE} operate-on-gie-id"),
    SECONDARY: ("nvinfer", f"{_FILE} input-tensor-meta"),
}
"""In deepstream-app's order: each group's element, and the keys that are its properties too."""
_MUXER_KEYS = """gpu-id batch-size width height live-source batched-push-timeout enable-padding
    nvbuf-memory-type buffer-pool-size sync-inputs compute-hw"""


def render_python_script(pipeline: Pipeline) -> str:
    sources = {
        pipeline.source_name(number): source.address
        for number, source in enumerate(pipeline.sources)
        if source.type != SourceType.LATER
    }
    groups = {group.name: {e.key: e.value for e in group.entries} for group in app_groups(pipeline)}
    elements = list(_elements(groups))
    return render(
        f"project/{PYTHON_SCRIPT}",
        api="service_maker" if pipeline.release.has_service_maker_only else "pyds",
        pipeline=pipeline,
        release=pipeline.release,
        sources=list(sources.items()),
        has_secrets=any(map(MARK.search, sources.values())),
        muxer=_properties("streammux", groups["streammux"], _MUXER_KEYS),
        elements=elements,
        has_analytics=any(factory == "nvdsanalytics" for factory, _ in elements),
        models={gie.model.unique_id: _model(gie) for gie in pipeline.gies},
        literal=ascii,
    )


def _elements(groups: Mapping[str, Mapping[str, Any]]) -> Iterator[tuple[str, dict[str, Any]]]:
    for kind, (factory, names) in _ELEMENTS.items():
        for name, keys in groups.items():
            if kind_of_group(name) == kind and int(keys["enable"]):
                properties = _properties(kind, keys, names)
                if factory == "nvinfer":
                    properties = {"config-file-path": properties.pop(_FILE), **properties}
                yield factory, properties


def _properties(kind: str, keys: Mapping[str, Any], names: str) -> dict[str, Any]:
    def typed(name: str) -> Any:
        if name in ("live-source", "enable-padding", "sync-inputs", "input-tensor-meta"):
            return bool(int(keys[name]))
        if name == "ll-lib-file" and "/" not in keys[name]:
            return f"./{keys[name]}"  # dlopen looks for a bare name only in the system's folders
        return int(keys[name]) if APP_KEYS[kind][name].kind == "int" else keys[name]

    return {name: typed(name) for name in names.split() if name in keys}


def _model(gie: Gie) -> dict[str, Any]:
    """With its input's size and fit, by which points are mapped to the frame."""
    facts: dict[str, Any] = {"name": gie.folder, "task": gie.task}
    if isinstance(gie, Plan) and gie.network.finds_objects and not gie.takes_tensor_meta:
        network = gie.network
        resize = network.feed.resize
        if resize == "letterbox" and not gie.release.pads_both_sides:
            resize = "letterbox-top-left"
        facts |= {"size": network.feed.size[::-1], "resize": resize}
    return facts
