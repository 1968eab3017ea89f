"""The config of nvdsanalytics."""

from collections.abc import Iterable, Iterator

from dsgen.plan.pipeline import Pipeline
from dsgen.recipe.areas import Point
from dsgen.render.groups import Entry, Group, entries, render_groups

_EVERY_CLASS, _DRAWS_ALL = -1, 2


def render_analytics(pipeline: Pipeline) -> str:
    header = [
        "Lines and zones, written by dsgen. An object stands at the middle of its box's foot."
    ]
    return render_groups(header, _groups(pipeline), "txt")


def _groups(pipeline: Pipeline) -> Iterator[Group]:
    width, height = pipeline.frame_size
    size = entries(config_width=width, config_height=height)
    yield Group("property", [*entries(enable=1), *size, *entries(osd_mode=_DRAWS_ALL)])
    for number, stream in sorted(pipeline.analytics.items()):
        common = [
            Entry("enable", 1, pipeline.source_name(number)),
            Entry("class-id", ";".join(stream.classes) or _EVERY_CLASS),
        ]
        if stream.lines:
            lines = [
                Entry(
                    f"line-crossing-{name}",
                    _flat((*line.arrow(pipeline.frame_size), *line)),
                    f"an arrow that points {line.direction}, and then the line",
                )
                for name, line in stream.lines.items()
            ]
            manner = entries(extended=0, mode="loose")
            yield Group(f"line-crossing-stream-{number}", [*common, *manner, *lines])
        if stream.zones:
            zones = [Entry(f"roi-{name}", _flat(zone)) for name, zone in stream.zones.items()]
            yield Group(
                f"roi-filtering-stream-{number}", [*common, Entry("inverse-roi", 0), *zones]
            )


def _flat(points: Iterable[Point]) -> list[int]:
    return [value for point in points for value in point]
