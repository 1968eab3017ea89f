"""What alignment gains: `python benchmarks/alignment.py RECIPE PICTURE...`.

The recipe has a detector with landmarks, and then an embedder or a text reader. Each picture is
tilted about its best object, and previewed with `align = no` and with the default. An embedding is
compared with a gallery's: the upright face, aligned by Pillow from the whole picture's landmarks.
A tilt at which the detector finds nothing is left out.
"""

import sys
import tempfile
from itertools import permutations
from pathlib import Path

import numpy as np
from PIL import Image

import dsgen

TILTS = (0, 15, -15, 30, -30)
ARCFACE = [
    38.2946 + 51.6963j,
    73.5318 + 51.5014j,
    56.0252 + 71.7366j,
    41.5493 + 92.3655j,
    70.7299 + 92.2041j,
]


def previewed(config, picture):
    with tempfile.NamedTemporaryFile(suffix=".bmp") as file:
        picture.save(file.name)
        return dsgen.preview(config, file.name, tensors=True)


def unit(tensor):
    return np.array(tensor.values) / np.linalg.norm(tensor.values)


def gallery(config, picture, face):
    turn, shift = np.polyfit(ARCFACE, [complex(x, y) for x, y, _ in face.keypoints], 1)
    matrix = turn.real, -turn.imag, shift.real, turn.imag, turn.real, shift.imag
    upright = picture.transform((112, 112), Image.AFFINE, matrix, Image.BILINEAR)
    return unit(previewed(config, upright).tensors[0])


def at_the_centre(recipe, picture, centre):
    found = previewed(recipe, picture).objects
    return next((o for o in found if all(o.box[:2] < centre) and all(centre < o.box[2:])), None)


if __name__ == "__main__":
    aligned, people = Path(sys.argv[1]), []
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, "dsgen.ini")
        text = aligned.read_text().replace("file = ", f"file = {aligned.absolute().parent}/")
        plain.write_text(text + "\nalign = no\n")
        made, _ = (dsgen.generate(recipe, engine="skip") for recipe in (plain, aligned))
        for path in sys.argv[2:]:
            picture = Image.open(path).convert("RGB")
            best = max(previewed(plain, picture).objects, key=lambda o: o.confidence)
            centre = np.add(best.box[:2], best.box[2:]) / 2
            wanted = gallery(made.bundles[1].config, picture, best) if best.tensors else None
            for name, recipe in (("plain", plain), ("aligned", aligned)):
                tilted = (
                    picture.rotate(tilt, Image.BICUBIC, center=tuple(centre)) for tilt in TILTS
                )
                found = list(filter(None, (at_the_centre(recipe, each, centre) for each in tilted)))
                if wanted is None:
                    print(
                        Path(path).name, name, *(o.children and o.children[0].label for o in found)
                    )
                else:
                    print(
                        Path(path).name,
                        name,
                        *(f"{unit(o.tensors[0]) @ wanted:.2f}" for o in found),
                    )
            people += [] if wanted is None else [(wanted, [unit(o.tensors[0]) for o in found])]
    if others := [
        own @ each for (own, _), (_, theirs) in permutations(people, 2) for each in theirs
    ]:
        print(f"different people: at most {max(others):.2f}")
