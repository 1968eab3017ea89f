"""A frame through deepstream-app's models: the muxer, the primary, and each secondary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from PIL import Image

from dsgen.deepstream.vocabulary import NetworkType
from dsgen.emulation.detection import Lack
from dsgen.emulation.frame import Rectangle, fitted, rescaled
from dsgen.emulation.report import PreviewObject, PreviewSegment, PreviewTensor
from dsgen.emulation.stage import Stage
from dsgen.graph.builder import Array

Point = tuple[float, float]


@dataclass(frozen=True)
class Area:
    """A line or a zone."""

    name: str
    points: tuple[Point, ...]


@dataclass(frozen=True)
class Muxer:
    size: tuple[int, int]
    pads: bool
    """If so, a picture fills only a part of the frame, from its top left corner."""


@dataclass
class FrameResult:
    """All that is known of one picture, in its own pixels."""

    objects: list[PreviewObject] = field(default_factory=list)
    segments: list[PreviewSegment] = field(default_factory=list)
    tensors: list[PreviewTensor] = field(default_factory=list)
    masks: list[tuple[PreviewObject, Array]] = field(default_factory=list)
    class_maps: list[Array] = field(default_factory=list)
    areas: list[Area] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Chain:
    primary: Stage
    secondaries: Sequence[Stage] = ()
    muxer: Muxer | None = None
    regions: Sequence[Rectangle] = ()
    """What nvdspreprocess cuts out for the primary. These and the areas are the muxer's."""
    areas: Sequence[Area] = ()
    notes: Sequence[str] = ()

    def run(self, picture: Image.Image, whole_tensors: bool = False) -> FrameResult:
        frame, part = picture, picture.size
        if self.muxer and self.muxer.size != picture.size:
            frame = Image.new("RGB", self.muxer.size)
            part = fitted(picture.size, frame.size) if self.muxer.pads else frame.size
            frame.paste(Image.fromarray(rescaled(picture, part).astype(np.uint8)))
        run = _FrameRun(
            self, frame, (picture.width / part[0], picture.height / part[1]), whole_tensors
        )
        shown = run.shown
        regions: Sequence[Rectangle | None] = [*self.regions] or [None]
        for region in regions:
            result = self.primary.run(frame, region)
            shown.objects += run.finished(result.objects, result.masks, (self.primary.id,))
            shown.tensors += self.primary.tensors(result, whole_tensors)
            shown.notes += result.notes
            visible = np.s_[:] if region else np.s_[: part[1], : part[0]]
            maps = {name: classes[visible] for name, classes in result.class_maps.items()}
            shown.segments += self.primary.segments(maps)
            shown.class_maps = [] if region else list(maps.values())
        for model in (model for model, lacks in run.lacks.items() if lacks):
            shown.notes.append(Lack(f"model {model}: no score in any object passes its threshold"))
        shown.areas = [Area(a.name, tuple(map(run.in_picture, a.points))) for a in self.areas]
        return shown


@dataclass
class _FrameRun:
    chain: Chain
    frame: Image.Image
    scale: Point
    whole_tensors: bool
    shown: FrameResult = field(default_factory=FrameResult)
    lacks: dict[int, bool] = field(default_factory=dict)
    """For each secondary that ran, whether every score so far was too low."""

    def in_picture(self, point: Sequence[float]) -> Point:
        return round(point[0] * self.scale[0], 2), round(point[1] * self.scale[1], 2)

    def finished(
        self, objects: Sequence[PreviewObject], masks: Sequence[Array | None], models: Sequence[int]
    ) -> Iterator[PreviewObject]:
        """With their children, in the picture's pixels. `models` gave them and their parents."""
        for found, mask in zip(objects, masks, strict=True):
            is_object = found.attribute is None or (len(models) == 1 and found is objects[0])
            for stage in self.chain.secondaries if is_object else ():
                if stage.id not in models and _takes(stage, found, is_primary=len(models) == 1):
                    found = self._inferred(stage, found, models)
            points = found.keypoints and tuple((*self.in_picture(p), p[2]) for p in found.keypoints)
            box = (*self.in_picture(found.box[:2]), *self.in_picture(found.box[2:]))
            found = replace(found, box=box, keypoints=points or None)
            if mask is not None:
                self.shown.masks.append((found, mask))
            yield found

    def _inferred(
        self, stage: Stage, parent: PreviewObject, models: Sequence[int]
    ) -> PreviewObject:
        result = stage.run(self.frame, parent.box)
        notes = [f"model {stage.id}: {n}" for n in result.notes if not isinstance(n, Lack)]
        self.shown.notes += notes
        self.lacks[stage.id] = self.lacks.get(stage.id, True) and len(notes) < len(result.notes)
        children = self.finished(result.objects, result.masks, (*models, stage.id))
        config = stage.config
        # A detector attaches its tensors for the landmarks, which its objects show already.
        is_news = config["output-tensor-meta"] and (self.whole_tensors or not config.finds_objects)
        is_listed = is_news or config.network_type == NetworkType.OTHER
        tensors = stage.tensors(result, self.whole_tensors) if is_listed else ()
        return replace(
            parent,
            children=(*parent.children, *children),
            segments=(*parent.segments, *stage.segments(result.class_maps)),
            tensors=(*parent.tensors, *tensors),
        )


def _takes(stage: Stage, found: PreviewObject, is_primary: bool) -> bool:
    """Secondaries run side by side, unless one names another as its parent."""
    config, (x1, y1, x2, y2) = stage.config, found.box
    parent, classes = config["operate-on-gie-id"], config["operate-on-class-ids"]
    class_id = found.class_id if found.attribute is None else -1
    if not (parent == found.model if parent > -1 else is_primary):
        return False
    if classes and class_id not in classes:
        return False
    floor = 1 if config.release.takes_thin_objects else 16
    return all(
        max(config[f"input-object-min-{side}"], floor)
        <= length
        <= (config[f"input-object-max-{side}"] or np.inf)
        for side, length in (("width", x2 - x1), ("height", y2 - y1))
    )
