"""The table of `make test-gpu`. A row is a model with flags, or a recipe."""

from dataclasses import dataclass

from PIL import Image, ImageOps

FLOAT = ("fp32", "fp16")
ALL = (*FLOAT, "int8")


@dataclass(frozen=True)
class Case:
    name: str
    arguments: str = ""
    """For `dsgen`: the model and its flags."""
    recipe: str = ""
    """Or the text of a dsgen.ini, with `precision = {precision}` under each model.

    In both, {shared} is ../shared, and {made} has samples/make_model.py's detector.onnx,
    classifier.onnx and embedder.onnx.
    """
    precisions: tuple[str, ...] = FLOAT
    is_quick: bool = False
    """`make test` runs it too, in its last precision and against the stand-in."""


def shared(path, flags="", precisions=FLOAT):
    name = path.removesuffix("/model").rpartition("/")[2]
    return Case(name, f"{{shared}}/{path}.onnx {flags}", precisions=precisions)


def write_crops(models, folder):
    """Two dozen pictures with a person, to calibrate INT8 on. `models` is ../shared/models."""
    folder.mkdir()
    whole = Image.open(models / "astronaut.png").convert("RGB")
    for n in range(24):
        crop = whole.crop((4 * n, n, whole.width - 3 * (n % 5), whole.height - 7 * n))
        (ImageOps.mirror(crop) if n % 3 else crop).save(folder / f"{n}.jpg")
    return folder


PROJECT = """format = 1
[pipeline]
sources = 3
[models]
  [[blobs]]
  file = {made}/detector.onnx
  precision = {precision}
  [[colours]]
  file = {made}/classifier.onnx
  parent = blobs
  batch = 4
  precision = {precision}
"""
FACES = """format = 1
[pipeline]
sources = 3
[models]
  [[faces]]
  file = {shared}/models/yunet_n.onnx
  precision = {precision}
  [[names]]
  file = {shared}/models/mobilefacenet_b10.onnx
  parent = faces
  align = face
  batch = 4
  precision = {precision}
"""

CASES = [
    Case("detector", "{made}/detector.onnx", is_quick=True),
    Case("project", recipe=PROJECT, is_quick=True),
    Case("tiles", "{shared}/models/yolox_nano.onnx --tiles 3x2"),
    Case("alignment", recipe=FACES),
    # dsgen refuses the eighteenth, ssdlite_nms.
    shared("models/crnn_lstm"),
    shared("models/mnist_cntk"),
    shared("models/mobilefacenet_b10"),
    shared("models/mobilenetv3_nhwc_b8"),
    shared("models/ppocr_cls_dynamic", "--width 192 --height 48"),
    shared("models/rtdetr"),
    shared("models/segformer_argmax"),
    shared("models/shufflenet_qdq", precisions=("int8",)),
    shared("models/swin_b8"),
    shared("models/ultraface_rfb320", precisions=ALL),
    shared("models/vit_dynamo_external"),
    shared("models/yolov10_e2e"),
    shared("models/yolov4_tiny_nhwc"),
    shared("models/yolov5_false_dynamic"),
    shared("models/yolov8_seg"),
    shared("models/yolox_nano", precisions=ALL),
    shared("models/yunet_n", precisions=ALL),
    # The decoders that those lack: priors, heat maps, landmarks, and maps of trained models.
    shared("field/models/ultraface_raw"),
    shared("field/models/retinaface_mnet", "--width 640 --height 640"),
    shared("field/models/centerface", "--width 640 --height 384"),
    shared("field/models/yolov5_face", "--width 320 --height 320"),
    shared("field/models/deeplabv3"),
    shared("field/exporters/twinlitenet/model"),
    shared("field/exporters/tf_uint8/model", "--width 128 --height 128"),
]
