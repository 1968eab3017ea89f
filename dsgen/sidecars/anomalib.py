"""The `metadata.json` of anomalib before 2.0. Later exports have all of it in the graph."""

from dataclasses import replace

from dsgen.sidecars.contents import Description
from dsgen.sidecars.steps import Settings, Vocabulary, after_steps, numbers_in, size_in
from dsgen.sidecars.training import UNIT_RANGE

_STEPS: Vocabulary = {
    "Resize": lambda steps, given: steps.resize(size_in(given)),
    "CenterCrop": lambda steps, given: steps.crop(size_in(given)),
    "Normalize": lambda steps, given: steps.normalise("1/255", given["mean"], given["std"]),
    "ToFloat": lambda steps, given: steps.normalise("1/255", 0, 1),
    "ToTensorV2": None,
}


def read(stated: Description, document: Settings) -> Description | None:
    if "image_threshold" not in document:
        return None

    def limits(kind: str, of: str) -> tuple[float, float]:
        (start,) = numbers_in(document.get(f"{kind}_threshold", document["image_threshold"]))
        ends = [document.get(f"{of}.{end}", document.get(end)) for end in ("min", "max")]
        low, high = (0, 0) if None in ends else numbers_in(ends)
        return start, high - low if high > low else 2 * abs(start) or 1

    anomaly = limits("pixel", "anomaly_maps"), limits("image", "pred_scores")
    stated = replace(stated, inputs=("input",), task="segmentation", anomaly=anomaly)
    if "transform" not in document:  # from 1.0 on, the graph resizes and normalises
        return replace(stated, training=UNIT_RANGE)
    listed = document["transform"]["transform"]["transforms"]
    named = ((step["__class_fullname__"].split(".")[-1], step) for step in listed)
    return after_steps(stated, named, _STEPS)
