"""A stand-in for the pyds of one release. It has a part of what the real one has, and no more.

From 6.0 to 7.1 it follows the bindings' source. For 5.x it follows NVIDIA's samples, and for 8.0
programs that were written for it.
"""

import ctypes
from functools import partial
from types import SimpleNamespace

import structs
from structs import RELEASE, Struct

_FIELDS = {
    "GList": "data next",
    "NvDsBatchMeta": "frame_meta_list",
    "NvDsFrameMeta": "pad_index frame_num buf_pts obj_meta_list frame_user_meta_list",
    "NvDsObjectMeta": """parent unique_component_id class_id object_id confidence obj_label
        rect_params mask_params classifier_meta_list obj_user_meta_list""",
    "NvOSD_RectParams": "left top width height",
    "NvDsClassifierMeta": "unique_component_id label_info_list",
    "NvDsLabelInfo": "result_label result_prob",
    "NvDsUserMeta": "base_meta user_meta_data",
    "NvDsBaseMeta": "meta_type",
    "NvDsInferTensorMeta": "unique_id num_output_layers",
    "NvDsInferLayerInfo": "layerName dataType buffer",
    "NvDsInferDims": "numElements",
}
NvDsMetaType = SimpleNamespace(NVDSINFER_TENSOR_OUTPUT_META=structs.TENSORS)
NvDsInferDataType = SimpleNamespace(FLOAT=0, HALF=1, INT8=2, INT32=3)

if RELEASE < (8, 0):
    _FIELDS["NvDsInferLayerInfo"] += " dims"
if RELEASE >= (5, 1):
    _FIELDS["NvDsAnalyticsObjInfo"] = "lcStatus roiStatus"
    _FIELDS["NvDsAnalyticsFrameMeta"] = "objLCCumCnt objInROIcnt"
    nvds_get_user_meta_type = structs.named_type
if RELEASE >= (6, 1, 1):
    _FIELDS["NvDsInferLayerInfo"] += " inferDims"
if RELEASE >= (6, 2):
    _FIELDS["NvOSD_MaskParams"] = "size get_mask_array"
if RELEASE >= (8, 0):
    NvDsMetaType.NVDS_FRAME_META_NVDSANALYTICS = structs.FRAME_ANALYTICS
    NvDsMetaType.NVDS_OBJ_META_NVDSANALYTICS = structs.OBJECT_ANALYTICS


class _Capsule:
    """A `void *`, which is of no use without a cast."""

    def __init__(self, target):
        self._target = target


class _View:
    def __init__(self, struct):
        if struct.kind not in _FIELDS:  # as pybind11 does for a field whose type is not bound
            raise TypeError("Unable to convert function return value to a Python type!")
        self._struct = struct

    def __getattr__(self, name):
        struct = self._struct
        if name not in _FIELDS[struct.kind].split():
            raise AttributeError(f"'pyds.{struct.kind}' object has no attribute '{name}'")
        if name == "get_mask_array":
            return lambda: list(struct.data)
        value = getattr(struct, "inferDims" if name == "dims" else name)
        if name in ("data", "user_meta_data", "buffer"):
            return _Capsule(value)
        return _View(value) if isinstance(value, Struct) else value


def _cast(kind, capsule):
    assert capsule._target.kind == kind, f"{capsule._target.kind} is cast to {kind}"
    return _View(capsule._target)


globals().update({kind: SimpleNamespace(cast=partial(_cast, kind)) for kind in _FIELDS})


def gst_buffer_get_nvds_batch_meta(buffer):
    return _View(structs.BATCHES[buffer])


def get_nvds_LayerInfo(meta, index, /):
    return _View(meta._struct.output_layers_info[index])


def get_ptr(ptr):
    return ctypes.addressof(ptr._target)
