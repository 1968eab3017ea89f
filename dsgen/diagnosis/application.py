"""Running a folder's application on a test video, with no camera, window or broker."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import Any

from dsgen.deepstream.app.config import AppConfig, Section
from dsgen.deepstream.app.keys import PRIMARY, SECONDARY, app_key
from dsgen.deepstream.paths import resolve
from dsgen.deepstream.vocabulary import SinkType, SourceType
from dsgen.engine.child import follow
from dsgen.recipe.values import FRAME_SIZE
from dsgen.render.groups import KeyGroup, KeyLine, entries, render_groups

_KEPT = {
    *(PRIMARY, SECONDARY, "streammux", "pre-process", "secondary-pre-process", "tracker"),
    *("nvds-analytics", "segvisual", "tiled-display", "osd"),
}
_FORCED = {"live-source": 0, "drop-pipeline-eos": 0, "infer-raw-output-dir": None}
_WARM_UP, _SAMPLES = 2, 5
_RATE = re.compile(r"(\d+\.\d+) \(\d+\.\d+\)")
_REBUILDS = "Trying to create engine from model files"


@dataclass
class Run:
    lines: list[str] = field(default_factory=list)
    rates: list[float] = field(default_factory=list)
    """The slowest source's frames in each second, from the first in which any had one."""
    rebuilds: bool = False
    """nvinfer refused an engine, and began to build its own."""
    succeeded: bool = False

    @property
    def log(self) -> str:
        return "\n".join(self.lines)

    @property
    def rate(self) -> float | None:
        return median(self.rates[_WARM_UP:] or self.rates[-1:]) if self.rates else None

    def hear(self, line: str) -> None:
        if line.strip():  # without a keyboard it prints 25 empty lines a second
            self.lines.append(line)
        self.rebuilds |= _REBUILDS in line
        rates = list(map(float, _RATE.findall(line))) if "PERF" in line else []
        if rates and (any(rates) or self.rates):
            self.rates.append(min(rates))


def frame_size(app: AppConfig) -> tuple[int, int]:
    muxer = app.sections.get("streammux")
    width, height = (muxer.value("width"), muxer.value("height")) if muxer else (0, 0)
    return (width, height) if width > 0 and height > 0 else FRAME_SIZE


def run_application(
    program: str, app: AppConfig, video: Path, dump: Path | None, seconds: float, may_build: bool
) -> Run:
    """With `dump` it runs to the video's end. Without, until its speed is known."""
    run = Run()

    def has_shown_enough() -> bool:
        is_measured = dump is None and len(run.rates) >= _WARM_UP + _SAMPLES
        return is_measured or (run.rebuilds and not may_build)

    run.succeeded = follow(
        [program, "-c", str(_write_config(app, video, dump))],
        run.hear,
        seconds,
        program="deepstream-app",
        until=has_shown_enough,
        folder=app.source.folder,
    )
    return run


def _write_config(app: AppConfig, video: Path, dump: Path | None) -> Path:
    """It lies beside the video, and names the folder's own nvinfer configs."""
    own, muxer = app.sections.get("application"), app.sections.get("streammux")
    gpu = own.value("global-gpu-id", None) if own else None
    settings = entries(
        enable_perf_measurement=1,
        perf_measurement_interval_sec=1,
        gie_kitti_output_dir=str(dump) if dump else None,
        global_gpu_id=gpu,
    )
    device = entries(gpu_id=muxer.value("gpu-id", None) if muxer else None)
    source = [
        *entries(enable=1, type=SourceType.URI, uri=video.as_uri(), num_sources=1),
        *device,
    ]
    count = app.source_count or 1
    sources = [KeyGroup(f"source{number}", source) for number in range(count)]
    if app.source.is_yaml:
        rows = [[entry.key for entry in source], *[[format(e.value) for e in source]] * count]
        table = video.with_name("sources.csv")
        table.write_bytes("".join(",".join(row) + "\n" for row in rows).encode())
        sources = [KeyGroup("source", entries(csv_file_path=str(table)))]
    kept = (part for part in app.sections.values() if part.kind in _KEPT)
    groups = [
        KeyGroup("application", settings),
        *sources,
        *(KeyGroup(part.group.name, list(_entries(app, part))) for part in kept),
        KeyGroup("sink0", [*entries(enable=1, type=SinkType.FAKE, sync=0), *device]),
    ]
    path = video.with_name("application.yml" if app.source.is_yaml else "application.txt")
    text = render_groups([], groups, "yaml" if app.source.is_yaml else "txt")
    path.write_bytes(text.encode(errors="surrogateescape"))
    return path


def _entries(app: AppConfig, section: Section) -> Iterator[KeyLine]:
    def absolute(text: str) -> str:
        return str(resolve(app.source.folder, text, app.path_map))

    for name in section.settings:
        key = app_key(section.kind or "", name)
        value: Any = _FORCED.get(name, section.value(name))
        if key is None or value is None:
            continue
        if key.kind in ("path", "paths"):
            value = ";".join(map(absolute, [value] if key.kind == "path" else value))
        yield KeyLine(
            name, int(value) if isinstance(value, float) and value.is_integer() else value
        )
