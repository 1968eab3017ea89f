"""What goes with a score: its caveats, and drawings of the worst pictures."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from dsgen.disk.files import replacing, resolved
from dsgen.emulation.chain import Area, Chain
from dsgen.emulation.drawing import draw, is_preview, save_preview
from dsgen.emulation.pictures import read_picture
from dsgen.errors import DsgenError, concerning
from dsgen.evaluation.collection import split_of
from dsgen.evaluation.metrics import EvalSample, in_pixels
from dsgen.evaluation.truth import Truth


def caveats(chain: Chain, seen: Sequence[EvalSample], folder: Path) -> Iterator[str]:
    if empty := sum(not len(each.found) for each in seen if len(each.wanted)):
        yield f"{empty} of {len(seen)} pictures have a label and gave no result"
    if muxer := chain.muxer:
        width, height = muxer.size
        shapes = (each.size[0] / each.size[1] for each in seen)
        if other := sum(not math.isclose(s, width / height, rel_tol=0.05) for s in shapes):
            yield (
                f"the application's muxer {'pads' if muxer.pads else 'stretches'} {other} of "
                f"{len(seen)} pictures to {width}x{height}, which can cost accuracy; to measure "
                f"the model alone, give {chain.primary.config.path}"
            )
    splits = {split_of(part) for each in seen for part in each.path.relative_to(folder).parts}
    if "train" in splits and splits & {"val", "test"}:
        yield "the training pictures count too; for a fair value, give only the validation folder"


def check_target(target: Path, pictures: Path) -> None:
    with concerning(target):
        if resolved(target).is_relative_to(resolved(pictures)):
            raise DsgenError("the drawings would mix with your pictures", "name another folder")
        if target.exists() and not all(map(is_preview, _drawings(target))):
            raise DsgenError("the folder holds files with the drawings' names", "name a new one")


def _drawings(folder: Path) -> Iterator[Path]:
    return (path for path in folder.iterdir() if path.match("worst-*.png"))


def draw_worst(chain: Chain, truth: Truth, paths: Sequence[Path], target: Path) -> None:
    with concerning(target):
        target.mkdir(parents=True, exist_ok=True)
        earlier = set(_drawings(target))
        for rank, path in enumerate(paths, 1):
            picture, label = read_picture(path), truth.labels[path]
            shown = chain.run(picture)
            if isinstance(label, str):
                corner = (2.0, picture.height * 0.9)
                shown.areas.append(Area(f"label: {label}", (corner, corner)))
            for mark in () if isinstance(label, str) else in_pixels(label, picture.size):
                x1, y1, x2, y2 = mark.box
                outline = (x1, y1), (x2, y1), (x2, y2), (x1, y2), (x1, y1)
                shown.areas.append(Area(mark.name, outline))
            place = target / f"worst-{rank:02}-{path.stem[:60]}.png"
            with replacing(place) as draft:
                save_preview(draw(picture, shown), draft)
            earlier.discard(place)
        for place in earlier:
            place.unlink()
