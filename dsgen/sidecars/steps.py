"""Exporters list their preprocessing as steps. These add up to a size and a `Training`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from dsgen.options import Resize, number, yes_or_no
from dsgen.sidecars.contents import Description, Size
from dsgen.sidecars.training import PIXELS, Crop, Training

Settings = Mapping[str, Any]


def size_in(value: object, order: int = 1) -> Size | None:
    """From one side or from two. `order` is -1 where the width comes first."""
    if isinstance(value, dict):
        value = value.get("height"), value.get("width")
    sides = value if isinstance(value, list | tuple) else (value, value)
    texts = [str(n).removesuffix(".0") for n in sides if isinstance(n, int | float | str)][::order]
    if len(sides) == len(texts) == 2 and all(t.isdecimal() and len(t) < 9 for t in texts):
        return (int(texts[0]), int(texts[1])) if all(map(int, texts)) else None
    return None


def numbers_in(value: object) -> tuple[float, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    if not (0 < len(items) < 5 and all(isinstance(item, int | float | str) for item in items)):
        raise TypeError
    return tuple(number(str(item)) for item in items)


def is_on(settings: Settings, key: str, default: bool) -> bool:
    value = settings.get(key)
    return yes_or_no(str(value)) if isinstance(value, int | str) else default


@dataclass
class Steps:
    training: Training = PIXELS
    size: Size | None = None

    def change(self, **fields: Any) -> None:
        self.training = replace(self.training, **fields)

    def resize(self, size: Size | None, how: Resize = "stretch") -> None:
        self.size = size
        self.change(resize=how)

    def fit(self, size: Size | None, keeps_proportions: bool) -> None:
        """The longer side of the size is for the picture's longer side, and frames are wide."""
        if keeps_proportions:
            self.resize(size and (min(size), max(size)), "letterbox-top-left")
        else:
            self.resize(size)

    def crop(self, size: Size | None) -> None:
        scaled, is_kept = self.size, self.training.resize != "stretch"
        is_inside = size and scaled and scaled[0] >= size[0] and scaled[1] >= size[1]
        if is_inside and (is_kept or scaled != size):
            self.change(resize="crop", crop=Crop(scaled, is_kept))
        self.size = size

    def pad(self, size: Size | None, value: object, divisor: object = 1) -> None:
        """The value is in the units that the steps so far have left."""
        so_far, step = self.training, max(1, int(numbers_in(divisor)[0]))
        size = size or self.size
        self.size = size and (-(-size[0] // step) * step, -(-size[1] // step) * step)
        if not so_far.fill:
            level = numbers_in(value)[0] * so_far.std[0]
            self.change(fill=tuple((level + mean) / so_far.scale for mean in so_far.mean))

    def normalise(self, scale: object, mean: object, std: object) -> None:
        (factor, *_), means, deviations = map(numbers_in, (scale, mean, std))
        if not all(1e-9 < n < 1e9 for n in (factor, *deviations)) or max(map(abs, means)) > 1e9:
            raise ValueError("its scale, mean or deviation is out of range")
        self.change(scale=factor, mean=means, std=deviations)


Vocabulary = Mapping[str, Callable[[Steps, Settings], None] | None]
"""What each step does. None for one that leaves the picture as it is."""


def after_steps(
    stated: Description, listed: Iterable[tuple[str, Settings]], known: Vocabulary
) -> Description:
    steps = Steps()
    for name, settings in listed:
        if name not in known:
            raise ValueError(f"dsgen does not know what its step {name[:40]!r} does")
        if step := known[name]:
            step(steps, settings)
    return replace(stated, size=steps.size, training=steps.training)
