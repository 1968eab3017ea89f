"""A pipeline under check: its elements, each with the config that it is sure to have."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.plugins.config import Plugin
from dsgen.deepstream.plugins.inferserver import as_nvinfer
from dsgen.deepstream.project import CONFIG_PROPERTIES, imposed_by
from dsgen.deepstream.reader import System
from dsgen.deepstream.syntax.document import has_error
from dsgen.deepstream.topology import GIES, Element, Topology
from dsgen.deepstream.vocabulary import NetworkType
from dsgen.validation.context import Context
from dsgen.validation.subject import Subject


class InferElement(NamedTuple):
    """An nvinfer, or an nvinferserver in nvinfer's words."""

    element: Element
    config: InferConfig
    unknown: frozenset[str]
    subject: Subject | None = None

    def value(self, key: str) -> Any:
        """None where only a run would show it."""
        return None if key in self.unknown else self.config[key]

    @property
    def is_on_frames(self) -> bool:
        return (self.value("process-mode"), self.value("input-tensor-from-meta")) == (1, 0)

    @property
    def is_on_objects(self) -> bool:
        return (self.value("process-mode"), self.value("input-tensor-from-meta")) == (2, 0)

    @property
    def may_find_objects(self) -> bool:
        """A program may make objects of raw tensors."""
        kind = self.config.network_type
        is_raw = self.value("output-tensor-meta") != 0
        return is_raw or kind not in (NetworkType.CLASSIFIER, NetworkType.SEGMENTATION)


class Wiring:
    """A rule errs only on what is absent from a part that is wholly seen."""

    def __init__(self, system: System, subjects: Sequence[Subject], context: Context) -> None:
        self.system, self.context, self.release = system, context, system.release
        self.topology = system.topology or Topology(system.source, ())
        self.plugins = [
            plugin
            for plugin in system.plugins
            if not has_error(plugin.findings)
            and (not plugin.element or self._is_sure(plugin.element))
        ]
        gies = [
            InferElement(s.instance.element, s.config, s.instance.unknown, s)
            for s in subjects
            if s.instance.element and self._is_sure(s.instance.element)
        ]
        gies += [self._triton(p, p.element) for p in self.of("inferserver") if p.element]
        self.gies = {gie.element: gie for gie in gies}

    def of(self, kind: str) -> list[Plugin]:
        return [plugin for plugin in self.plugins if plugin.kind == kind]

    def gies_among(self, elements: list[Element]) -> list[InferElement]:
        return [self.gies[element] for element in elements if element in self.gies]

    def gies_before(self, element: Element) -> list[InferElement] | None:
        """None unless all of them are known."""
        is_seen = self.topology.is_seen_before(element)
        return self._all_of(self.topology.upstream(element)) if is_seen else None

    def gies_after(self, element: Element) -> list[InferElement] | None:
        is_seen = self.topology.is_seen_after(element)
        return self._all_of(self.topology.downstream(element)) if is_seen else None

    def lacks_before(self, element: Element, *roles: str) -> bool:
        found = any(other.role in roles for other in self.topology.upstream(element))
        return not found and self.topology.is_seen_before(element)

    def lacks_after(self, element: Element, *roles: str) -> bool:
        found = any(other.role in roles for other in self.topology.downstream(element))
        return not found and self.topology.is_seen_after(element)

    def sources_of(self, element: Element | None) -> int | None:
        muxer = element and self.topology.muxer_of(element)
        return muxer.sources if muxer else None

    def frame_of(self, element: Element | None) -> tuple[int, int] | None:
        """The muxer's height and width, unless something scales the frames in between."""
        between = self.topology.upstream(element) if element else []
        muxer = element and self.topology.muxer_of(element)
        if muxer is None or any(
            e.role in ("capsfilter", "nvmultistreamtiler", "") for e in between
        ):
            return None
        height, width = muxer.number("height"), muxer.number("width")
        return (height, width) if height and width else None

    def _all_of(self, elements: list[Element]) -> list[InferElement] | None:
        own = [element for element in elements if element.role in GIES]
        return self.gies_among(own) if all(e in self.gies for e in own) else None

    def _is_sure(self, element: Element) -> bool:
        return not self.topology.is_program or bool(
            element.known(CONFIG_PROPERTIES[element.role][0])
        )

    def _triton(self, plugin: Plugin, element: Element) -> InferElement:
        own, app = as_nvinfer(plugin), self.system.app
        if app is None:
            return InferElement(element, *imposed_by(element, own))
        section = next(gie for gie in app.gies if gie.group.at == element.at)
        overrides = {key: value for key, value in app.overrides(section).items() if key != "gpu-id"}
        return InferElement(element, own.overridden(overrides), frozenset())
