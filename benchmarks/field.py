"""How often a stranger's model comes out right: `python benchmarks/field.py expected.jsonl ...`.

Each line of a list names a trained model, a picture, and what its publisher's own code makes of
that picture. dsgen gets the size, the hints and the labels of the line, and nothing else.
"""

import argparse
import json
import re
import tempfile
from collections import Counter
from itertools import groupby
from pathlib import Path

from PIL import Image

import dsgen


def overlap(a, b):
    def area(x1, y1, x2, y2):
        return max(x2 - x1, 0) * max(y2 - y1, 0)

    shared = area(max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3]))
    return shared / (area(*a) + area(*b) - shared)


def has_the_boxes(case, objects):
    """The clear objects are found with their landmarks, and no other is confident."""
    wanted = sorted(case["boxes"], key=lambda box: -box[1])
    clear = [box for box in wanted if box[1] >= min(0.6, wanted[0][1])]

    def same(found, box, least=0.6):
        return found.class_id == box[0] and overlap(found.box, box[2:]) >= least

    strays = [o for o in objects if o.confidence > 0.7 and not any(same(o, b, 0.5) for b in wanted)]
    if strays or not all(any(same(found, box) for found in objects) for box in clear):
        return False
    points = next(found for found in objects if same(found, wanted[0])).keypoints or ()
    return not case.get("landmarks") or has_the_points(points, case["landmarks"])


def has_the_points(points, marks):
    return len(points) == len(marks) and all(
        abs(p[i] - m[i]) <= 12 for p, m in zip(points, marks, strict=True) for i in (0, 1)
    )


def has_the_shares(case, segments):
    heads = [[part.share for part in parts] for _, parts in groupby(segments, lambda p: p.head)]
    wanted = [case[key] for key in ("shares", "second_shares") if key in case]
    # A small class, such as a lane, must be there: 0.05 would let it go missing.
    return len(heads) >= len(wanted) and all(
        abs(found - share) < min(0.05, max(share / 2, 0.005))
        for head, shares in zip(heads, wanted, strict=False)
        for found, share in zip([*head, *[0] * len(shares)], shares, strict=False)
    )


def is_right(case, shown):
    objects = shown.objects
    if "boxes" in case:
        return has_the_boxes(case, objects)
    if "top" in case:
        best = objects[:1] and objects[0]
        return best and best.class_id == case["top"][0] and best.confidence > case["top"][1] - 0.2
    if "text" in case:
        return [found.label for found in objects] == [case["text"]]
    if "keypoints" in case:
        return any(has_the_points(found.keypoints or (), case["keypoints"]) for found in objects)
    if "shares" in case:
        return has_the_shares(case, shown.segments)
    (low, high), first = case["range"], shown.tensors[0]
    is_near = max(abs(first.min - low), abs(first.max - high)) <= 0.15 * max(high - low, abs(high))
    return is_near and (shown.parser is None or case.get("kind") == "map")


def training_of(case):
    """The publisher's preprocessing, as options. Empty where it is told in free text."""
    found = re.match(r"\S+ (\w+) \(pixel-(.*)\)/(\S+) (\w+)", case.get("training") or "")
    if not found:
        return {}
    color, mean, std, fit = found.groups()
    resize = fit if fit in ("stretch", "letterbox") else "letterbox-top-left"
    return {"color": color, "scale": 1, "mean": mean, "std": std, "resize": resize}


def outcome(case, folder, **known):
    hints = case["hints"]
    options = {flag[2:]: value for flag, value in zip(hints[::2], hints[1::2], strict=True)}
    options |= dict(zip(("width", "height"), case["size"] or (), strict=False))
    options = dsgen.ModelOptions(**options | known, labels=case.get("labels"))
    pictures = (place / case["picture"] for place in (folder, folder / "../../models"))
    picture = next(filter(Path.exists, pictures))
    if not (folder / case["file"]).exists():
        return "absent", f"fetch it from {case.get('from')}"
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "bundle")
        if case.get("crop"):
            Image.open(picture).crop(case["crop"]).save(picture := Path(scratch, "crop.png"))
        try:
            made = dsgen.generate(
                folder / case["file"], out, sources=4, options=options, engine="skip"
            )
            shown = dsgen.preview(made.bundles[0].config, picture)
        except dsgen.DsgenError as error:
            return "refused", error.cause
    decisions = made.bundles[0].decisions
    detail = f"{decisions['family'].value}, {decisions['scale, mean, std'].value}"
    if is_right(case, shown):
        return "right", detail
    if shown.parser is None and "range" not in case:
        return "raw", detail
    trained = {} if known else training_of(case)
    if trained and outcome(case, folder, **trained)[0] == "right":
        return "other preprocessing", detail
    return "misread", detail


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lists", nargs="+", type=Path)
    parser.add_argument("--only", default="", help="a pattern for the models' file names")
    arguments = parser.parse_args()
    counts = Counter()
    for path in arguments.lists:
        for case in map(json.loads, path.read_text().splitlines()):
            if re.search(arguments.only, case["file"]):
                verdict, detail = outcome(case, path.parent)
                counts[verdict] += 1
                print(f"{case['file']:30} {verdict:20} {detail[:150]}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))


if __name__ == "__main__":
    main()
