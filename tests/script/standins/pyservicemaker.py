"""A stand-in for the pyservicemaker of one release, on real GStreamer.

It has a part of what the real one has, and no more. It follows the source of 9.2, less what the
headers of 9.0 and 9.1 lack.
"""

import ctypes
import os
import sys
import threading
import traceback
from itertools import pairwise
from types import SimpleNamespace as Fields

import structs
from gi.repository import Gst
from structs import RELEASE, each


class _Cursor:
    """An iterator gives this one object at every step, and it is void after the last."""

    def __init__(self):
        self._fields = None

    def __getattr__(self, name):
        assert self._fields is not None, "the real one crashes: this item's turn is over"
        value = getattr(self._fields, name)
        return value() if name.endswith("_items") else value


def _items(view, entries):
    entries = list(entries)

    def iterate():
        cursor = _Cursor()
        for entry in entries:
            cursor._fields = view(entry)
            yield cursor
        cursor._fields = None

    return iterate


def _user_items(node, meta_type, cast, view):
    found = (meta for meta in each(node) if meta.base_meta.meta_type == meta_type)
    return _items(lambda meta: Fields(**{cast: lambda: view(meta.user_meta_data)}), found)


class _Tensor:
    """It lies in the GPU's memory, and has no way to its values but DLPack."""

    def __init__(self, layer):
        self._layer = layer

    def __dlpack__(self, stream=None):
        return list(self._layer.buffer)


def _tensor_items(node):
    def view(meta):
        layers = {layer.layerName: _Tensor(layer) for layer in meta.output_layers_info}
        return Fields(unique_id=meta.unique_id, get_layers=lambda: layers)

    return _user_items(node, structs.TENSORS, "as_tensor_output", view)


def _classifier(meta):
    labels = [Fields(label=i.result_label, prob=i.result_prob) for i in each(meta.label_info_list)]
    view = Fields(
        unique_component_id=meta.unique_component_id,
        n_labels=len(labels),
        get_n_label=lambda index, /: labels[index].label,
    )
    if RELEASE >= (9, 2):
        view.get_label_info = labels.__getitem__
    return view


def _object(meta):
    flat = Fields(tolist=lambda: list(meta.mask_params.data))
    return Fields(
        unique_component_id=meta.unique_component_id,
        object_id=meta.object_id,
        class_id=ctypes.c_uint(meta.class_id).value,
        label=meta.obj_label,
        confidence=meta.confidence,
        rect_params=meta.rect_params,
        mask_params=Fields(mask_array=Fields(flatten=lambda: flat)),
        classifier_items=_items(_classifier, each(meta.classifier_meta_list)),
        tensor_items=_tensor_items(meta.obj_user_meta_list),
        nvdsanalytics_obj_items=_user_items(
            meta.obj_user_meta_list,
            structs.OBJECT_ANALYTICS,
            "as_nvdsanalytics_obj",
            lambda info: Fields(lc_status=info.lcStatus, roi_status=info.roiStatus),
        ),
    )


def _frame(meta):
    return Fields(
        pad_index=meta.pad_index,
        frame_number=meta.frame_num,
        buffer_pts=meta.buf_pts,
        object_items=_items(_object, each(meta.obj_meta_list)),
        tensor_items=_tensor_items(meta.frame_user_meta_list),
        nvdsanalytics_frame_items=_user_items(
            meta.frame_user_meta_list,
            structs.FRAME_ANALYTICS,
            "as_nvdsanalytics_frame",
            lambda info: Fields(obj_lc_cum_cnt=info.objLCCumCnt, obj_in_roi_cnt=info.objInROIcnt),
        ),
    )


class BatchMetadataOperator:
    def __init__(self):
        self._is_made = True


class Probe:
    def __init__(self, name, operator, /):
        assert operator._is_made, "pybind11 insists on the base's __init__"
        self._operator = operator

    def _on_buffer(self, pad, info):
        frames = each(structs.BATCHES[hash(info.get_buffer())].frame_meta_list)
        try:
            self._operator.handle_metadata(Fields(frame_items=_items(_frame, frames)()))
        except Exception:  # nothing in C++ catches it
            traceback.print_exc()
            os._exit(134)
        return Gst.PadProbeReturn.OK


class Pipeline:
    def __init__(self, name, config_file=None):
        self._bin = Gst.Pipeline.new(name)

    def add(self, type_name, name, properties=None):
        element = Gst.ElementFactory.make(type_name, name)
        assert self._bin.add(element) is not False, f"{name} is taken"
        for key, value in (properties or {}).items():
            assert type(value) in (str, int, bool, float), f"Type not supported for value: {value}"
            element.set_property(key, Gst.Caps.from_string(value) if key == "caps" else value)
        return self

    def link(self, *args):
        names, (_, hint) = args if isinstance(args[0], tuple) else (args, ("", ""))
        elements = [self._bin.get_by_name(name) for name in names]
        assert len(elements) >= 2, "Invalid number of arguments"
        for first, second in pairwise(elements):
            if hint:  # before 9.2 it must be the template's name, not the pad's
                assert second.get_pad_template(hint), "Elements linking failed"
                inlet = second.request_pad_simple(hint.replace("%u", str(second.numsinkpads)))
            else:
                inlet = second.get_static_pad("sink")
            if outlet := first.get_static_pad("src"):
                assert outlet.link(inlet) == Gst.PadLinkReturn.OK
            else:
                first.connect("pad-added", lambda _, pad, inlet: pad.link(inlet), inlet)
        return self

    def attach(self, target, what, name="", tips="", properties=None):
        outlet = self._bin.get_by_name(target).get_static_pad("src")
        assert outlet, "Probe failure"
        outlet.add_probe(Gst.PadProbeType.BUFFER, what._on_buffer)
        return self

    def start(self):
        self._thread = threading.Thread(target=self._run)
        self._thread.start()
        return self

    def _run(self):
        """A failed start is only printed, and a later error ends nothing."""
        if self._bin.set_state(Gst.State.PLAYING) == Gst.StateChangeReturn.FAILURE:
            print("Unable to set the pipeline to the playing state.", file=sys.stderr)
        else:
            self._bin.get_bus().timed_pop_filtered(Gst.CLOCK_TIME_NONE, Gst.MessageType.EOS)

    def wait(self):
        self._thread.join()
        self._bin.set_state(Gst.State.NULL)
        return self
