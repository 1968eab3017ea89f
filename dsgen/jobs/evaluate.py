"""`dsgen evaluate`: a config's accuracy on labelled pictures, as nvinfer would deliver it."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from dsgen.emulation.detection import Lack
from dsgen.emulation.loading import load_chain
from dsgen.errors import concerning
from dsgen.evaluation.label_formats import read_collection
from dsgen.evaluation.measuring import nothing_usable, observe, truth_of
from dsgen.evaluation.metrics import ClassAccuracy, accuracy
from dsgen.evaluation.report import caveats, check_target, draw_worst
from dsgen.evaluation.truth import Metric
from dsgen.options import StrPath
from dsgen.progress import Progress, counted, silent

_WORST = 20
_MOST_REMARKS = 5


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    config: Path
    metric: Metric
    value: float
    map50_95: float | None
    """The mean over the overlaps from 0.5 to 0.95. None for a classifier."""
    pictures: int
    classes: tuple[ClassAccuracy, ...]
    worst: tuple[Path, ...]
    """The pictures with the poorest results, the worst first."""
    notes: tuple[str, ...]


def evaluate(
    config: StrPath,
    pictures: StrPath,
    worst: StrPath | None = None,
    *,
    deepstream: str | None = None,
    progress: Progress = silent,
) -> Evaluation:
    """Measure an nvinfer config, or an application's primary, on labelled pictures.

    `pictures` is their folder, or Ultralytics' data.yaml for its `val`.
    With `worst`, the pictures with the poorest results are drawn into that folder.
    """
    target = None if worst is None else Path(worst)
    found = read_collection(Path(pictures))
    if target:
        check_target(target, found.folder)
    progress("loading the model")
    chain = load_chain(Path(config), deepstream, 0)
    stage = chain.primary
    truth = truth_of(stage, found)
    notes = [*stage.remarks(), *truth.notes]
    if chain.secondaries:
        notes.append("only the primary is measured; give a secondary's own config with its crops")
    if stage.config["output-instance-mask"]:
        notes.append("the boxes are measured, not the masks")
    chain = replace(chain, secondaries=(), areas=())
    remarks: dict[str, str] = {}

    def remark(text: str) -> None:
        if len(remarks) < _MOST_REMARKS and not isinstance(text, Lack):
            remarks.setdefault(re.sub(r"[\d.]+", "", text), text)  # one of each kind

    with concerning(stage.config.path):
        paths = counted(list(truth.labels), "pictures", progress)
        seen = list(observe(chain, truth, paths, found, remark))
    if not seen:
        raise nothing_usable(found)
    notes += caveats(chain, seen, found.folder)
    progress("computing the accuracy")
    with concerning(found.folder):
        result = accuracy(truth, seen)
    poorest = tuple(seen[n].path for n in result.merits.argsort(kind="stable")[:_WORST])
    if target:
        draw_worst(chain, truth, poorest, target)
    return Evaluation(
        config=stage.config.path,
        metric=result.metric,
        value=result.value,
        map50_95=result.map50_95,
        pictures=len(seen),
        classes=result.classes,
        worst=poorest,
        notes=(*notes, *remarks.values(), *found.notes),
    )
