"""One nvinfer under check: its config, and what start-up would make of the files that it names."""

import math
import os
import shlex
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.reader import Instance
from dsgen.deepstream.syntax.document import Place
from dsgen.deepstream.syntax.edits import removed, with_value
from dsgen.errors import DsgenError
from dsgen.findings import Edit
from dsgen.model.ops import SHAPED_BY_DATA
from dsgen.validation.context import Context, Platform
from dsgen.validation.disk import Presence
from dsgen.validation.engine_fit import Refusal, refusal_of

if TYPE_CHECKING:
    from dsgen.model.graph import Graph
    from dsgen.model.info import ModelInfo
    from dsgen.model.tensors import TensorInfo

YOLO_BUILDER = "NvDsInferYoloCudaEngineGet"
_ON_ANOTHER_EXPORT = "dsgen, given an export without NMS,"
_ON_THE_BUNDLE = "`dsgen` on the bundle's folder or its recipe"
_MAX_RUN_VALUES = 3 * 2560 * 2560


class Subject:
    def __init__(
        self, instance: Instance, config: InferConfig, context: Context, platform: Platform | None
    ) -> None:
        """`config` has the values that its writer meant, so one slip gives one finding."""
        self.instance = instance
        self.config = config
        self.context = context
        self.platform = platform
        self.disk = context.disk
        self.release = config.release
        self.release_is_guess = context.release_is_guess

    def edit(self, key: str, value: object) -> Edit | None:
        """Sets a key of the nvinfer config, or with None removes it, unless it is overridden."""
        group = self.instance.document.groups["property"]
        entry = group.get(key)
        if key in self.config and not (entry and entry.at_value == self.config.at(key)):
            return None
        return entry and removed(entry) if value is None else with_value(group, key, str(value))

    def presence(self, key: str) -> Presence:
        """Of the file that `key` names; missing, too, where the key is not set."""
        path = self.config.file(key)
        return self.disk.presence(path) if path else "missing"

    def present(self, key: str) -> Path | None:
        return self.config.file(key) if self.presence(key) == "present" else None

    def readable(self, key: str) -> Path | None:
        path = self.present(key)
        return path if path and os.access(path, os.R_OK) else None

    @cached_property
    def exports(self) -> frozenset[str] | None:
        """The library's symbols, where they can be listed."""
        path = self.present("custom-lib-path")
        names = path and self.disk.exports(path)
        return names if isinstance(names, frozenset) and names else None

    @cached_property
    def has_own_builder(self) -> bool:
        named = self.config.function("engine-create-func-name")
        return bool(named) or "NvDsInferCudaEngineGet" in (self.exports or ())

    @cached_property
    def has_own_model_parser(self) -> bool:
        """An unseen library may have one, if there is a config for it."""
        if self.exports is None:
            return "custom-lib-path" in self.config and "custom-network-config" in self.config
        return "NvDsInferCreateModelParser" in self.exports

    @cached_property
    def can_build(self) -> bool:
        """Whether there is, as far as is known, anything to build an engine from."""
        key = self.config.model_key
        if key and self.presence(key) == "missing":
            return self.has_own_builder and "model-file" in self.config
        return bool(key) or self.has_own_builder or self.has_own_model_parser

    @cached_property
    def engine(self) -> "ModelInfo | DsgenError | None":
        path = self.present("model-engine-file")
        return self.disk.engine(path) if path else None

    @cached_property
    def refusal(self) -> Refusal | None:
        """Why nvinfer would not use the engine file that is there."""
        return refusal_of(self.engine, self.config, self.release_is_guess) if self.engine else None

    @cached_property
    def loaded_engine(self) -> "ModelInfo | None":
        return None if isinstance(self.engine, DsgenError) or self.refusal else self.engine

    @cached_property
    def builds(self) -> bool:
        """Whether nvinfer is sure to need a new engine."""
        return self.presence("model-engine-file") == "missing" or self.refusal is not None

    @cached_property
    def onnx(self) -> "ModelInfo | None":
        """The ONNX file that nvinfer builds from, if it is here and sound."""
        path = self.present("onnx-file") if self.config.model_key == "onnx-file" else None
        found = self.disk.onnx(path) if path else None
        return None if isinstance(found, DsgenError) else found

    @property
    def onnx_graph(self) -> "Graph | None":
        return self.onnx.graph if self.onnx else None

    @cached_property
    def model(self) -> "ModelInfo | None":
        """The tensors that nvinfer will have: the loaded engine's, else the ONNX file's."""
        if self.loaded_engine and self.loaded_engine.inputs:
            return self.loaded_engine
        return self.onnx if self.onnx and self.onnx.inputs else None

    @property
    def graph(self) -> "Graph | None":
        """That of `model`. An engine has none."""
        return self.model.graph if self.model else None

    @property
    def fixed_batch(self) -> int | None:
        """The batch that the first input declares."""
        shape = self.model.inputs[0].shape if self.model else None
        return shape[0] if shape else None

    @property
    def at_model(self) -> Place:
        is_engine = self.model is not None and self.model.engine is not None
        return self.config.at("model-engine-file" if is_engine else "onnx-file")

    @cached_property
    def input_shape(self) -> tuple[int, ...] | None:
        """The first input without its batch, at the size that it runs at."""
        image = self.model.inputs[0] if self.model else None
        if self.model is None or image is None or not image.shape:
            return None
        if self.model.engine and image.name in self.model.engine.profile:
            return self.model.engine.profile[image.name].opt[1:]
        wanted = self.config.input_dims if len(image.shape) == 4 else None
        dims = [dim or (wanted[i] if wanted else 0) for i, dim in enumerate(image.shape[1:])]
        return tuple(dims) if all(dims) else None

    @cached_property
    def sized_by_data(self) -> "dict[TensorInfo, str]":
        """Outputs with a free dimension that follow an operator whose size depends on the image."""
        graph = self.graph
        if graph is None or not graph.ops & SHAPED_BY_DATA:
            return {}
        after = {tensor.name: "" for tensor in graph.inputs}
        for node in graph.nodes:
            earlier = [after[name] for name in node.reads if name in after]
            if earlier and (node.op != "Shape" or any(earlier)):
                operator = node.op if node.op in SHAPED_BY_DATA else max(earlier)
                after.update(dict.fromkeys(node.outputs, operator))
        free = (t for t in graph.outputs if t.shape is None or None in t.shape)
        return {tensor: after[tensor.name] for tensor in free if after.get(tensor.name)}

    @cached_property
    def selects_by_data(self) -> bool:
        """Whether the graph has an NMS or a filter, which `dsgen rewrite` refuses."""
        from dsgen.graph.dependence import shaped_by_data

        return bool(self.graph and shaped_by_data(self.graph))

    @cached_property
    def _can_be_cut(self) -> bool:
        from dsgen.families.nms_cut import can_be_cut

        return self.model is not None and can_be_cut(self.model)

    @property
    def is_too_large_to_run(self) -> bool:
        return math.prod(self.input_shape or ()) > _MAX_RUN_VALUES

    @property
    def is_generated(self) -> bool:
        return self.disk.manifest(self.config.source.folder) is not None

    @property
    def is_derived(self) -> bool:
        """Whether dsgen chose the preprocessing, which it does not for a model kept as it is."""
        manifest = self.disk.manifest(self.config.source.folder)
        return manifest is not None and bool(manifest.decisions)

    def generate_command(self, *flags: str) -> str:
        """The command that makes a working bundle from this config's model."""
        if self.is_derived:  # its own model has lost what told its family
            return _ON_THE_BUNDLE + f" with `{shlex.join(flags)}`" * bool(flags)
        if self.selects_by_data and not self._can_be_cut:
            return _ON_ANOTHER_EXPORT
        model = self.config.file("onnx-file") or self.config.file("model-engine-file")
        words = [shown(model) if model else "MODEL", "--sources", str(self.config.batch_size)]
        if not self.release_is_guess:
            words += ["--deepstream", str(self.release)]
        return f"`{shlex.join(['dsgen', *words, *flags])}`"

    def rewrite_command(self) -> str:
        model = self.config.file("onnx-file")
        if self.selects_by_data:
            return _ON_ANOTHER_EXPORT
        if model is None or self.is_derived:
            return "`dsgen rewrite MODEL.onnx -o OUT.onnx`"
        result = model.with_name(f"{model.stem}-rewritten.onnx")
        return f"`{shlex.join(['dsgen', 'rewrite', shown(model), '-o', shown(result)])}`"

    def build_command(self) -> str:
        entry = self.instance.app.source if self.instance.app else self.config.source
        return f"`{shlex.join(['dsgen', 'build', str(entry.path)])}`"


def shown(path: Path) -> str:
    """Relative to the working directory where it lies below it."""
    here, path = Path(os.path.realpath(".")), Path(os.path.normpath(path))
    return str(path.relative_to(here) if path.is_relative_to(here) else path)
