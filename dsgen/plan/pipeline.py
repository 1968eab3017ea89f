"""The plan for an application: its sources, its models, and what lies between them."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, sqrt

from dsgen.deepstream.vocabulary import SourceType
from dsgen.plan.gie import SUFFIXES, Gie
from dsgen.plan.model import Plan
from dsgen.plan.tracker import Tracker
from dsgen.recipe.values import Recipe
from dsgen.shapes import size_text

SOURCES_NAME = "sources.csv"
LIBRARY_KEY, FUNCTION_KEY = "custom-lib-path", "custom-tensor-preparation-function"


@dataclass(frozen=True, kw_only=True)
class Pipeline(Recipe):
    """A recipe, with all that follows from it and its models."""

    gies: tuple[Gie, ...]
    """The primary first, and every secondary after its parent."""
    tracker: Tracker | None = None

    @property
    def primary(self) -> Gie:
        return self.gies[0]

    @property
    def bundled(self) -> list[Gie]:
        """Each model that has a folder: the tracker's too."""
        return [*self.gies, *([self.tracker.reid] if self.tracker and self.tracker.reid else [])]

    @property
    def fed_plans(self) -> list[Plan]:
        """The models for which dsgen writes a config of nvdspreprocess."""
        return [gie for gie in self.gies if isinstance(gie, Plan) and gie.takes_tensor_meta]

    @property
    def config_name(self) -> str:
        return "deepstream_app" + SUFFIXES[self.config_format]

    @property
    def is_live(self) -> bool:
        return any(source.is_live for source in self.sources)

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
        if first.place:
            name = f"`{first.name}`" if first.name else "the first RTSP camera"
            way_out = "; `keep_order = yes` undoes that" if first.name else ""
            yield f"{name} is moved to source 0, since {why}{way_out}"
        elif first.type != SourceType.RTSP and SourceType.RTSP in (s.type for s in self.sources):
            yield f"a camera that fails will stop all streams: {why}"

    def _about_tensors(self) -> Iterator[str]:
        for plan in self.fed_plans:
            if plan.network.tensor_dims and LIBRARY_KEY not in plan.model.preprocess_keys:
                shape = size_text((plan.batch, *plan.input_dims))
                where = "[[[preprocess]]] of the recipe" if plan.folder else preprocess_name(plan)
                yield (
                    f"you must supply the library that fills the float32 tensor "
                    f"'{plan.network.input_name}' ({shape}): "
                    f"set `{LIBRARY_KEY}` and `{FUNCTION_KEY}` in {where}"
                )

    def _about_results(self) -> Iterator[str]:
        lines = {
            (name, line.direction): None
            for stream in self.analytics.values()
            for name, line in stream.lines.items()
        }
        if lines:
            ways = ", ".join(f"`{name}` {direction}" for name, direction in lines)
            what = "in events, `forward` means" if self.events else "a line counts one way"
            yield f"{what}: {ways}; swap its two points for the other way"
        if self.broker and self.tracker is None:
            yield "without a tracker, the objects in the broker's messages have no track ids"
        if self.broker and self.analytics:
            yield "deepstream-app draws the counts of lines and zones, but does not send them"
        if self.events:
            yield "`events` turns on the tracker and pipeline.py; deepstream-app gives no events"
        if (broker := self.broker or self.event_broker) and broker.password and not broker.has_tls:
            yield f"this {broker.protocol} connection has no TLS, so the network can read it"
        if self.tracker and self.tracker.reid:
            yield "start deepstream-app in the project's folder: the tracker's paths start there"


def tiles_for(count: int) -> tuple[int, int]:
    """Rows and columns."""
    columns = ceil(sqrt(count))
    return ceil(count / columns), columns


def preprocess_name(plan: Plan) -> str:
    return f"config_preprocess{f'_{plan.folder}' if plan.parent_id else ''}.txt"
