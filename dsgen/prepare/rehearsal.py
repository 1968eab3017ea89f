"""A bundle that exists only in memory, to run pictures through before anything is written."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from dsgen.decision import Decision
from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.infer.labels import label_rows
from dsgen.deepstream.infer.read import infer_config
from dsgen.deepstream.reader import parse
from dsgen.deepstream.releases import NEWEST_KNOWN
from dsgen.deepstream.syntax.document import Source
from dsgen.deepstream.syntax.settings import Setting
from dsgen.emulation.frame import input_pixels, place
from dsgen.emulation.stage import Stage
from dsgen.graph.builder import Array
from dsgen.graph.image_input import with_channel_factors
from dsgen.graph.opset import BASELINE
from dsgen.graph.runtime import Session
from dsgen.model.graph import Graph, Node
from dsgen.model.tensors import TensorInfo
from dsgen.options import ModelOptions
from dsgen.plan.gie import Gie
from dsgen.plan.model import plan_model
from dsgen.plan.spec import ModelSpec, Preprocessing
from dsgen.prepare.finish import finish, with_front
from dsgen.prepare.rewrite import BatchedModel
from dsgen.recipe.key_table import keys_for
from dsgen.recipe.values import ModelRecipe
from dsgen.render.infer_config import render_infer_config, render_labels

LOW_THRESHOLD = 0.05


def rehearsal(model: BatchedModel, spec: ModelSpec) -> Stage:
    """It reports results far below the usual threshold, so that a near miss shows as one."""
    network, graph = finish(model, spec, is_checked=False)
    assert graph
    low = None if spec.task == "segmentation" else LOW_THRESHOLD * network.finds_objects
    release, recipe = model.evidence.release, ModelRecipe(options=ModelOptions(threshold=low))
    place = Gie(model=recipe, deepstream=Decision(release, "flag"), task=spec.task)
    text = Source(Path(place.config_name), render_infer_config(plan_model(network, place)))
    config = infer_config(parse(text, release), release, {})
    return Stage(config, graph, label_rows(render_labels(spec)), spec.postprocessing.compiled_in)


def feeder(chosen: Preprocessing, size: tuple[int, int]) -> Callable[[Image.Image], Array]:
    """From a picture to the tensor that the user's own model gets, by nvinfer and the front."""
    levels = chosen.normalisation.value
    keys = keys_for("color", chosen.color.value) | keys_for("resize", chosen.fed_resize)
    keys |= keys_for("levels", levels.factor, levels.offsets) | {"scaling-filter": 1}
    at = Source(Path(), "").top
    config = InferConfig(at, NEWEST_KNOWN, {}, {k: Setting(v, at) for k, v in keys.items()}, {})
    image = TensorInfo("x", "float32", (None, len(levels.factors), *size))
    bare = Graph((image,), (), (Node("Identity", ("x",), ("y",)),), {}, {"": BASELINE})
    front = with_front(bare.giving(["y"]), chosen, size)[0]
    session = Session(with_channel_factors(front, levels.channel_factors or (1.0,)))

    def feed(picture: Image.Image) -> Array:
        placement = place((0, 0, *picture.size), chosen.fed_size(size)[::-1], config)
        planes = input_pixels(picture, placement, config).transpose(2, 0, 1)[None]
        return session.run({"x": np.ascontiguousarray(planes)})["y"]

    return feed
