"""The config of nvdsanalytics."""

from collections.abc import Iterable, Iterator

from dsgen.plan.pipeline import Pipeline
from dsgen.recipe.areas import Point
from dsgen.render.groups import KeyGroup, KeyLine, entries, render_groups

_EVERY_CLASS, _DRAWS_ALL = -1, 2


def render_analytics(pipeline: Pipeline) -> str:
    header = [
        "Lines and zones, written by dsgen. An object stands at the middle of its box's foot."
    ]
    return render_groups(header, _groups(pipeline), "txt")


def _groups(pipeline: Pipeline) -> Iterator[KeyGroup]:
    width, height = pipeline.frame_size
    size = entries(config_width=width, config_height=height)
    yield KeyGroup("property", [*entries(enable=1), *size, *entries(osd_mode=_DRAWS_ALL)])
    for number, stream in sorted(pipeline.analytics.items()):
        common = [
            KeyLine("enable", 1, pipeline.source_name(number)),
            KeyLine("class-id", ";".join(stream.classes) or _EVERY_CLASS),
        ]
        if stream.lines:
            lines = [
                KeyLine(
                    f"line-crossing-{name}",
                    _flat((*line.arrow(pipeline.frame_size), *line)),
                    f"an arrow that points {line.direction}, and then the line",
                )
                for name, line in stream.lines.items()
            ]
            manner = entries(extended=0, mode="loose")
            yield KeyGroup(f"line-crossing-stream-{number}", [*common, *manner, *lines])
        if stream.zones:
            zones = [KeyLine(f"roi-{name}", _flat(zone)) for name, zone in stream.zones.items()]
            yield KeyGroup(
                f"roi-filtering-stream-{number}", [*common, KeyLine("inverse-roi", 0), *zones]
            )


def _flat(points: Iterable[Point]) -> list[int]:
    return [value for point in points for value in point]
