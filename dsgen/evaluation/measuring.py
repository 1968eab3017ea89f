"""Pictures through the emulation, one ahead of the other."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from PIL import Image

from dsgen.deepstream.vocabulary import NetworkType
from dsgen.emulation.chain import Chain
from dsgen.emulation.detection import Note
from dsgen.emulation.pictures import ahead, read_picture
from dsgen.emulation.stage import Prepared, Stage
from dsgen.errors import DsgenError
from dsgen.evaluation.collection import Collection
from dsgen.evaluation.metrics import EvalSample, seen
from dsgen.evaluation.truth import METRICS, Truth, spread, truth_for


def truth_of(stage: Stage, found: Collection) -> Truth:
    config = stage.config
    if config.network_type not in METRICS:
        raise DsgenError(
            "accuracy is measured for detectors and classifiers, and this model is neither",
            "look at its results with `dsgen preview`",
            config.path,
        )
    if config.network_type == NetworkType.CLASSIFIER:
        names = [name for row in dict.fromkeys(map(tuple, stage.labels)) for name in row]
    else:
        count = min(config["num-detected-classes"], 1 << 16)
        names = [row[0] if row else "" for row in stage.labels[:count]]
        names += [""] * (count - len(names))
    dropped = set(config["filter-out-class-ids"] or ())
    if own := stage.built_with.get("own_classes"):  # the labels may have either kind of name
        new = [(name, n) for n, name in enumerate(names) if name in found.classes]
        own = [*own, *(pair for pair in new if pair[0] not in dict(own))]
        gone = {place for place, (_, n) in enumerate(own) if n in dropped}
        truth = truth_for(found, "map50", [name for name, _ in own], gone)
        ids = {name: own[place][1] for name, place in truth.class_ids.items()}
        return replace(truth, class_ids=ids, names=names, heads=stage.labels)
    truth = truth_for(found, METRICS[config.network_type], names, dropped)
    return replace(truth, heads=stage.labels)


def readable(found: Collection, paths: Sequence[Path], count: int) -> list[Path]:
    """A sample of the paths, without the broken pictures."""
    good = [path for path, _ in ahead(read_picture, spread(paths, count), found.skip)]
    if not good:
        raise nothing_usable(found)
    return good


def nothing_usable(found: Collection) -> DsgenError:
    cause = "; ".join(["not one picture is usable", *found.notes[-2:]])
    return DsgenError(cause, "check the files", found.folder)


def observe(
    chain: Chain,
    truth: Truth,
    paths: Iterable[Path],
    found: Collection,
    note: Note = lambda text: None,
) -> Iterator[EvalSample]:
    """The primary's results. What cannot be read is noted in `found`."""
    stage = chain.primary

    def prepare(path: Path) -> tuple[Image.Image, Prepared | None]:
        picture = read_picture(path)
        return picture, None if chain.muxer or chain.regions else stage.prepare(picture)

    for path, (picture, prepared) in ahead(prepare, paths, found.skip):
        result = stage.infer(prepared) if prepared else chain.run(picture)
        for text in result.notes:
            note(text)
        try:
            yield seen(truth, path, picture.size, result.objects)
        except DsgenError as error:
            found.skip(path, error.cause)
