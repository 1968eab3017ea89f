"""The groups and keys of the other plugins' configs, from their source in 7.0 and 9.1.

A name that ends in `*` stands for all that begin so.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from dsgen.deepstream.app.keys import APP_KEYS
from dsgen.deepstream.kinds import PluginKind
from dsgen.deepstream.releases import Release
from dsgen.deepstream.syntax.key import Key, Kind


class Schema(NamedTuple):
    keys: Mapping[str, Key]
    required: tuple[str, ...] = ()
    is_open: bool = False
    """Code whose source was not read takes further keys."""


def _keys(kind: Kind, names: str, **limits: Any) -> dict[str, Key]:
    return {name: Key(name, kind, **limits) for name in names.split()}


_SWITCH = _keys("flag", "enable")
_PREPROCESS_NEEDS = """processing-width processing-height network-input-order network-input-shape
    network-color-format tensor-data-type tensor-name custom-lib-path scaling-filter
    custom-tensor-preparation-function scaling-pool-memory-type"""
_AREA = {**_SWITCH, **_keys("ints", "class-id")}
_PLACE = {**_SWITCH, **_keys("floats", "location coordinate", length=range(3, 4))}

SCHEMAS: Mapping[PluginKind, Mapping[str, Schema]] = {
    "preprocess": {
        "property": Schema(
            {
                **_keys("flag", "enable process-on-frame maintain-aspect-ratio symmetric-padding"),
                **_keys("int", "unique-id gpu-id operate-on-gie-id processing-width"),
                **_keys("int", "processing-height scaling-buf-pool-size tensor-buf-pool-size"),
                **_keys("int", "network-input-order network-color-format", low=0, high=2),
                **_keys("int", "scaling-pool-compute-hw", low=0, high=2),
                **_keys("int", "scaling-pool-memory-type", low=0, high=4),
                **_keys("int", "scaling-filter", low=0, high=6),
                **_keys("int", "tensor-data-type", low=0, high=7),
                **_keys("ints", "target-unique-ids network-input-shape"),
                **_keys("text", "tensor-name custom-tensor-preparation-function"),
                **_keys("path", "custom-lib-path"),
            },
            tuple(_PREPROCESS_NEEDS.split()),
        ),
        "user-configs": Schema(_keys("text", "pixel-normalization-factor offsets"), is_open=True),
        "group-*": Schema(
            {
                **_keys("flag", "process-on-roi process-on-all-objects draw-roi"),
                **_keys("int", "interval input-object-min-width input-object-min-height", low=0),
                **_keys("int", "input-object-max-width input-object-max-height", low=0),
                **_keys("ints", "src-ids operate-on-class-ids roi-params-src*"),
                **_keys("floats", "roi-color", length=range(4, 5)),
                **_keys("text", "custom-input-transformation-function"),
            }
        ),
    },
    "analytics": {
        "property": Schema(
            {
                **_keys("flag", "enable display-obj-cnt"),
                **_keys("int", "config-width config-height display-font-size", low=0),
                **_keys("int", "obj-cnt-win-in-ms", low=1),
                **_keys("int", "osd-mode", low=0, high=2),
            },
            ("enable", "config-width", "config-height"),
        ),
        "roi-filtering-stream-*": Schema(
            {**_AREA, **_keys("flag", "inverse-roi"), **_keys("ints", "roi-*", low=0)}, ("roi-*",)
        ),
        "overcrowding-stream-*": Schema(
            {
                **_AREA,
                **_keys("int", "object-threshold time-threshold", low=0),
                **_keys("ints", "roi-*", low=0),
            },
            ("roi-*",),
        ),
        "line-crossing-stream-*": Schema(
            {
                **_AREA,
                **_keys("flag", "extended"),
                **_keys("text", "mode"),
                **_keys("ints", "line-crossing-*", low=0, length=range(8, 9)),
            },
            ("line-crossing-*",),
        ),
        "direction-detection-stream-*": Schema(
            {**_AREA, **_keys("text", "mode"), **_keys("ints", "direction-*", low=0)},
            ("direction-*",),
        ),
    },
    "converter": {
        "sensor*": Schema({**_PLACE, **_keys("text", "id type description")}),
        "place*": Schema({**_PLACE, **_keys("text", "id type name place-sub-field*")}),
        "analytics*": Schema({**_SWITCH, **_keys("text", "id description source version")}),
    },
    # The low-level tracker's source is closed, so only what names a model is read.
    "tracker": {
        name: Schema(
            {
                **_keys("int", f"{switch} reidFeatureSize inputOrder"),
                **_keys("path", "onnxFile tltEncodedModel uffFile modelEngineFile"),
            },
            is_open=True,
        )
        for name, switch in {"ReID": "reidType", "PoseEstimator": "poseEstimatorType"}.items()
    },
    "element": {"tracker": Schema(APP_KEYS["tracker"], is_open=True)},
}

# nvinferserver's messages. A field is `name:type`; a type is a message, an enum or a letter for
# text, integer, float or boolean.
_FILTER = "bbox_filter:Box roi_top_offset:i roi_bottom_offset:i border_color:Color bg_color:Color"
_MESSAGES = {
    "": "infer_config:Infer input_control:Input output_control:Output",
    "Infer": """unique_id:i gpu_ids:i max_batch_size:i backend:Backend preprocess:Preprocess
        input_tensor_from_meta:Meta postprocess:Postprocess custom_lib:Library extra:Extra lstm:Lstm
        clip_object_outside_roi:b""",
    "Backend": """inputs:InLayer outputs:OutLayer trt_is:Triton triton:Triton
        output_mem_type:Memory disable_warmup:b""",
    "InLayer": "name:t dims:i data_type:Type",
    "OutLayer": "name:t max_buffer_bytes:i",
    "Triton": "model_name:t version:i class_params:Classify model_repo:Repository grpc:Grpc",
    "Repository": """root:t log_level:i strict_model_config:b tf_gpu_memory_fraction:f
        tf_disable_soft_placement:b min_compute_capacity:f backend_dir:t model_control_mode:t
        cuda_device_memory:Pool pinned_memory_pool_byte_size:i backend_configs:Option""",
    "Pool": "device:i memory_pool_byte_size:i",
    "Option": "backend:t setting:t value:t",
    "Grpc": "url:t enable_cuda_buffer_sharing:b",
    "Classify": "topk:i threshold:f tensor_name:t",
    "Preprocess": """network_format:Format tensor_order:Order tensor_name:t maintain_aspect_ratio:i
        frame_scaling_hw:Hardware frame_scaling_filter:i normalize:Normalize symmetric_padding:i""",
    "Normalize": "scale_factor:f channel_offsets:f mean_file:t",
    "Meta": "is_first_dim_batch:b",
    "Postprocess": """labelfile_path:t detection:Detection classification:Classification other:Other
        segmentation:Segmentation trtis_classification:Classify triton_classification:Classify""",
    "Detection": """num_detected_classes:i per_class_params:ByClass custom_parse_bbox_func:t nms:Nms
        dbscan:Dbscan group_rectangle:Rectangles simple_cluster:Simple""",
    "ByClass": "key:i value:Threshold",
    "Threshold": "pre_threshold:f",
    "Nms": "confidence_threshold:f iou_threshold:f topk:i",
    "Dbscan": "pre_threshold:f eps:f min_boxes:i min_score:f",
    "Rectangles": "confidence_threshold:f group_threshold:i eps:f",
    "Simple": "threshold:f",
    "Classification": "threshold:f custom_parse_classifier_func:t",
    "Segmentation": "threshold:f num_segmentation_classes:i custom_parse_segmentation_func:t",
    "Other": "type_name:t",
    "Library": "path:t",
    "Extra": "copy_input_to_host_buffers:b output_buffer_pool_size:i custom_process_funcion:t",
    "Lstm": "loops:Loop",
    "Loop": "input:t output:t init_const:Constant keep_output:b",
    "Constant": "value:f",
    "Input": """process_mode:Mode operate_on_gie_id:i operate_on_class_ids:i interval:i
        secondary_reinfer_interval:i async_mode:b object_control:Objects""",
    "Objects": "bbox_filter:Box",
    "Box": "min_width:i min_height:i max_width:i max_height:i",
    "Output": "output_tensor_meta:b detect_control:Detect classifier_type:t",
    "Detect": "default_filter:Filter specific_class_filters:Filters filter_out_class_ids:i",
    "Filters": "key:i value:Filter",
    "Filter": _FILTER,
    "Color": "r:f g:f b:f a:f",
}
MESSAGES: Mapping[str, Mapping[str, str]] = {
    name: dict(field.split(":") for field in fields.split()) for name, fields in _MESSAGES.items()
}
ENUMS: Mapping[str, tuple[str, ...]] = {
    name: tuple(prefix + word for word in words.split())
    for name, prefix, words in (
        ("Format", "", "MEDIA_FORMAT_NONE IMAGE_FORMAT_RGB IMAGE_FORMAT_BGR IMAGE_FORMAT_GRAY"),
        ("Order", "TENSOR_ORDER_", "NONE LINEAR NHWC"),
        ("Hardware", "FRAME_SCALING_HW_", "DEFAULT GPU VIC"),
        ("Memory", "MEMORY_TYPE_", "DEFAULT CPU GPU"),
        ("Mode", "PROCESS_MODE_", "DEFAULT FULL_FRAME CLIP_OBJECTS"),
        (
            "Type",
            "TENSOR_DT_",
            "NONE FP32 FP16 FP64 INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 STRING",
        ),
    )
}


def pattern_for(name: str, known: Mapping[str, object]) -> str | None:
    starts = (p for p in known if p.endswith("*") and name.startswith(p[:-1]))
    return name if name in known else next(starts, None)


def tensor_types(release: Release) -> tuple[str, ...]:
    """By `tensor-data-type`. The 64-bit types came in before FP16, which so changed its number."""
    wide = ("int64", "uint64", "float16") if release.preprocesses_int64 else ("float16",)
    return "float32", "uint8", "int8", "uint32", "int32", *wide
