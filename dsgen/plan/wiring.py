"""A recipe and its models to a pipeline, in which every id and batch size follows from them."""

from collections.abc import Mapping
from dataclasses import replace

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.infer.keys import KEYS
from dsgen.deepstream.kinds import RECIPE_NAME
from dsgen.deepstream.syntax.document import Source
from dsgen.deepstream.syntax.settings import Setting
from dsgen.errors import DsgenError
from dsgen.plan.app_checks import check_app_groups, check_feeding
from dsgen.plan.classes import Classes
from dsgen.plan.gie import TASKS, Gie, OwnModel
from dsgen.plan.model import Plan, plan_model
from dsgen.plan.pipeline import Pipeline
from dsgen.plan.spec import Network
from dsgen.plan.tracker import REID_BATCH, Tracker, choose_tracker, tracker_with
from dsgen.recipe.areas import AnalyticsConfig
from dsgen.recipe.problems import Problems
from dsgen.recipe.values import Keys, ModelRecipe, Recipe

_OBJECTS_PER_SOURCE, _FEWEST_OBJECTS, _MOST_OBJECTS = 4, 16, 64


class Planner:
    """`networks` has, by section, the models that dsgen prepares and could read."""

    def __init__(
        self, recipe: Recipe, networks: Mapping[tuple[str, ...], Network], problems: Problems
    ) -> None:
        self._recipe, self._networks, self._problems = recipe, networks, problems
        self._ids = {model.name: model.unique_id for model in recipe.models}
        self._classes: dict[str | None, Classes] = {}

    def pipeline(self) -> Pipeline:
        """Raises if there is any problem."""
        recipe, gies = self._recipe, list[Gie | None]()
        for model in recipe.models:
            with self._problems.noting(model.section, ""):
                gies.append(self._own(model) if model.is_as_is else self._planned(model))
            if (model.options.gpu or 0) != (recipe.models[0].options.gpu or 0):
                cause = "the frames are on the primary's GPU; set the same"
                self._problems.add(model.section, "gpu", cause)
        classes = self._classes.get(recipe.models[0].name) if recipe.models else None
        recipe = replace(recipe, analytics=self._analytics(classes) if classes else {})
        tracker = self._tracker(bool(classes and classes.finds_objects))
        if gies and isinstance(gies[0], Plan) and gies[0].model.options.tiles:
            recipe = replace(recipe, frame_size=self._frame_for_tiles(gies[0]))
        self._problems.check()
        pipeline = Pipeline(**vars(recipe), gies=tuple(filter(None, gies)), tracker=tracker)
        check_app_groups(pipeline, self._problems)
        self._problems.check()
        return pipeline

    def _frame_for_tiles(self, plan: Plan) -> tuple[int, int]:
        """A smaller frame would have lost the detail that the tiles are for."""
        recipe, (height, width) = self._recipe, plan.network.feed.size
        if plan.on_regions:
            self._problems.add(plan.model.section, "tiles", "use either this or [regions]")
        if width <= recipe.frame_size[0] or height <= recipe.frame_size[1]:
            return recipe.frame_size
        if recipe.is_frame_fixed:
            cause = f"the tiles need frames of {width}x{height} or more; raise `width` and `height`"
            self._problems.add(("pipeline",), "width", f"{cause} and any coordinates, or use fewer")
        return width, height

    def _planned(self, model: ModelRecipe) -> Plan | None:
        network = self._networks.get(model.section)
        if network is None:
            self._parent_classes(model)
            return None
        labels = next(iter(network.spec.labels.value), ())
        classes = Classes(
            network.spec.task,
            network.finds_objects,
            labels,
            model.options.keep,
            model.options.merge,
        )
        plan = plan_model(network, self._place(model, classes, _engine_batch(network)))
        if plan.takes_tensor_meta:
            check_feeding(plan, self._recipe.models[0].unique_id)
        return plan

    def _own(self, model: ModelRecipe) -> OwnModel:
        config = self._config_of(model.passed_through)
        has_files = "model-engine-file" in config or "custom-lib-path" in config
        if not (config.model_key or has_files or model.config):
            cause = f"[[[nvinfer]]] names no model that DeepStream {config.release} reads"
            raise DsgenError(cause, "set `onnx-file` or `model-engine-file`")
        names = config.class_names
        names += map(str, range(len(names), min(config["num-detected-classes"], 1 << 16)))
        classes = Classes(TASKS[config.network_type], config.finds_objects, names)
        place = self._place(model, classes, None)
        if place.on_regions:
            cause = "[regions] needs a model that dsgen prepares"
            raise DsgenError(cause, "name a config of your own in [app] [[pre-process]]")
        place = replace(
            place,
            takes_tensor_meta=bool(config["input-tensor-from-meta"]),
            has_tensor_outputs=bool(config["output-tensor-meta"]),
        )
        placed = {"batch-size": str(place.batch), "gpu-id": str(place.gpu)}
        return OwnModel(**vars(place), config=self._config_of({**model.passed_through, **placed}))

    def _config_of(self, keys: Keys) -> InferConfig:
        at, release = Source(self._recipe.root / RECIPE_NAME, "").top, self._recipe.release
        settings = {
            name: Setting(KEYS[name].parse(text.replace("\\", "\\\\"), release), at)
            for name, text in keys.items()
        }
        return InferConfig(at, release, {}, settings, {})

    def _place(self, model: ModelRecipe, classes: Classes, engine_batch: int | None) -> Gie:
        recipe, self._classes[model.name] = self._recipe, classes
        sources, regions = recipe.batch, sum(map(len, recipe.regions.values()))
        regions += sources - len(recipe.sources) if regions else 0
        objects = min(max(_OBJECTS_PER_SOURCE * sources, _FEWEST_OBJECTS), _MOST_OBJECTS)
        usual = (engine_batch or objects) if model.parent else regions or sources
        return Gie(
            model=model,
            deepstream=recipe.deepstream,
            task=classes.task,
            config_format=recipe.config_format,
            batch=model.batch or usual,
            parent_id=self._ids.get(model.parent) if model.parent else None,
            class_ids=self._parent_classes(model),
            class_keys=self._class_keys(model, classes),
            on_regions=bool(regions) and model.parent is None,
        )

    def _parent_classes(self, model: ModelRecipe) -> tuple[int, ...]:
        parent = self._classes.get(model.parent)
        if parent and not parent.finds_objects:
            cause = f"`{model.parent}` finds no objects to run on: its task is {parent.task}"
            self._problems.add(model.section, "parent", f"{cause}; put a detector first")
            return ()
        return parent.reported(model.classes, model.section, self._problems) if parent else ()

    def _class_keys(
        self, model: ModelRecipe, classes: Classes
    ) -> dict[int, dict[str, str | float]]:
        if model.thresholds and not classes.finds_objects:
            cause = "only a detector has a threshold for each class; set `threshold`"
            self._problems.add((*model.section, "thresholds"), "", cause)
            return {}
        thresholds = {name: {"pre-cluster-threshold": t} for name, t in model.thresholds.items()}
        found: dict[int, dict[str, str | float]] = {}
        for heading, given in (("thresholds", thresholds), ("class_attrs", model.class_keys)):
            for name, keys in given.items():
                for number in classes.named(name, (*model.section, heading), name, self._problems):
                    found.setdefault(number, {}).update(keys)
        return found

    def _analytics(self, primary: Classes) -> dict[int, AnalyticsConfig]:
        recipe, analytics = self._recipe, {}
        for section, is_used in (("analytics", recipe.analytics), ("reid", recipe.reid)):
            if is_used and not primary.finds_objects:
                cause = f"the primary finds no objects: its task is {primary.task}"
                self._problems.add((section,), "", cause)
        if recipe.events and (recipe.tracker_name == "none" or not primary.finds_objects):
            way_out = "remove `tracker = none`" if primary.finds_objects else "put a detector first"
            self._problems.add(("pipeline",), "events", f"they need tracks; {way_out}")
        if recipe.broker and not primary.finds_objects and primary.task != "classification":
            cause = f"messages hold objects, and the primary's task is {primary.task}"
            self._problems.add(("broker",), "", cause)
        for number, given in recipe.analytics.items():
            ids = primary.reported(given.classes, given.section, self._problems)
            analytics[number] = replace(given, classes=tuple(map(str, ids)))
        return analytics

    def _tracker(self, finds_objects: bool) -> Tracker | None:
        recipe, name = self._recipe, self._recipe.tracker_name
        if name == "none" and any(given.lines for given in recipe.analytics.values()):
            cause = "a line counts only tracked objects; remove `tracker = none`"
            self._problems.add(("analytics",), "", cause)
        if recipe.reid:
            return self._with_reid(recipe.reid)
        wants_ids = recipe.broker or recipe.analytics or any(m.interval for m in recipe.models[:1])
        # With tracking ids, nvinfer classifies an object now and then, not in every frame.
        is_needed = len(recipe.models) > 1 or "tracker" in recipe.app_keys or recipe.events
        is_needed |= finds_objects and bool(wants_ids)
        with self._problems.noting(("pipeline",), "tracker"):
            return choose_tracker(name, recipe.release, is_needed)
        return None

    def _with_reid(self, model: ModelRecipe) -> Tracker | None:
        network, models = self._networks.get(model.section), self._recipe.models
        if model.name in self._ids:
            self._problems.add(("models", model.name), "", "[reid] needs this folder; rename it")
        if network is None or not models:
            return None
        # As a secondary, its bundle's nvinfer config serves `build` and `preview`.
        options = replace(model.options, gpu=models[0].options.gpu)
        place = Gie(
            model=replace(model, options=options, unique_id=max(self._ids.values()) + 1),
            deepstream=self._recipe.deepstream,
            task=network.spec.task,
            config_format=self._recipe.config_format,
            batch=model.batch or _engine_batch(network) or REID_BATCH,
            parent_id=models[0].unique_id,
        )
        with self._problems.noting(model.section, ""):
            return tracker_with(plan_model(network, place), self._recipe, self._problems)
        return None


def _engine_batch(network: Network) -> int | None:
    return network.engine_batch.max if network.engine_batch else None
