"""An nvinfer config with the values that nvinfer really uses."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dsgen.deepstream.engine_names import EngineName, built_precision
from dsgen.deepstream.infer.keys import KEYS
from dsgen.deepstream.infer.labels import label_rows, read_label_text
from dsgen.deepstream.parsers import BUILT_IN, PARSER_KEYS, PARSERS, Parser
from dsgen.deepstream.paths import PathMap, exists, is_file, resolve
from dsgen.deepstream.releases import Release
from dsgen.deepstream.syntax.document import Place, Source
from dsgen.deepstream.syntax.settings import Settings
from dsgen.deepstream.vocabulary import ClusterMode, ColorFormat, NetworkMode, NetworkType
from dsgen.findings import Finding

_MODEL_KEYS = ("tlt-encoded-model", "model-file", "uff-file", "onnx-file")


@dataclass(frozen=True)
class InferConfig:
    """`config[key]` is the value as set, else the default. Old key names are translated."""

    header: Place
    """The `[property]` line, which stands in for keys that are absent."""
    release: Release
    path_map: PathMap
    settings: Settings
    class_settings: Mapping[int | None, Settings]
    """By class id; None is `[class-attrs-all]`."""
    findings: tuple[Finding, ...] = ()
    """From reading. With an error among them nvinfer refuses the file."""
    _files: dict[str, Path] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __getitem__(self, key: str) -> Any:
        return self.settings[key].value if key in self.settings else KEYS[key].default

    def __contains__(self, key: str) -> bool:
        return key in self.settings

    @property
    def source(self) -> Source:
        return self.header.source

    @property
    def path(self) -> Path:
        return self.source.path

    def at(self, *keys: str) -> Place:
        """Where the first of `keys` that is set stands; else the group, about the first."""
        found = (self.settings[key].at for key in keys if key in self.settings)
        return next(found, self.header.about(keys[0]))

    def overridden(self, settings: Settings) -> "InferConfig":
        return replace(self, settings={**self.settings, **settings})

    def file(self, key: str) -> Path | None:
        """The file that a path key names, from the folder of the config that sets it."""
        if key in self.settings and key not in self._files:
            value, at = self.settings[key]
            self._files[key] = resolve(at.source.folder, str(value), self.path_map)
        return self._files.get(key)

    def has_file(self, key: str) -> bool:
        path = self.file(key)
        return path is not None and is_file(path)

    def function(self, key: str) -> str | None:
        """The library function that `key` names. Without a library nvinfer ignores the name."""
        return (self[key] or None) if "custom-lib-path" in self else None

    @property
    def parser_name(self) -> str | None:
        """The custom parser that runs; None for the built-in one."""
        key = PARSER_KEYS.get(self.network_type)
        return self.function(key) if key else None

    @property
    def parser(self) -> Parser | None:
        """What is known of the parser that runs, which may be one for another network type."""
        name = self.parser_name
        return PARSERS.get(name) if name else BUILT_IN.get(self.network_type)

    def class_value(self, class_id: int | None, key: str) -> Any:
        """A `[class-attrs-*]` value in force for one class, or for those without a group."""
        forced = {"topk": 20, "nms-iou-threshold": 0.5}
        if key in forced and self.has_forced_nms:
            return forced[key]
        groups = self.class_settings.get(class_id, {}), self.class_settings.get(None, {})
        return next((group[key].value for group in groups if key in group), KEYS[key].default)

    def in_force(self, key: str) -> Any:
        """What holds for any key, stated or not."""
        if key == "cluster-mode":
            return int(self.cluster_mode)
        return self.class_value(None, key) if KEYS[key].group == "class-attrs" else self[key]

    @property
    def class_names(self) -> list[str]:
        """A detector's, as far as its label file is here."""
        path = self.file("labelfile-path")
        rows = label_rows(read_label_text(path)) if path and is_file(path) else ()
        return [row[0].strip() for row in rows][: self["num-detected-classes"] or None]

    @property
    def batch_size(self) -> int:
        return int(self["batch-size"])

    @property
    def network_type(self) -> NetworkType:
        return NetworkType(self["network-type"])

    @property
    def color_format(self) -> ColorFormat:
        return ColorFormat(self["model-color-format"])

    @property
    def has_forced_nms(self) -> bool:
        """From 6.0, `cluster-mode=0` is NMS with values of nvinfer's own."""
        detects = self.network_type == NetworkType.DETECTOR
        return detects and self["cluster-mode"] == 0 and self.release.forces_nms

    @property
    def cluster_mode(self) -> ClusterMode:
        return ClusterMode.NMS if self.has_forced_nms else ClusterMode(self["cluster-mode"])

    @property
    def finds_objects(self) -> bool:
        return self.network_type in (NetworkType.DETECTOR, NetworkType.INSTANCE_SEGMENTATION)

    @property
    def infer_dims(self) -> tuple[int, int, int] | None:
        """Channels, height and width; None where the model's own are used."""
        channels, height, width = self["infer-dims"]
        return (channels, height, width) if channels and height and width else None

    @property
    def input_dims(self) -> tuple[int, int, int] | None:
        """`infer_dims` in the order of the model's axes, as `network-input-order` has it."""
        dims = self.infer_dims
        return (dims[1], dims[2], dims[0]) if dims and self["network-input-order"] else dims

    @property
    def dla_core(self) -> int | None:
        return self["use-dla-core"] if self["enable-dla"] and self["use-dla-core"] >= 0 else None

    @property
    def min_batch_size(self) -> int:
        """Of the profile that nvinfer builds, whose optimum and maximum are `batch_size`."""
        return 1 if self.dla_core is None else self.batch_size

    @property
    def model_key(self) -> str | None:
        """The key of the model that nvinfer's own builder takes first."""
        usable = (key for key in _MODEL_KEYS if not KEYS[key].idle_in(self.release))
        is_caffe = "proto-file" in self
        return next((k for k in usable if k in self and (is_caffe or k != "model-file")), None)

    def precision(self, calibrated: bool | None = None) -> str:
        """Of a new engine. The calibration file is looked up, unless `calibrated` says."""
        mode = NetworkMode(self["network-mode"]).name.lower()
        if calibrated is None:
            cache = self.file("int8-calib-file")
            calibrated = cache is not None and exists(cache)
        own_builder = self.function("engine-create-func-name") or "tlt-encoded-model" in self
        return built_precision(mode, bool(calibrated or own_builder))

    def engine_suffix(self, calibrated: bool | None = None) -> str:
        """What nvinfer appends to the model's path, such as `_b4_gpu0_fp16.engine`."""
        precision = self.precision(calibrated)
        return str(EngineName.of("", self.batch_size, precision, self["gpu-id"], self.dla_core))

    def generated_engine(self, calibrated: bool | None = None) -> Path | None:
        """Where nvinfer saves what it builds; a custom builder's is in the working directory."""
        if self.function("engine-create-func-name"):
            return Path("model" + self.engine_suffix(calibrated))
        model = self.model_key and self.file(self.model_key)
        return Path(f"{model}{self.engine_suffix(calibrated)}") if model else None
