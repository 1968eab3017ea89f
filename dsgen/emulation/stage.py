"""One nvinfer element, from a picture to the metadata."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.infer.labels import MAX_LABEL_BYTES
from dsgen.deepstream.parsers import PARSER_KEYS, ClassesReadAsZero, Misfit
from dsgen.deepstream.vocabulary import ClusterMode, NetworkType
from dsgen.emulation.boxes import Detections
from dsgen.emulation.detection import Lack, attached
from dsgen.emulation.frame import FINER_FILTERS, Placement, Rectangle, input_pixels, place
from dsgen.emulation.network import NetworkSession, Outputs
from dsgen.emulation.parsers import classifiers, detectors, generated
from dsgen.emulation.parsers.buffers import Labels, ParserInput
from dsgen.emulation.parsers.classifiers import label_of
from dsgen.emulation.report import PreviewObject, PreviewSegment, PreviewTensor
from dsgen.errors import DsgenError
from dsgen.graph.builder import Array
from dsgen.model.graph import Graph
from dsgen.model.tensors import TensorInfo

_CUSTOM: Mapping[str, Any] = {**detectors.PARSERS, **classifiers.PARSERS, **generated.PARSERS}
_BUILT_IN = {
    NetworkType.DETECTOR: detectors.built_in,
    NetworkType.CLASSIFIER: classifiers.built_in_classifier,
    NetworkType.SEGMENTATION: classifiers.built_in_map,
}


@dataclass
class Result:
    """The metadata that one model attaches to a frame or an object, in the frame's pixels."""

    outputs: Outputs
    objects: list[PreviewObject] = field(default_factory=list)
    masks: list[Array | None] = field(default_factory=list)
    """One for each object, above zero inside it."""
    class_maps: dict[str | None, Array] = field(default_factory=dict)
    """A class for each of the region's pixels. Further heads are under their tensors' names."""
    notes: list[str] = field(default_factory=list)


class Prepared(NamedTuple):
    placement: Placement
    frame: tuple[float, float]
    """The size that nvinfer holds boxes against."""
    batch: Array


class Stage:
    """One nvinfer element. `built_with` is what a generated parser has compiled in."""

    def __init__(
        self, config: InferConfig, graph: Graph, labels: Labels, built_with: Mapping[str, Any]
    ) -> None:
        self.config, self.labels, self.built_with = config, labels, built_with
        self.id: int = config["gie-unique-id"]
        self.network = NetworkSession(graph, config)
        key = PARSER_KEYS.get(config.network_type)
        self.parser = key and (config.function(key) or "built-in")

    def run(self, picture: Image.Image, region: Rectangle | None = None) -> Result:
        return self.infer(self.prepare(picture, region))

    def prepare(self, picture: Image.Image, region: Rectangle | None = None) -> Prepared:
        """Without a region, a secondary takes the picture for a crop of a larger frame."""
        placement = place(region or (0, 0, *picture.size), self.network.size, self.config)
        is_crop = region is None and self.config["process-mode"] == 2
        batch = self.network.batch_of(input_pixels(picture, placement, self.config))
        return Prepared(placement, (np.inf, np.inf) if is_crop else picture.size, batch)

    def infer(self, prepared: Prepared) -> Result:
        config, result = self.config, Result(self.network.run(prepared.batch))
        try:
            with np.errstate(all="ignore"):  # a wrong parser meets numbers of any size
                if config.finds_objects:
                    self._detect(prepared, result)
                elif config.network_type == NetworkType.CLASSIFIER:
                    self._classify(prepared.placement.region, result)
                elif config.network_type == NetworkType.SEGMENTATION:
                    result.class_maps = self._class_maps(prepared.placement, result.outputs)
        except Misfit as error:
            found = ", ".join(f"{n} {list(v.shape)} {v.dtype}" for n, v in result.outputs.items())
            raise DsgenError(
                f"the {self.parser} parser does not fit the model: it {error}; outputs: {found}",
                "`dsgen MODEL` writes a config with a parser that fits",
                config.path,
            ) from None
        return result

    def remarks(self) -> Iterator[str]:
        key = PARSER_KEYS.get(self.config.network_type)
        if key and self.config[key] and not self.config.function(key):
            yield f"`{key}` is ignored without `custom-lib-path`"
        if self.config["scaling-filter"] in FINER_FILTERS:
            yield "this `scaling-filter` depends on the hardware; a similar one stands in for it"

    def segments(self, class_maps: Mapping[str | None, Array]) -> Iterator[PreviewSegment]:
        for head, class_map in class_maps.items():
            classes, counts = np.unique(class_map, return_counts=True)
            for count, found in sorted(zip(counts.tolist(), classes.tolist(), strict=True))[::-1]:
                label = None if head else label_of(self.labels, found, 0)
                yield PreviewSegment(found, label, round(count / class_map.size, 4), head)

    def tensors(self, result: Result, whole: bool) -> Iterator[PreviewTensor]:
        for name, values in result.outputs.items():
            finite = values[np.isfinite(values)]
            low, high = (float(finite.min()), float(finite.max())) if finite.size else (None, None)
            row = np.where(np.isfinite(values), values, np.array(None)).ravel() if whole else None
            listed = None if row is None else tuple(row.tolist())
            yield PreviewTensor(name, values.dtype.name, values.shape, low, high, self.id, listed)

    def _parsed(self, outputs: Outputs) -> Any:
        """Boxes, a classifier's attributes or a class map, by the network type."""
        kind, name, needs = self.config.network_type, self.config.parser_name, self.config.parser
        parser = _CUSTOM.get(name) if name else _BUILT_IN.get(kind)
        if parser and (needs is None or needs.network_type == kind):
            tensors = [TensorInfo(n, v.dtype.name, v.shape) for n, v in outputs.items()]
            misfit = needs and kind != NetworkType.CLASSIFIER and needs.misfit(tensors)
            if misfit and not isinstance(misfit, ClassesReadAsZero):  # that one runs, and is shown
                raise misfit
            size = self.network.size
            return parser(ParserInput(outputs, size, self.config, self.built_with, self.labels))
        if name is None:
            raise DsgenError(
                "nvinfer would not start: it has no parser of its own for instance masks",
                f"set `custom-lib-path` and `{PARSER_KEYS[kind]}`",
                self.config.path,
            )
        raise DsgenError(
            f"preview cannot model the parser {name!r}: it is unknown, and no library is run",
            "with `network-type=100` preview shows the raw tensors",
            self.config.path,
        )

    def _detect(self, prepared: Prepared, result: Result) -> None:
        config = self.config
        if config.network_type != NetworkType.DETECTOR and config.cluster_mode != ClusterMode.NONE:
            cause = "nvinfer would not start: masks cannot be clustered"
            raise DsgenError(cause, "set cluster-mode=4", config.path)
        parsed = self._parsed(result.outputs)
        kept = attached(parsed, prepared.placement, prepared.frame, config, result.notes.append)
        found = [self._object(boxes, row) for boxes in kept for row in range(len(boxes))]
        for described, mask in sorted(found, key=lambda pair: -pair[0].confidence):
            result.objects.append(described)
            result.masks.append(mask)

    def _object(self, boxes: Detections, row: int) -> tuple[PreviewObject, Array | None]:
        class_id = int(boxes.classes[row])
        x1, y1, x2, y2 = (round(side, 2) for side in boxes.corners[row].tolist())
        points = () if boxes.keypoints is None else np.nan_to_num(boxes.keypoints[row]).tolist()
        described = PreviewObject(
            class_id,
            _kept_part(label_of(self.labels, class_id, 0)),
            round(float(boxes.scores[row]), 6),
            (x1, y1, x2, y2),
            angle=None if boxes.angles is None else round(float(np.degrees(boxes.angles[row])), 2),
            keypoints=tuple((round(x, 2), round(y, 2), round(sure, 4)) for x, y, sure in points)
            or None,
            model=self.id,
        )
        if boxes.masks is None or not self.config["output-instance-mask"]:
            return described, None
        return described, boxes.masks[row] - self.config["segmentation-threshold"]

    def _classify(self, region: Rectangle, result: Result) -> None:
        x1, y1, x2, y2 = map(float, region)
        found = [
            PreviewObject(
                each.class_id,
                _kept_part(each.label),
                round(each.confidence, 6),
                (x1, y1, x2, y2),
                attribute=each.index,
                model=self.id,
            )
            for each in self._parsed(result.outputs)
        ]
        if any(each.label is not None for each in found):
            result.objects += found
            result.masks += [None] * len(found)
        elif found:
            result.notes.append(
                f"class {found[0].class_id} wins, but nvinfer attaches no result that lacks a "
                "label; a classifier's label file has all its classes on one line, joined by `;`"
            )
        else:
            result.notes.append(Lack("no class scores above `classifier-threshold`"))

    def _class_maps(self, placement: Placement, outputs: Outputs) -> dict[str | None, Array]:
        found = self._parsed(outputs)
        maps: dict[str | None, Array] = {None: found}
        for name, planes in list(outputs.items())[1:]:
            if self.config["output-tensor-meta"] and planes.shape[1:] == found.shape:
                maps[name] = planes.argmax(axis=0) if len(planes) > 1 else (planes[0] > 0.5) - 1

        def cells(axis: int) -> Array:
            """The map's column (axis 0) or row under each of the region's."""
            length = max(1, int(placement.region[axis + 2] - placement.region[axis]))
            fed = (np.arange(length) + 0.5) * placement.ratio[axis]
            count = found.shape[1 - axis]
            cell = (fed + placement.offset[axis]) * count / placement.network[axis]
            return np.asarray(np.minimum(cell.astype(int), count - 1))

        return {name: each[np.ix_(cells(1), cells(0))] for name, each in maps.items()}


def _kept_part(label: str | None) -> str | None:
    return label and label.encode()[:MAX_LABEL_BYTES].decode(errors="ignore")
