"""A model's place in the application, whether dsgen has prepared it or takes it as it is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from dsgen.decision import Decision
from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.releases import Release
from dsgen.deepstream.vocabulary import NetworkType
from dsgen.options import ConfigFormat, Task
from dsgen.recipe.values import ModelRecipe

SUFFIXES: Mapping[ConfigFormat, str] = {"txt": ".txt", "yaml": ".yml"}
TASKS: Mapping[NetworkType, Task] = {
    NetworkType.DETECTOR: "detection",
    NetworkType.CLASSIFIER: "classification",
    NetworkType.SEGMENTATION: "segmentation",
    NetworkType.INSTANCE_SEGMENTATION: "instance-segmentation",
    NetworkType.OTHER: "raw",
}


@dataclass(frozen=True, kw_only=True)
class Gie:
    """One nvinfer element: deepstream-app calls it a GPU inference engine."""

    model: ModelRecipe = field(default_factory=ModelRecipe)
    deepstream: Decision[Release]
    task: Task
    config_format: ConfigFormat = "txt"
    batch: int = 1
    parent_id: int | None = None
    """The model on whose objects it runs; None for the primary, which runs on frames."""
    class_ids: tuple[int, ...] = ()
    class_keys: Mapping[int, Mapping[str, str | float]] = field(default_factory=dict)
    on_regions: bool = False
    """nvdspreprocess cuts regions out of the frames, and prepares them."""
    takes_tensor_meta: bool = False
    """Whether nvdspreprocess, and not nvinfer itself, makes the input."""
    has_tensor_outputs: bool = False

    @property
    def release(self) -> Release:
        return self.deepstream.value

    @property
    def folder(self) -> str:
        """From the application's folder."""
        return self.model.name

    @property
    def gpu(self) -> int:
        return self.model.options.gpu or 0

    @property
    def config_name(self) -> str:
        return "config_infer" + SUFFIXES[self.config_format]

    @property
    def config_path(self) -> str:
        return self.model.config or str(PurePosixPath(self.folder, self.config_name))


@dataclass(frozen=True, kw_only=True)
class OwnModel(Gie):
    """The user's own model, parser and keys. dsgen gives it only its place in the pipeline."""

    config: InferConfig
    """The recipe's keys, with the batch and the GPU. Paths start at the project's folder."""

    @property
    def engine(self) -> str | None:
        """From the project's folder: the recipe's, else the one that nvinfer saves."""
        config = self.config
        if "model-engine-file" in config:
            return str(config["model-engine-file"])
        if config.function("engine-create-func-name"):  # it saves in the working directory
            return "model" + config.engine_suffix()
        return config.model_key and f"{config[config.model_key]}{config.engine_suffix()}"
