"""The plan for an application: its sources, its models, and what lies between them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil, sqrt
from typing import Literal

from dsgen.deepstream.releases import Release
from dsgen.deepstream.vocabulary import SourceType
from dsgen.errors import DsgenError
from dsgen.options import ConfigFormat, Sink
from dsgen.plan.areas import Region, Watch
from dsgen.plan.broker import Broker
from dsgen.plan.feeding import FUNCTION_KEY, LIBRARY_KEY, check_feeding, preprocess_name
from dsgen.plan.model import SUFFIXES, Plan
from dsgen.plan.sources import Source
from dsgen.plan.stage import OwnModel, Stage, stage_of
from dsgen.plan.tracker import Tracker

Encoder = Literal["hardware", "software"]
Keys = Mapping[str, str]
FRAME_SIZE = (1920, 1080)
SOURCES_NAME = "sources.csv"


@dataclass(frozen=True, kw_only=True)
class Pipeline:
    plans: tuple[Plan | OwnModel, ...]
    """The primary first, and every secondary after its parent."""
    sources: tuple[Source, ...]
    frame_size: tuple[int, int] = FRAME_SIZE
    tracker: Tracker | None = None
    sink: Sink = "window"
    encoder: Encoder = "hardware"
    map_size: tuple[int, int] | None = None
    """Height and width of the primary's class map, where that is not its input's size."""
    broker: Broker | None = None
    watches: Mapping[int, Watch] = field(default_factory=dict)
    """By the source's number, as are the regions."""
    regions: Mapping[int, tuple[Region, ...]] = field(default_factory=dict)
    preprocess_keys: Mapping[str, Keys] = field(default_factory=dict)
    """By the model's folder."""
    app_keys: Mapping[str, Keys] = field(default_factory=dict)
    """By group."""

    def __post_init__(self) -> None:
        for plan in self.fed_plans:
            check_feeding(plan, self.primary.role.unique_id)

    @cached_property
    def stages(self) -> tuple[Stage, ...]:
        return tuple(map(stage_of, self.plans))

    @property
    def primary(self) -> Stage:
        return self.stages[0]

    @property
    def fed_plans(self) -> list[Plan]:
        """The models for which dsgen writes a config of nvdspreprocess."""
        return [stage.plan for stage in self.stages if stage.plan and stage.takes_tensor_meta]

    @property
    def release(self) -> Release:
        return self.plans[0].release.value

    @property
    def config_format(self) -> ConfigFormat:
        return self.plans[0].config_format

    @property
    def config_name(self) -> str:
        return "deepstream_app" + SUFFIXES[self.config_format]

    @property
    def is_live(self) -> bool:
        return any(source.is_live for source in self.sources)

    @property
    def tiles(self) -> tuple[int, int]:
        """Rows and columns."""
        return tiles_for(len(self.sources))

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user must know of the application, or must still do."""
        return (*self._about_sources(), *self._about_tensors(), *self._about_results())

    def source_name(self, number: int) -> str:
        """One of its own, also where a source is repeated or has none."""
        name = self.sources[number].name
        is_shared = sum(source.name == name for source in self.sources) > 1
        return name if name and not is_shared else f"{name or 'stream'}-{number}"

    def _about_sources(self) -> Iterator[str]:
        first = self.sources[0]
        why = "deepstream-app outlives a source's error only where source 0 is an RTSP camera"
        if first.was_moved:
            name = f"`{first.name}`" if first.name else "the first RTSP camera"
            way_out = "; `keep_order = yes` undoes that" if first.name else ""
            yield f"{name} is moved to source 0, since {why}{way_out}"
        elif first.type != SourceType.RTSP and SourceType.RTSP in (s.type for s in self.sources):
            yield f"a camera that fails will stop all streams: {why}"

    def _about_tensors(self) -> Iterator[str]:
        for plan in self.fed_plans:
            given = self.preprocess_keys.get(plan.folder, {})
            if plan.network.tensor_dims and LIBRARY_KEY not in given:
                shape = "x".join(map(str, (plan.role.batch, *plan.input_dims)))
                where = "[[[preprocess]]] of the recipe" if plan.folder else preprocess_name(plan)
                yield (
                    f"you must supply the library that fills the float32 tensor "
                    f"'{plan.network.input_name}' ({shape}): "
                    f"set `{LIBRARY_KEY}` and `{FUNCTION_KEY}` in {where}"
                )

    def _about_results(self) -> Iterator[str]:
        lines = {
            (name, line.direction): None
            for watch in self.watches.values()
            for name, line in watch.lines.items()
        }
        if lines:
            ways = ", ".join(f"`{name}` {direction}" for name, direction in lines)
            yield f"a line counts one way: {ways}; swap its two points for the other way"
        if self.broker and self.tracker is None:
            yield "without a tracker, the objects in the broker's messages have no track ids"
        if self.broker and self.watches:
            yield "deepstream-app draws the counts of lines and zones, but does not send them"
        if self.broker and self.broker.protocol == "kafka" and self.broker.user:
            yield "Kafka's login is SASL/PLAIN without TLS, unless [[adapter]] sets `proto-cfg`"
        if self.tracker and self.tracker.reid:
            yield "start deepstream-app in the project's folder: the tracker's paths start there"


def tiles_for(count: int) -> tuple[int, int]:
    columns = ceil(sqrt(count))
    return ceil(count / columns), columns


def check_format(config_format: ConfigFormat, release: Release) -> None:
    if config_format == "yaml" and not release.reads_yaml:
        raise DsgenError(
            f"DeepStream {release} reads no YAML configs", "use txt, or DeepStream 6.1 or later"
        )
