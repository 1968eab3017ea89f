"""Pictures as people keep them."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from dsgen.errors import DsgenError, concerning
from dsgen.options import MAX_SIDE

T = TypeVar("T")
SUFFIXES = frozenset(
    [
        ".jpg",
        ".jpeg",
        ".jfif",
        ".jpe",
        ".png",
        ".bmp",
        ".webp",
        ".tif",
        ".tiff",
        ".gif",
        ".ppm",
        ".pgm",
    ]
)
NOTE = "dsgen note"
"""The key in a picture's `info` that says how its values were brought to 8 bits."""
_SMALLER = "scale it to the size of your frames"

warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # its own limit is the one stated


def files_under(folder: Path) -> Iterator[Path]:
    """In name order, without hidden files and what macOS and notebooks leave behind."""
    seen = set()
    for place, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(place)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (Path(place, name) for name in sorted(names) if not name.startswith("."))


def find_pictures(folder: Path) -> list[Path]:
    with concerning(folder):
        os.scandir(folder).close()  # says why it is no folder
        found = [path for path in files_under(folder) if path.suffix.lower() in SUFFIXES]
        if not found:
            raise DsgenError("the folder holds no pictures", "give one with PNG or JPEG files")
    return found


def read_picture(path: Path) -> Image.Image:
    """Upright and in RGB."""
    with concerning(path):
        if path.exists() and not path.is_file():
            raise DsgenError("not a regular file", "give a picture")
        with path.open("rb") as file:
            try:
                picture = Image.open(file)
                if not 2 <= min(picture.size) <= max(picture.size) <= MAX_SIDE:
                    cause = f"the picture is too large or small: a side has 2 to {MAX_SIDE} pixels"
                    raise DsgenError(cause, _SMALLER)
                picture.load()
                ImageOps.exif_transpose(picture, in_place=True)
            except UnidentifiedImageError:
                raise DsgenError("not a picture", "give a PNG or JPEG, such as one frame") from None
            except Image.DecompressionBombError:
                millions = 2 * (Image.MAX_IMAGE_PIXELS or 0) // 10**6
                raise DsgenError(
                    f"the picture has over {millions} million pixels", _SMALLER
                ) from None
            except (SyntaxError, ValueError, OSError, EOFError) as error:
                cause = f"the picture is damaged or cut off: {error}"
                raise DsgenError(cause, "copy or save it again") from None
    if picture.mode == "RGB":
        return picture
    if picture.mode[0] in "IF":
        return _in_bytes(picture)
    return picture.convert("RGBA").convert("RGB")


def _in_bytes(picture: Image.Image) -> Image.Image:
    """The file does not say how many of its bits are in use, so its largest value tells."""
    values = np.nan_to_num(np.asarray(picture, np.float32), posinf=0).clip(0)
    ranges = (1, 255, 65535) if picture.mode == "F" else (255, 1023, 4095, 16383, 65535)
    top = next((top for top in ranges if values.max() <= top * 1.001), values.max())
    result = Image.fromarray((values * (255 / top)).round().clip(0, 255).astype(np.uint8))
    result = result.convert("RGB")
    result.info[NOTE] = f"the picture has more than 8 bits; 0 to {top:g} was taken as 0 to 255"
    return result


def ahead(
    prepare: Callable[[Path], T], paths: Iterable[Path], skip: Callable[[Path, str], None]
) -> Iterator[tuple[Path, T]]:
    """The next is prepared while the last is in use. `skip` is told why a picture is unusable."""
    with ThreadPoolExecutor(1) as pool:
        started = chain(((path, pool.submit(prepare, path)) for path in paths), [None])
        for path, future in (job for job, _ in pairwise(started) if job):
            try:
                yield path, future.result()
            except DsgenError as error:
                if error.path != path:  # the config's fault
                    raise
                skip(path, error.cause)
