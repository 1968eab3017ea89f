"""A bundle that exists only in memory, to run pictures through before anything is written."""

from pathlib import Path

from dsgen.decision import Decision
from dsgen.deepstream.infer.labels import label_rows
from dsgen.deepstream.infer.read import infer_config
from dsgen.deepstream.reader import parse
from dsgen.deepstream.syntax.document import Source
from dsgen.emulation.stage import Stage
from dsgen.options import ModelOptions
from dsgen.plan.gie import Gie
from dsgen.plan.model import plan_model
from dsgen.plan.spec import ModelSpec
from dsgen.prepare.finish import finish
from dsgen.prepare.rewrite import BatchedModel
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
