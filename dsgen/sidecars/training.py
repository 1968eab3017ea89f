"""How a model's pictures were prepared in training."""

from dataclasses import dataclass, replace

from dsgen.options import Color, Resize


@dataclass(frozen=True)
class Crop:
    """How a picture is scaled before its centre is taken."""

    scaled: tuple[int, int] | None = None
    """Height and width. None for the input's own."""
    keeps_proportions: bool = True
    """Whether it is scaled until it covers that size, and not stretched to it."""


@dataclass(frozen=True)
class Training:
    """The model saw `(pixel * scale - mean) / std`."""

    scale: float = 1 / 255
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    color: Color = "rgb"
    resize: Resize = "stretch"
    fill: tuple[float, ...] = ()
    """The padding's pixel value, where a side file states one: for all channels, or for each."""
    crop: Crop = Crop()
    mix: tuple[tuple[float, ...], ...] = ()
    """Where a channel is no single colour: for each, weights of R, G and B, and a constant."""


UNIT_RANGE = Training()
SIGNED_RANGE = Training(mean=(0.5,), std=(0.5,))
IMAGENET = Training(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225))
BGR_IMAGENET = Training(mean=IMAGENET.mean[::-1], std=IMAGENET.std[::-1], color="bgr")
PIXELS = Training(scale=1.0)
CAFFE = Training(1.0, (104.0, 117.0, 123.0), color="bgr")


def padded(training: Training, *fill: float) -> Training:
    """Right and below, however it was in training: nvinfer shifts a box that starts in padding."""
    return replace(training, resize="letterbox-top-left", fill=fill)


YOLO = padded(UNIT_RANGE)
