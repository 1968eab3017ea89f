"""Drawing a frame's results over its picture."""

import colorsys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from dsgen.emulation.boxes import outline
from dsgen.emulation.chain import FrameResult
from dsgen.emulation.report import PreviewObject
from dsgen.graph.builder import Array

_GOLDEN_TURN = 0.618  # neighbouring ids get hues that lie far apart
_TINT = 110
_AREA_COLOUR = "yellow"
SIGNATURE = "Software", "dsgen preview"
_SURE_POINT = 0.5


def draw(picture: Image.Image, shown: FrameResult) -> Image.Image:
    canvas = picture.copy()
    for head, classes in enumerate(shown.class_maps):
        # A further head gets other colours, and its background would hide the first head.
        is_shown = (classes >= 0) & (not head or classes.min() < 0 or classes > 0)
        _tint_classes(canvas, np.where(is_shown, classes + 100 * head, -1))
    for found, mask in shown.masks:
        _tint_mask(canvas, found, mask)
    pen = ImageDraw.Draw(canvas)
    thickness = max(1, round(max(canvas.size) / 300))
    font = ImageFont.load_default(max(10, 7 * thickness))
    for area in shown.areas:
        pen.line(area.points, _AREA_COLOUR, thickness, "curve")
        pen.text(area.points[0], area.name, _AREA_COLOUR, font)
    objects = list(_with_children(shown.objects, 0))
    for found, _ in objects:
        _outline(pen, found, thickness)
    for found, line in reversed(objects):  # the best captions lie on top
        _caption(pen, found, line, font, canvas.width)
    return canvas


def _with_children(
    objects: Sequence[PreviewObject], line: int
) -> Iterator[tuple[PreviewObject, int]]:
    """Each with the line of its caption: a classifier's results stand below their object's."""
    for found in objects:
        yield found, 0 if found.attribute is None else line
        line += found.attribute is not None
        yield from _with_children(found.children, 1 if found.attribute is None else line)


def save_preview(picture: Image.Image, path: Path) -> None:
    signed = PngImagePlugin.PngInfo()
    signed.add_text(*SIGNATURE)
    picture.save(path, "PNG", pnginfo=signed, compress_level=1)


def is_preview(path: Path) -> bool:
    """Whether `save_preview` wrote the file, so that nothing of the user's is lost with it."""
    try:
        with Image.open(path, formats=["PNG"]) as stored:
            return SIGNATURE in stored.info.items()
    except (OSError, Image.DecompressionBombError):
        return False


def _colour(class_id: int) -> tuple[int, int, int]:
    red, green, blue = colorsys.hsv_to_rgb((0.33 + class_id * _GOLDEN_TURN) % 1, 0.7, 255)
    return round(red), round(green), round(blue)


def _tint_classes(canvas: Image.Image, class_map: Array) -> None:
    classes, places = np.unique(class_map, return_inverse=True)
    colours = [(*_colour(found), _TINT * (found >= 0)) for found in classes.tolist()]
    layer = Image.fromarray(np.array(colours, np.uint8)[places.reshape(class_map.shape)])
    layer = layer.resize(canvas.size, Image.Resampling.NEAREST)
    canvas.paste(layer, mask=layer)


def _tint_mask(canvas: Image.Image, found: PreviewObject, mask: Array) -> None:
    """`mask` is above zero inside the object."""
    left, top, right, bottom = map(round, found.box)
    if 0 < right - left <= 2 * canvas.width and 0 < bottom - top <= 2 * canvas.height:
        stretched = Image.fromarray(mask.astype(np.float32)).resize(
            (right - left, bottom - top), Image.Resampling.BILINEAR
        )
        inside = Image.fromarray((np.asarray(stretched) > 0).astype(np.uint8) * _TINT)
        canvas.paste(_colour(found.class_id), (left, top, right, bottom), inside)


def _outline(pen: ImageDraw.ImageDraw, found: PreviewObject, thickness: int) -> None:
    colour = _colour(found.class_id)
    if found.attribute is None:
        pen.line(outline(found.box, found.angle), colour, thickness, "curve")
    radius = thickness + 1
    for x, y, confidence in found.keypoints or ():
        if confidence >= _SURE_POINT:
            pen.ellipse((x - radius, y - radius, x + radius, y + radius), colour, "black")


def _caption(
    pen: ImageDraw.ImageDraw,
    found: PreviewObject,
    line: int,
    font: ImageFont.FreeTypeFont | ImageFont.ImageFont,
    picture_width: int,
) -> None:
    # Pillow's own font has few scripts, and empty boxes would say less than the number.
    readable = found.label and found.label.isascii() and found.label.isprintable()
    text = f"{found.label if readable else f'class {found.class_id}'} {found.confidence:.2f}"
    width, height = pen.textlength(text, font) + 4, font.getbbox("Ag")[3] + 2
    left = max(0, min(found.box[0], picture_width - width))
    top = max(0, found.box[1] - height) + line * height
    pen.rectangle((left, top, left + width, top + height), _colour(found.class_id))
    pen.text((left + 2, top), text, "black", font)
