"""The configs of transformers and of timm."""

from dataclasses import replace

from dsgen.options import MAX_SIDE
from dsgen.sidecars.contents import Description
from dsgen.sidecars.label_files import names_in
from dsgen.sidecars.steps import Settings, Steps, numbers_in, size_in
from dsgen.sidecars.training import IMAGENET, UNIT_RANGE

_CONFIG_KEYS = {"model_type", "id2label", "pretrained_cfg"}
_PROCESSOR_KEYS = {"image_mean", "do_normalize", "do_rescale", "rescale_factor", "size"}
_REAL_TIME = ("rt_detr", "rt_detr_v2", "d_fine")
_FOCAL = ("conditional_detr", "deformable_detr", "dab-detr", "deta", "lw_detr", "rf_detr")
_FAMILIES = {
    **dict.fromkeys(("detr", "yolos", "table-transformer"), "detr"),
    **dict.fromkeys((*_FOCAL, *_REAL_TIME), "detr-sigmoid"),
    "multi_label_classification": "multi-label",
}
_STRETCHED_FROM = 384


def read(stated: Description, config: Settings, processor: Settings) -> Description | None:
    config = config if _CONFIG_KEYS & config.keys() else {}
    kind, steps = config.get("model_type", ""), Steps(size=size_in(config.get("image_size")))
    timm = config.get("pretrained_cfg") or {}
    if _PROCESSOR_KEYS & processor.keys():
        _fit(steps, processor)
        is_told = _normalise(steps, processor)
    elif not config:
        return None
    elif timm:
        _timm(steps, timm)
        is_told = "mean" in timm
    elif is_told := kind in _REAL_TIME + _FOCAL:
        steps.training = UNIT_RANGE if kind in _REAL_TIME else IMAGENET
    family = _FAMILIES.get(kind) or _FAMILIES.get(config.get("problem_type", ""), "")
    labels = None if kind == "vitpose" else names_in(config)  # those are its keypoints'
    return replace(
        stated,
        inputs=("pixel_values",),
        size=steps.size,
        training=steps.training if is_told else None,
        labels=labels,
        classes=len(labels[0]) if labels else int(config.get("num_classes") or 0),
        features=int(config.get("num_features") or 0),
        task="pose" if kind == "vitpose" else None,
        family="detr" if family and config.get("use_focal_loss") is False else family,
    )


def _timm(steps: Steps, settings: Settings) -> None:
    steps.normalise("1/255", settings.get("mean", 0), settings.get("std", 1))
    size, mode = size_in(settings.get("input_size", [])[1:]), settings.get("crop_mode")
    (share,) = numbers_in(settings.get("crop_pct") or 0.875)
    if mode == "border":
        steps.resize(size, "letterbox")
        steps.pad(None, 0)
    elif size:
        scaled = size_in([int(side / min(max(share, 0.1), 1)) for side in size])
        steps.resize(scaled, "stretch" if mode == "squash" else "letterbox")
        steps.crop(size)


def _normalise(steps: Steps, settings: Settings) -> bool:
    """False where the statistics are the processor's own, which the file does not show."""
    scale = settings.get("rescale_factor", "1/255") if settings.get("do_rescale", True) else 1
    flips = settings.get("do_flip_channel_order", False)  # MobileViT, which has no statistics
    steps.change(color="bgr" if flips else "rgb")
    if flips or not settings.get("do_normalize", True):
        steps.normalise(scale, 0, 1)
    elif "image_mean" in settings:
        steps.normalise(scale, settings["image_mean"], settings["image_std"])
    else:
        return False
    return True


def _fit(steps: Steps, settings: Settings) -> None:
    size, share = settings.get("size"), settings.get("crop_pct")
    edges = size if isinstance(size, dict) else {}
    crop = size_in(settings.get("crop_size")) if settings.get("do_center_crop", True) else None
    # In old files a bare number is the shorter side only beside a crop or a limit.
    is_edge = isinstance(size, int | float) and (crop or share or "max_size" in settings)
    short = size_in(size if is_edge else edges.get("shortest_edge"))
    if short is None:
        how = settings.get("do_affine_transform")
        steps.resize(size_in(size) or steps.size, "letterbox" if how else "stretch")
    elif crop:
        steps.fit(short, True)
    elif isinstance(share, float) and 0.5 < share <= 1:  # ConvNeXt's, which stretches large inputs
        is_small, crop = short[0] < _STRETCHED_FROM, short
        steps.fit(size_in(int(short[0] / share)) if is_small else short, is_small)
    else:  # the size follows the picture's shape, and a frame's is 16:9
        longest = size_in(edges.get("longest_edge") or settings.get("max_size")) or (MAX_SIDE,)
        width = min(short[0] * 16 // 9, longest[0])
        steps.fit((round(width * 9 / 16), width), True)
    if crop:
        steps.crop(crop)
