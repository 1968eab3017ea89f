"""Run a pipeline.py under real GStreamer, with stand-ins for NVIDIA's elements alone.

They have the real ones' pads, caps and properties, and attach the metadata that a test asks for.
"""

import configparser
import ctypes
import json
import os
import runpy
import sys
import threading
from pathlib import Path
from types import SimpleNamespace as Fields

import gi
import structs
from structs import RELEASE, Struct, each, prepend

gi.require_version("Gst", "1.0")
from gi.repository import GLib, GObject, Gst  # noqa: E402

Gst.init(None)
SCRIPT, FOUND, LOG = sys.argv[1], json.loads(Path(sys.argv[2]).read_text()), Path(sys.argv[3])
IN_GPU = "video/x-raw(memory:NVMM), format={NV12, RGBA}"
SIZE = ", width=16, height=16, framerate=30/1"
MADE = []


def template(name, caps, presence=Gst.PadPresence.ALWAYS):
    direction = Gst.PadDirection.SRC if name == "src" else Gst.PadDirection.SINK
    return Gst.PadTemplate.new(name, direction, presence, Gst.Caps.from_string(caps))


def properties(**kinds):
    """GObject refuses any other name, and a value of another type."""
    limits = {int: (-1, 1 << 30, 0), bool: (False,), str: ("",)}
    return {
        name: (kind, "", "", *limits[kind], GObject.ParamFlags.READWRITE)
        for word, kind in (("numbers", int), ("flags", bool), ("texts", str))
        for name in kinds.get(word, "").split()
    }


def attach(holder, name, kind, data):
    base = Struct("NvDsBaseMeta", meta_type=kind)
    prepend(holder, name, Struct("NvDsUserMeta", base_meta=base, user_meta_data=data))


class Standin(Gst.Element):
    caps = None
    """Those that it gives; None where they are its input's."""

    def __init__(self):
        super().__init__()
        self.settings = {}
        MADE.append(self)
        self.out = Gst.Pad.new_from_template(self.__gsttemplates__[1], "src")
        self.add_pad(self.out)
        if self.__gsttemplates__[0].presence == Gst.PadPresence.ALWAYS:
            self.inlet(self.__gsttemplates__[0], "sink")

    def inlet(self, pad_template, name):
        pad = Gst.Pad.new_from_template(pad_template, name)
        pad.set_chain_function_full(lambda pad, _, buffer: self.chain(pad, buffer))
        pad.set_event_function_full(lambda pad, _, event: self.event(pad, event))
        self.add_pad(pad)
        return pad

    def event(self, pad, event):
        if event.type == Gst.EventType.CAPS and self.caps:
            event = Gst.Event.new_caps(Gst.Caps.from_string(self.caps + SIZE))
        return self.out.push_event(event)

    def chain(self, pad, buffer):
        if batch := structs.BATCHES.get(hash(buffer)):
            self.work(batch.frame_meta_list.data)
        return self.out.push(buffer)


def element(name, inlet=IN_GPU, outlet=IN_GPU, klass="Filter", **kinds):
    def register(base):
        def remember(self, spec, value):
            self.settings[spec.name] = value

        presence = Gst.PadPresence.REQUEST if name == "nvstreammux" else Gst.PadPresence.ALWAYS
        sink = template("sink_%u" if name == "nvstreammux" else "sink", inlet, presence)
        members = {key: value for key, value in vars(base).items() if not key.startswith("__")}
        members |= {
            "__module__": __name__,
            "__gtype_name__": name,
            "__gstmetadata__": (name, klass, "a stand-in", "dsgen's tests"),
            "__gsttemplates__": (sink, template("src", outlet)),
            "__gproperties__": properties(**kinds),
            "do_set_property": remember,
            "do_get_property": lambda self, spec: self.settings.get(spec.name, spec.default_value),
        }
        Gst.Element.register(None, name, Gst.Rank.PRIMARY + 1, type(name, (Standin,), members))

    return register


@element(
    "nvv4l2decoder",
    "application/x-yuv4mpeg",
    "video/x-raw",
    "Codec/Decoder/Video",
    numbers="gpu-id",
)
class Decoder:
    """Like a decoder on the CPU, it gives frames that the muxer cannot take."""

    caps = "video/x-raw, format=I420"

    def event(self, pad, event):
        if event.type == Gst.EventType.SEGMENT:
            segment = Gst.Segment()
            segment.init(Gst.Format.TIME)
            self.out.push_event(Gst.Event.new_caps(Gst.Caps.from_string(self.caps + SIZE)))
            event = Gst.Event.new_segment(segment)
        return event.type == Gst.EventType.CAPS or self.out.push_event(event)

    def chain(self, pad, buffer):
        frames = buffer.extract_dup(0, buffer.get_size()).count(b"FRAME\n")
        flows = [self.out.push(Gst.Buffer.new_wrapped(bytes(384))) for _ in range(frames)]
        return min(flows, default=Gst.FlowReturn.OK)


class UriSource(Gst.Bin):
    """Its pad comes late, and it gives its own GPU to the decoder."""

    __gtype_name__ = "nvurisrcbin"
    __gstmetadata__ = ("nvurisrcbin", "Source", "a stand-in", "dsgen's tests")
    __gproperties__ = properties(numbers="gpu-id rtsp-reconnect-interval", texts="uri")

    def __init__(self):
        super().__init__()
        self.settings = {}
        MADE.append(self)
        self.decoder = Gst.ElementFactory.make("uridecodebin", None)
        self.decoder.connect("pad-added", self.on_pad)
        self.decoder.connect("deep-element-added", self.on_element)
        self.add(self.decoder)
        self.set_property("async-handling", True)

    def do_set_property(self, spec, value):
        self.settings[spec.name] = value
        self.decoder.set_property("uri", self.settings.get("uri"))

    def on_element(self, decoder, parent, added):
        if added.find_property("gpu-id"):
            added.set_property("gpu-id", self.settings.get("gpu-id", 0))

    def on_pad(self, decoder, pad):
        self.add_pad(Gst.GhostPad.new("vsrc_0", pad))


Gst.Element.register(None, "nvurisrcbin", Gst.Rank.NONE, UriSource)


class Camera(Gst.Bin, Gst.URIHandler):
    """rtsp://any/error-after=3 gives live frames through an `identity` with that property."""

    __gstmetadata__ = ("camera", "Source", "a stand-in", "dsgen's tests")
    __protocols__ = ("rtsp",)
    __uritype__ = Gst.URIType.SRC

    def __init__(self):
        super().__init__()
        self.settings = {}
        MADE.append(self)

    def do_get_uri(self):
        return self.uri

    def do_set_uri(self, uri):
        self.uri = uri
        text = f"videotestsrc is-live=1 ! video/x-raw{SIZE} ! identity {uri.rpartition('/')[2]}"
        inner = Gst.parse_bin_from_description(text, True)
        self.add(inner)
        self.add_pad(Gst.GhostPad.new("src", inner.get_static_pad("src")))
        return True


# gst-python 1.22 stores the protocols without the NULL that ends the list, so GStreamer reads
# past them, and crashes or not by the heap's luck. This list takes their place.
PROTOCOLS = (ctypes.c_char_p * 2)(b"rtsp", None)
ctypes.CDLL("libgobject-2.0.so.0").g_type_set_qdata(
    ctypes.c_size_t(hash(Camera.__gtype__)),
    GLib.quark_from_string("__gst__uri_handler_protocols"),
    PROTOCOLS,
)
Gst.Element.register(None, "camera", Gst.Rank.PRIMARY + 1, Camera)


@element("nvvideoconvert", f"video/x-raw; {IN_GPU}", numbers="gpu-id")
class Converter:
    caps = "video/x-raw(memory:NVMM), format=NV12"


@element(
    "nvstreammux",
    numbers="gpu-id batch-size width height batched-push-timeout",
    flags="live-source enable-padding",
)
class Muxer:
    """Each frame is a batch of its own."""

    lock, counts, events, kept = threading.Lock(), {}, [], []

    def do_request_new_pad(self, pad_template, name, caps):
        return self.inlet(pad_template, name)

    def event(self, pad, event):
        with self.lock:
            self.events.append(event.type)
            turn = self.numsinkpads if event.type == Gst.EventType.EOS else 1
            return self.events.count(event.type) != turn or self.out.push_event(event)

    def chain(self, pad, buffer):
        with self.lock:
            source = int(pad.get_name().removeprefix("sink_"))
            self.counts[source] = number = self.counts.get(source, -1) + 1
            lists = {"obj_meta_list": None, "frame_user_meta_list": None}
            frame = Struct("NvDsFrameMeta", pad_index=source, frame_num=number, **lists)
            frame.buf_pts = number * Gst.SECOND // 30
            self.kept.append(buffer)  # so that no other gets its address
            structs.BATCHES[hash(buffer)] = batch = Struct("NvDsBatchMeta", frame_meta_list=None)
            prepend(batch, "frame_meta_list", frame)
            return self.out.push(buffer)


def tensors(number, layers):
    infos = [
        Struct(
            "NvDsInferLayerInfo",
            layerName=name,
            dataType=0,
            buffer=(ctypes.c_float * len(values))(*values),
            inferDims=Struct("NvDsInferDims", numElements=len(values)),
        )
        for name, values in layers.items()
    ]
    return Struct(
        "NvDsInferTensorMeta",
        unique_id=number,
        num_output_layers=len(infos),
        output_layers_info=infos,
    )


def detected(number, found, parent, frame_number=0):
    left, top, right, bottom = found["box"]
    down = found.get("falls", 0) * frame_number
    top, bottom = top + down, bottom + down
    mask = found.get("mask", [])
    return Struct(
        "NvDsObjectMeta",
        unique_component_id=number,
        object_id=(1 << 64) - 1,
        class_id=found["class"],
        obj_label=found["label"],
        confidence=ctypes.c_float(found["confidence"]).value,
        rect_params=Struct(
            "NvOSD_RectParams", left=left, top=top, width=right - left, height=bottom - top
        ),
        mask_params=Struct("NvOSD_MaskParams", size=4 * len(mask), data=mask),
        parent=parent,
        classifier_meta_list=None,
        obj_user_meta_list=None,
    )


@element("nvinfer", texts="config-file-path", flags="input-tensor-meta" * (RELEASE >= (6, 0)))
class Infer:
    def work(self, frame):
        os.write(1, b"INFO: [FullDims Engine Info]: layers num: 4\n")
        config = configparser.ConfigParser(interpolation=None)
        config.read_string(Path(self.settings["config-file-path"]).read_text())
        keys = config["property"]
        number = keys.getint("gie-unique-id")
        found, parents = FOUND.get(str(number), {}), [None]
        if keys["process-mode"] == "2":
            classes = keys.get("operate-on-class-ids", "").split(";")
            parents = [
                parent
                for parent in each(frame.obj_meta_list)
                if parent.unique_component_id == keys.getint("operate-on-gie-id")
                and (classes == [""] or str(parent.class_id) in classes)
            ]
        for parent in parents:
            for one in reversed(found.get("objects", [])):
                prepend(frame, "obj_meta_list", detected(number, one, parent, frame.frame_num))
            if "label" in found:
                if not parent:  # the label of a whole frame goes to an object of no class
                    whole = {"class": -1, "label": "", "confidence": 0, "box": [0, 0, 16, 16]}
                    prepend(frame, "obj_meta_list", detected(number, whole, None))
                label = Struct("NvDsLabelInfo", result_label=found["label"], result_prob=0.75)
                result = Struct(
                    "NvDsClassifierMeta", unique_component_id=number, label_info_list=None
                )
                prepend(result, "label_info_list", label)
                prepend(parent or frame.obj_meta_list.data, "classifier_meta_list", result)
            if keys.get("output-tensor-meta") == "1":
                place = (
                    (parent, "obj_user_meta_list") if parent else (frame, "frame_user_meta_list")
                )
                attach(*place, structs.TENSORS, tensors(number, found["tensors"]))


@element(
    "nvtracker", numbers="gpu-id tracker-width tracker-height", texts="ll-lib-file ll-config-file"
)
class Tracker:
    def work(self, frame):
        for number, found in enumerate(each(frame.obj_meta_list)):
            found.object_id = 100 * frame.pad_index + number


@element("nvdsanalytics", texts="config-file")
class Analytics:
    def work(self, frame):
        if "line-crossing-entry=" not in Path(self.settings["config-file"]).read_text():
            return
        counts = Struct("NvDsAnalyticsFrameMeta", objLCCumCnt={"entry": 1}, objInROIcnt={})
        attach(frame, "frame_user_meta_list", structs.FRAME_ANALYTICS, counts)
        crossed = Struct("NvDsAnalyticsObjInfo", lcStatus=["entry"], roiStatus=[])
        first = frame.obj_meta_list.data
        attach(first, "obj_user_meta_list", structs.OBJECT_ANALYTICS, crossed)


def from_dlpack(tensor):
    on_cpu = Fields(flatten=lambda: Fields(tolist=tensor.__dlpack__))
    return Fields(cpu=lambda: on_cpu)


# Only what the project's Dockerfile installs can be imported.
INSTALLED = Path(SCRIPT).with_name("Dockerfile").read_text()
for module in ("torch", "torch.utils", "torch.utils.dlpack"):
    sys.modules[module] = Fields(from_dlpack=from_dlpack) if " torch" in INSTALLED else None
sys.modules["pyds" if "pyservicemaker" in INSTALLED else "pyservicemaker"] = None
if "paho-mqtt" in INSTALLED:
    sys.path.append(os.environ["STANDIN_PAHO"])
else:
    sys.modules["paho"] = None
sys.path.insert(0, str(Path(SCRIPT).parent))  # as Python does for a script

try:
    runpy.run_path(SCRIPT, run_name="__main__")
finally:
    LOG.write_text(json.dumps([[made.__gtype__.name, made.settings] for made in MADE]))
