"""Inputs besides the image whose values follow from the input's size."""

import re

_IMAGE = "(orig|ori|original|target|input|image|img|im)"
_SIZE = re.compile(f"{_IMAGE}*(size|shape|hw|wh)s?")
_SCALE = re.compile(f"{_IMAGE}*(scale(factor)?|ratio)s?")


def plain(name: str) -> str:
    """Without case, separators, and the numbers that exporters append."""
    return re.sub("[^a-z]", "", name.lower())


def known_input(name: str, height: int, width: int) -> tuple[int, ...] | None:
    """The values, repeated as needed, that make a detector answer in the input's pixels."""
    name = plain(name)
    if _SIZE.fullmatch(name):
        return (width, height) if name.endswith(("targetsizes", "wh")) else (height, width)
    if name == "iminfo":
        return height, width, 1
    return (1,) if name == "pixelmask" or _SCALE.fullmatch(name) else None
