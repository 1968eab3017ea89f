"""Every key of an nvinfer config: one table for the readers, renderer, rules and reference page."""

from collections.abc import Mapping
from enum import IntEnum

from dsgen.deepstream.syntax.key import Key
from dsgen.deepstream.vocabulary import ClusterMode, ColorFormat, NetworkMode, NetworkType
from dsgen.options import MAX_BATCH

_ORDERS = {0: "NCHW", 1: "NHWC"}
_FILTERS = ("nearest", "bilinear", "cubic", "super", "Lanczos", "nicest", "default, nearest")


def _named(numbers: type[IntEnum]) -> dict[int, str]:
    return {number.value: number.name.lower().replace("_", " ") for number in numbers}


def _exactly(count: int) -> range:
    return range(count, count + 1)


# fmt: off
_LIBRARY_KEYS = (
    Key("gie-unique-id", "int",
        "Marks this instance's metadata. The file or the application must set it.",
        0, low=1, unsigned=True),
    Key("gpu-id", "int", "The GPU to use. Part of the engine's name.", 0, unsigned=True),
    Key("batch-size", "int", "The most frames or objects in one call. Part of the engine's name.",
        1, low=1, high=MAX_BATCH, unsigned=True),
    Key("network-type", "int", "How the outputs are read.",
        0, choices=_named(NetworkType), unsigned=True),
    Key("is-classifier", "flag", "1 stands for `network-type=1`.", replaced_by="network-type"),
    Key("network-mode", "int",
        "Precision of a new engine; 3 is refused up to 6.3. A loaded engine is not held to it.",
        0, choices=_named(NetworkMode), unsigned=True),
    Key("model-engine-file", "path",
        "The engine to load. A new engine is never saved here, but under nvinfer's own name."),
    Key("onnx-file", "path", "The model to build from when no engine loads."),
    Key("int8-calib-file", "path", "A finished calibration cache. Without one, INT8 becomes FP16."),
    Key("workspace-size", "int", "The builder's scratch memory in MiB.",
        0, unsigned=True, idle_from=(8, 0)),
    Key("force-implicit-batch-dim", "flag", "Builds without a batch axis. Not for ONNX.", 0),
    Key("strongly-typed", "flag", "Keeps the model's own tensor types in a build.",
        0, since=(9, 0), absent_until=(8, 0)),
    Key("warmup-engine", "flag", "Runs every batch size once before the first frame.",
        0, since=(9, 0), absent_until=(8, 0)),
    Key("stabilize-buffer-count", "int", "How many buffers to throw away at the start.",
        0, unsigned=True, since=(9, 0), absent_until=(8, 0)),
    Key("dynamic-properties", "text", "`name=value` pairs for a custom builder.",
        since=(9, 0), absent_until=(8, 0)),
    Key("enable-dla", "flag", "Uses a Jetson's DLA, with the batch fixed at `batch-size`.", 0),
    Key("use-dla-core", "int", "Which DLA. A negative number means the GPU.", 0),
    Key("output-io-formats", "texts", "`name:type:format` for outputs of a new engine.", ()),
    Key("layer-device-precision", "texts", "`layer:precision:device` for layers of a new engine.",
        ()),
    Key("infer-dims", "ints",
        "Channels, height and width of the input, in this order for NHWC too. A 0 switches it off.",
        (0, 0, 0), length=_exactly(3), unsigned=True),
    Key("input-dims", "ints", "`infer-dims` and then `uff-input-order`.",
        length=_exactly(4), unsigned=True, replaced_by="infer-dims"),
    Key("uff-input-dims", "ints", "The same as `input-dims`.",
        length=_exactly(4), unsigned=True, replaced_by="infer-dims"),
    Key("network-input-order", "int", "Axis order of the input. NHWC also needs `infer-dims`.",
        0, choices=_ORDERS, since=(6, 0), absent_until=(5, 1)),
    Key("model-color-format", "int", "Channel order of the input.",
        0, choices=_named(ColorFormat), unsigned=True),
    Key("net-scale-factor", "float",
        "Multiplies every channel after `offsets` is taken off. 0 or less switches both off.",
        1.0),
    Key("offsets", "floats", "What to take off each channel, in pixel values from 0 to 255.",
        (), length=range(5)),
    Key("mean-file", "path", "A PPM picture of the input's size, taken off in place of `offsets`."),
    Key("input-tensor-from-meta", "flag",
        "Takes the input from nvdspreprocess. deepstream-app sets it itself.",
        0, since=(6, 0), absent_until=(5, 1)),
    Key("labelfile-path", "path", "The names of the classes."),
    Key("output-blob-names", "texts",
        "Output names. With ONNX or an engine they are only checked.",
        ()),
    Key("tensor-meta-pool-size", "int", "How many sets of output buffers to keep.",
        2, unsigned=True, since=(6, 0), absent_until=(5, 1)),
    Key("auto-inc-mem", "int", "Lets that pool grow; 0 forbids it.",
        1, since=(6, 3), absent_until=(6, 2)),
    Key("max-gpu-mem-per", "int", "Percentage of GPU memory up to which the pool may grow.",
        99, since=(6, 3), absent_until=(6, 2)),
    Key("disable-output-host-copy", "int", "Leaves the outputs on the GPU, for CUDA parsers.",
        0, unsigned=True, unchecked=True, since=(7, 0), absent_until=(6, 3)),
    Key("custom-lib-path", "path",
        "A library with parsers, plugins or a builder. No search path is used."),
    Key("parse-bbox-func-name", "text", "The library's parser for a detector."),
    Key("parse-classifier-func-name", "text", "The library's parser for a classifier."),
    Key("parse-segmentation-func-name", "text", "The library's parser for semantic segmentation.",
        since=(8, 0), absent_until=(7, 1)),
    Key("parse-bbox-instance-mask-func-name", "text",
        "The library's parser for instance segmentation, which has no built-in one."),
    Key("engine-create-func-name", "text",
        "The library's builder. Its engine is saved in the working directory."),
    Key("custom-network-config", "text", "Text for a custom builder, handed over as it is."),
    Key("model-file", "path", "Caffe weights, or weights for a custom builder.", idle_from=(7, 1)),
    Key("proto-file", "path", "A Caffe network.", idle_from=(7, 1)),
    Key("uff-file", "path", "A UFF model.", idle_from=(7, 1)),
    Key("uff-input-blob-name", "text",
        "The input of a UFF model, or of an etlt file made from one.",
        idle_from=(7, 1)),
    Key("uff-input-order", "int", "Axis order of a UFF model's input. Means nothing for ONNX.",
        0, choices={**_ORDERS, 2: "NC"}, idle_from=(7, 1)),
    Key("tlt-encoded-model", "path", "An encrypted TAO model. Wins over `onnx-file`."),
    Key("tlt-model-key", "text", "Decrypts `tlt-encoded-model`."),
    Key("num-detected-classes", "int",
        "How many classes a detector or segmenter has. Higher ids are dropped.",
        0, unsigned=True),
    Key("cluster-mode", "int",
        "How overlapping boxes are thinned out. From 6.0, 0 is NMS with at most 20 boxes a class.",
        0, choices=_named(ClusterMode), unsigned=True),
    Key("enable-dbscan", "flag", "1 stands for `cluster-mode=1`.",
        replaced_by="cluster-mode", unchecked=True),
    Key("classifier-threshold", "float", "The score that the best class must beat.", 0.0, low=0),
    Key("segmentation-threshold", "float", "The score that a pixel's best class must beat.",
        0.0, low=0),
    Key("segmentation-output-order", "int", "Axis order of the segmentation output.",
        0, choices=_ORDERS, since=(5, 1), absent_until=(5, 0)),
    Key("raw-output-file-write", "flag", "Saves every input and output tensor, for debugging.",
        0, since=(7, 0), absent_until=(6, 3)),
    Key("dump-input-tensor", "int", "Saves the input tensor, for debugging.",
        0, since=(7, 0), absent_until=(6, 3)),
    Key("dump-output-tensor", "int", "Saves the output tensors, for debugging.",
        0, since=(7, 0), absent_until=(6, 3)),
    Key("overwrite-input-tensor", "int", "Reads the input from `ip-tensor-file`.",
        0, since=(7, 0), absent_until=(6, 3)),
    Key("overwrite-output-tensor", "int", "Reads the outputs from `op-tensor-files`.",
        0, since=(7, 0), absent_until=(6, 3)),
    Key("ip-tensor-file", "path", "A saved input tensor.", since=(7, 0), absent_until=(6, 3)),
    Key("op-tensor-files", "paths", "Saved outputs, in the order of `output-blob-names`.",
        (), since=(7, 0), absent_until=(6, 3)),
)

_ELEMENT_KEYS = (
    Key("process-mode", "int", "What is inferred. deepstream-app sets it itself.",
        1, choices={1: "frames", 2: "objects"}),
    Key("interval", "int", "How many batches of frames to skip after each inferred one.", 0, low=0),
    Key("maintain-aspect-ratio", "flag", "Pads the picture with black and does not stretch it.", 0),
    Key("symmetric-padding", "flag", "Pads on both sides, not only right and below.",
        0, since=(6, 0), absent_until=(5, 1)),
    Key("scaling-filter", "int", "Interpolation for resizing.",
        6, choices=dict(enumerate(_FILTERS))),
    Key("scaling-compute-hw", "int", "What does the resizing.",
        0, choices={0: "default", 1: "GPU", 2: "VIC, on a Jetson"}),
    Key("output-tensor-meta", "flag", "Adds the raw outputs to the metadata.", 0),
    Key("crop-objects-to-roi-boundary", "flag",
        "Clips a box that passes the frame's lower edge, which is otherwise dropped.",
        0, since=(6, 2), absent_until=(6, 1, 1)),
    Key("filter-out-class-ids", "ints", "Classes that are not reported.", (), unsigned=True),
    Key("output-instance-mask", "flag",
        "Adds each object's mask to the metadata. Needs `cluster-mode=4`.",
        0),
    Key("classifier-async-mode", "flag",
        "A secondary classifier reports on later frames. Needs a tracker.",
        0),
    Key("classifier-type", "text", "A tag for the classifier's metadata.",
        since=(6, 0), absent_until=(5, 1)),
    Key("operate-on-gie-id", "int",
        "Infers only the objects of this `gie-unique-id`; -1 takes all.",
        -1),
    Key("operate-on-class-ids", "ints", "Infers only the objects of these classes.", (), low=0),
    Key("secondary-reinfer-interval", "int",
        "After how many frames a tracked object is inferred again.",
        2147483647),
    Key("input-object-min-width", "int", "Narrower objects are not inferred.", 0, low=0),
    Key("input-object-min-height", "int", "Lower objects are not inferred.", 0, low=0),
    Key("input-object-max-width", "int", "Wider objects are not inferred; 0 takes all.", 0, low=0),
    Key("input-object-max-height", "int", "Taller objects are not inferred; 0 takes all.",
        0, low=0),
)

_CLASS_KEYS = (
    Key("pre-cluster-threshold", "float", "The lowest score of a box that enters clustering.",
        0.2, low=0),
    Key("threshold", "float", "The same as `pre-cluster-threshold`.",
        low=0, replaced_by="pre-cluster-threshold"),
    Key("post-cluster-threshold", "float",
        "The score that a box must beat after clustering. Unused in `cluster-mode=4`.",
        0.0, low=0),
    Key("nms-iou-threshold", "float", "The overlap above which NMS drops the weaker box.",
        0.3, low=0, high=1),
    Key("topk", "int", "The most boxes of a class. The default, no limit, cannot be written.",
        -1, low=0),
    Key("eps", "float", "How near two boxes of one cluster are.", 0.0, low=0),
    Key("minBoxes", "int", "The fewest boxes of a DBSCAN cluster; 0 switches DBSCAN off.",
        0, low=0),
    Key("dbscan-min-score", "float", "The score that a DBSCAN cluster needs.", 0.0, low=0),
    Key("group-threshold", "int", "How many neighbours OpenCV's grouping asks for.",
        0, low=0, idle_from=(6, 0)),
    Key("roi-top-offset", "int", "Rows at the frame's top that a box may not enter.", 0, low=0),
    Key("roi-bottom-offset", "int", "Rows at the frame's bottom that a box may not enter.",
        0, low=0),
    Key("detected-min-w", "int", "The least width of a box, in the frame's pixels.", 0, low=0),
    Key("detected-min-h", "int", "The least height of a box.", 0, low=0),
    Key("detected-max-w", "int", "The greatest width of a box; 0 takes all.", 0, low=0),
    Key("detected-max-h", "int", "The greatest height of a box; 0 takes all.",
        0, low=0, unchecked=True),
    Key("border-color", "floats", "Red, green, blue and alpha of a box's outline.",
        (1.0, 0.0, 0.0, 1.0), length=_exactly(4)),
    Key("bg-color", "floats", "Red, green, blue and alpha of a box's filling.", length=_exactly(4)),
)
# fmt: on

KEYS: Mapping[str, Key] = {
    **{key.name: key for key in _LIBRARY_KEYS},
    **{key.name: key._replace(of_element=True) for key in _ELEMENT_KEYS},
    **{key.name: key._replace(group="class-attrs") for key in _CLASS_KEYS},
}
ELEMENT_PROPERTIES: Mapping[str, str] = {
    "unique-id": "gie-unique-id",
    "infer-on-gie-id": "operate-on-gie-id",
    "infer-on-class-ids": "operate-on-class-ids",
    "input-tensor-meta": "input-tensor-from-meta",
    **{
        key: key
        for key in ("batch-size", "gpu-id", "interval", "process-mode", "model-engine-file")
    },
    **{key: key for key in ("filter-out-class-ids", "output-tensor-meta", "output-instance-mask")},
}
"""What a program may set on the element, and the key that each overrides."""
BUILD_LISTS = {
    "output-io-formats": (
        "name:type:format",
        "(fp32|fp16|int32|int8):(chw|chw2|chw4|hwc8|chw16|chw32)",
    ),
    "layer-device-precision": ("layer:precision:device", "(fp32|fp16|int8):(gpu|dla)"),
}
"""The form of each item, in words and as the pattern that follows its name."""
OUTPUT_TYPES = {"fp32": "float32", "fp16": "float16", "int8": "int8", "int32": "int32"}
"""TensorRT's words for the types that an output can be given, with numpy's."""
