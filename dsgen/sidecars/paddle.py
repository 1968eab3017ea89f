"""What PaddleDetection, PaddleSeg, PaddleClas and PaddleOCR write beside an export."""

from dataclasses import replace

from dsgen.sidecars.contents import Description
from dsgen.sidecars.label_files import names_in
from dsgen.sidecars.steps import Settings, Steps, Vocabulary, after_steps, is_on, size_in


def _normalise(steps: Steps, given: Settings) -> None:
    scale = given.get("scale", "1/255") if is_on(given, "is_scale", True) else 1
    if given.get("norm_type") == "none":
        steps.normalise(scale, 0, 1)
    else:
        steps.normalise(scale, given.get("mean", 0.5), given.get("std", 0.5))


def _line_of_text(steps: Steps, given: Settings) -> None:
    steps.resize(size_in(given["image_shape"][1:]), "letterbox-top-left")
    steps.normalise("1/255", 0.5, 0.5)
    steps.pad(None, 0)


_DETECTION: Vocabulary = {
    "Resize": lambda s, g: s.fit(size_in(g["target_size"]), is_on(g, "keep_ratio", True)),
    "LetterBoxResize": lambda s, g: s.resize(size_in(g["target_size"]), "letterbox-top-left"),
    "TopDownEvalAffine": lambda s, g: s.resize(size_in(g["trainsize"], -1), "letterbox"),
    "Pad": lambda s, g: s.pad(size_in(g["size"]), g.get("fill_value", 114)),
    "PadStride": lambda s, g: s.pad(None, 0, g["stride"]),
    "NormalizeImage": _normalise,
    "Permute": None,
}
_SEGMENTATION: Vocabulary = {
    "Resize": lambda s, g: s.fit(size_in(g["target_size"], -1), is_on(g, "keep_ratio", False)),
    "Padding": lambda s, g: s.pad(size_in(g["target_size"], -1), g.get("im_padding_value", 127.5)),
    "Normalize": _normalise,
}
_OTHERS: Vocabulary = {
    **dict.fromkeys(("ToCHWImage", "KeepKeys", "DetResizeForTest")),
    **dict.fromkeys(("DetLabelEncode", "CTCLabelEncode", "MultiLabelEncode")),
    "DecodeImage": lambda s, g: s.change(color="bgr" if g.get("img_mode") == "BGR" else "rgb"),
    "ResizeImage": lambda s, g: s.fit(
        size_in(g.get("resize_short", g.get("size")), -1), "resize_short" in g
    ),
    "CropImage": lambda s, g: s.crop(size_in(g["size"], -1)),
    "RecResizeImg": _line_of_text,
    "NormalizeImage": _normalise,
}


def read(stated: Description, document: Settings) -> Description | None:
    stated = replace(stated, inputs=("image", "x"))
    if "Preprocess" in document:
        labels = names_in(document.get("label_list"))
        stated = replace(
            stated,
            labels=labels,
            classes=len(labels[0]) if labels else None,
            task="pose" if document.get("arch") == "HRNet" else "detection",
            threshold=float(document.get("draw_threshold", 0)),
            iou=float(document.get("NMS", {}).get("nms_threshold", 0)),
        )
        return after_steps(stated, ((g["type"], g) for g in document["Preprocess"]), _DETECTION)
    if "Deploy" in document:
        listed = ((given["type"], given) for given in document["Deploy"]["transforms"])
        return after_steps(replace(stated, task="segmentation"), listed, _SEGMENTATION)
    if "PreProcess" not in document:
        return None
    after = document.get("PostProcess") or {}
    after = next((inner for inner in after.values() if isinstance(inner, dict)), after)
    stated = replace(
        stated,
        labels=names_in(after.get("label_list", after.get("character_dict"))),
        family="ppocr" if "character_dict" in after else "",
        threshold=float(after.get("thresh", 0)),
    )
    listed = (pair for step in document["PreProcess"]["transform_ops"] for pair in step.items())
    return after_steps(stated, listed, _OTHERS)
