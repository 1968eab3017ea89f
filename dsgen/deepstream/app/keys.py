"""Every group and key of a deepstream-app config, from the source of each release but 9.0."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from dsgen.deepstream.releases import RELEASES
from dsgen.deepstream.syntax.key import Key, Kind, Syntax

PRIMARY = "primary-gie"
SECONDARY = "secondary-gie"
MAX_SECONDARIES = 16
MAX_SOURCES = 1024
_CLASS_LIST_CHARACTERS = 126
_RGBA = "It holds red, green, blue and alpha."
_READ = [release.version for release in RELEASES if release.version != (9, 0)]


def _keys(kind: Kind, names: str, only: Syntax | None = None, **facts: Any) -> dict[str, Key]:
    """`name@6.3` is a key that 6.3 was the first to read."""
    found = {}
    for name, _, first in (word.partition("@") for word in names.split()):
        since = tuple(map(int, first.split("."))) if first else ()
        before = max((version for version in _READ if version < since), default=())
        found[name] = Key(name, kind, since=since, absent_until=before, only=only, **facts)
    return found


_ENABLE = _keys("int", "enable")
_ON_GPU = _keys("int", "enable gpu-id nvbuf-memory-type")
_WITH_FILE = {**_ENABLE, **_keys("path", "config-file")}
_GIE = {
    **_ENABLE,
    **_keys("int", "batch-size gie-unique-id interval gpu-id nvbuf-memory-type", unsigned=True),
    **_keys("int", "plugin-type operate-on-gie-id"),
    **_keys("int", "audio-framesize@5.1 audio-hopsize@5.1 audio-input-rate@5.1"),
    **_keys("int", "min-crop-size@9.1 verbose@9.1", "txt"),
    **_keys("flag", "input-tensor-meta@6.0"),
    **_keys("ints", "operate-on-class-ids"),
    **_keys("path", "config-file model-engine-file labelfile-path infer-raw-output-dir"),
    **_keys("text", "audio-transform@5.1"),
    **_keys("text", "model-variant@9.1 device@9.1 backend@9.1", "txt"),
    **_keys("text", "triton-url@9.1 triton-model@9.1", "txt"),
}
_SOURCE = {  # in YAML, these are the columns of the CSV file
    **_ON_GPU,
    **_keys(
        "int",
        """type num-sources camera-width camera-height camera-fps-n camera-fps-d camera-id
        camera-csi-sensor-id camera-v4l2-dev-node latency num-decode-surfaces num-extra-surfaces
        drop-frame-interval rtsp-reconnect-interval-sec rtsp-reconnect-attempts@6.0 source-id
        intra-decode-enable cudadec-memtype select-rtp-protocol udp-buffer-size@6.1 copy-hw@7.1
        smart-record smart-rec-video-cache smart-rec-cache@6.0 smart-rec-container
        smart-rec-start-time smart-rec-default-duration smart-rec-duration smart-rec-interval""",
    ),
    **_keys(
        "int",
        """low-latency-decode@6.2 extract-sei-type5-data@7.0 drop-on-latency@8.0 leaky@8.0
        init-rtsp-reconnect-interval-sec@8.0 set-rtp-protocol@8.0 max-size-buffers@8.0
        buffer-mode@8.0 simulate-fps-interval-ms@9.1""",
        "txt",
    ),
    **_keys("flag", "sensorID-padID-mapping@8.0", "txt"),
    **_keys("text", "uri smart-rec-dir-path smart-rec-file-prefix"),
    **_keys("text", "alsa-device@5.1 video-format@6.2"),
}
_CONVERTER = {
    **_ENABLE,
    **_keys("int", "msg-conv-payload-type msg-conv-comp-id msg-conv-frame-interval@6.0"),
    **_keys("flag", "multiple-payloads msg-conv-msg2p-new-api@6.0 msg-conv-dummy-payload@7.0"),
    **_keys("path", "msg-conv-config msg-conv-msg2p-lib debug-payload-dir"),
    **_keys("text", "msg-conv-embedding-filter@8.0", "txt"),
}
# The keys of 64 bits are "float" here: like those, they take nothing after the number.
APP_KEYS: Mapping[str, Mapping[str, Key]] = {
    "application": {
        **_keys("int", "enable-perf-measurement perf-measurement-interval-sec global-gpu-id@6.4"),
        **_keys(
            "path",
            """gie-kitti-output-dir kitti-track-output-dir reid-track-output-dir@6.3
            terminated-track-output-dir@6.4 shadow-track-output-dir@6.4""",
        ),
    },
    PRIMARY: _GIE,
    SECONDARY: _GIE,
    "source": {**_SOURCE, **_keys("path", "csv-file-path", "yaml")},
    "source-attr-all": _SOURCE,
    "source-list": {
        **_keys("int", "num-source-bins sgie-batch-size@5.1 max-batch-size@6.2"),
        **_keys("int", "extract-sei-type5-data@7.0 low-latency-mode@7.0"),
        **_keys("texts", "list sensor-id-list@6.2 sensor-name-list@6.4"),
        **_keys(
            "flag",
            """use-nvmultiurisrcbin@6.2 stream-name-display@6.4 dummy-payload@8.0
            custom-ts-to-rfc@8.0 enable-error-propagation@9.1""",
        ),
        **_keys(
            "text",
            """http-ip@6.2 http-port@6.2 sei-uuid@7.0 batched-sensor-name@8.0 proto-lib@9.1
            conn-str@9.1 topic@9.1""",
        ),
    },
    "streammux": {
        **_keys(
            "int",
            """batch-size width height live-source batched-push-timeout gpu-id enable-padding
            nvbuf-memory-type buffer-pool-size@6.0 sync-inputs@6.0 failsafe-flush-count@9.1""",
        ),
        **_keys("int", "num-surfaces-per-frame@6.3 compute-hw@7.1", yaml_since=(6, 1)),
        **_keys(
            "int",
            """attach-sys-ts-as-ntp extract-sei-type5-data@7.0 cache-buffer-timeout@8.0
            sync-inputs-ntp@8.0 extract-sei-sim-time@8.0 align-first-buffer@8.0
            drop-backward-sei@9.1""",
            "txt",
        ),
        **_keys("int", "attach-sys-ts interpolation-method", "yaml"),
        **_keys("float", "max-latency@6.0 frame-duration@6.2"),
        **_keys(
            "flag",
            """frame-num-reset-on-eos@6.0 frame-num-reset-on-stream-reset@6.1.1
            async-process@6.2 drop-pipeline-eos@6.2""",
        ),
        **_keys("flag", "sort-batch@8.0 cache-buffer@8.0", "txt"),
        **_keys("path", "config-file", removed_in=(8, 0)),
        **_keys("path", "config-file-path@8.0"),
    },
    "tracker": {
        **_keys(
            "int",
            """enable tracker-width tracker-height gpu-id tracker-surface-type
            tracking-surface-type display-tracking-id tracking-id-reset-mode@6.0
            tensor-meta-gie-id@6.2 compute-hw@6.2 user-meta-pool-size@6.3
            sub-batch-err-recovery-trial-cnt@7.0""",
        ),
        **_keys("int", "enable-batch-process enable-past-frame", removed_in=(6, 3)),
        **_keys("flag", "input-tensor-meta@6.2"),
        **_keys("text", "sub-batches@6.4 operate-on-class-ids@9.1"),
        **_keys("path", "ll-lib-file"),
        **_keys("paths", "ll-config-file"),
    },
    "pre-process": {**_WITH_FILE, **_keys("int", "operate-on-gie-id@6.2", "txt")},
    "secondary-pre-process": {**_WITH_FILE, **_keys("int", "operate-on-gie-id")},
    "sink": {
        **_ON_GPU,
        **_CONVERTER,
        **_keys(
            "int",
            """type sync link-to-demux source-id width height container codec enc-type bitrate
            profile iframeinterval rtsp-port udp-port color-range@6.1 conn-id@6.1 plane-id@6.1
            set-mode@6.1 compute-hw@7.1 msg-broker-comp-id disable-msgconv""",
        ),
        **_keys("int", "copy-meta@6.2 output-io-mode@6.2 sw-preset@6.3 sleep-time@7.0", "txt"),
        **_keys("int", "overlay-id offset-x offset-y display-id", removed_in=(6, 1)),
        **_keys("float", "udp-buffer-size"),
        **_keys("flag", "qos new-api nvdslogger@9.1 show-fps@9.1 show-latency@9.1"),
        **_keys("text", "output-file msg-broker-proto-lib msg-broker-conn-str topic"),
        **_keys("path", "msg-broker-config"),
    },
    "tiled-display": {
        **_ON_GPU,
        **_keys("int", "rows columns width height compute-hw@6.1.1 buffer-pool-size@6.2"),
        **_keys("flag", "square-seq-grid@7.0"),
    },
    "osd": {
        **_ON_GPU,
        **_keys("int", "process-mode border-width text-size show-clock"),
        **_keys("int", "clock-x-offset clock-y-offset clock-text-size"),
        **_keys("flag", "display-text display-bbox display-mask"),
        **_keys("text", "font hw-blend-color-attr"),
        **_keys(
            "floats", "text-color text-bg-color clock-color", meaning=_RGBA, length=range(4, 5)
        ),
    },
    "tests": {**_keys("int", "file-loop"), **_keys("int", "pipeline-recreate-sec@6.0.1", "txt")},
    "segvisual": {**_ON_GPU, **_keys("int", "width height batch-size")},
    "nvds-analytics": _WITH_FILE,
    "ds-example": {
        **_ON_GPU,
        **_keys("int", "full-frame processing-width processing-height unique-id"),
        **_keys("int", "batch-size@7.0", "txt"),
        **_keys("flag", "blur-objects@5.1"),
    },
    "img-save": {
        **_keys("int", "enable gpu-id@6.2 min-box-width min-box-height"),
        **_keys("float", "save-img-full-frame save-img-cropped-obj second-to-skip-interval"),
        **_keys("float", "min-confidence max-confidence"),
        **_keys("text", "output-folder-path frame-to-skip-rules-path"),
    },
    "message-converter": _CONVERTER,
    "message-consumer": {
        **_WITH_FILE,
        **_keys("path", "sensor-list-file"),
        **_keys("text", "proto-lib conn-str"),
        **_keys("texts", "subscribe-topic-list"),
    },
    "dewarper": {
        **_ON_GPU,
        **_WITH_FILE,
        **_keys("int", "num-surfaces-per-frame source-id@6.3"),
        **_keys("int", "num-output-buffers@6.3", yaml_since=(7, 1)),
        **_keys("int", "num-batch-buffers", "yaml"),
    },
    "replay": {
        **_keys("int", "enable label-width label-height interval"),
        **_keys("text", "file-names max-frame-nums"),
        **_keys("path", "label-dir"),
    },
    "visionencoder": {
        **_keys("int", "enable batch-size min-crop-size gpu-id skip-interval query-only"),
        **_keys("int", "cache-refresh-interval cache-max-size"),
        **_keys("float", "ofa-motion-threshold ofa-high-motion-threshold"),
        **_keys("flag", "verbose smart-infer ofa-predict"),
        **_keys("text", "model-variant device backend triton-url triton-model embedding-classes"),
        **_keys("path", "onnx-model tensorrt-engine"),
    },
    "text-embedder": {
        **_ENABLE,
        **_keys("text", "model-name"),
        **_keys("path", "onnx-model-path tokenizer-dir"),
    },
}
GROUP_SPANS: Mapping[str, Key] = {
    **_keys("text", " ".join(APP_KEYS)),
    **_keys("text", "pre-process@6.0 segvisual@6.3 replay@9.1"),
    **_keys("text", "dewarper", yaml_since=(7, 1)),
    **_keys("text", "source-list source-attr-all secondary-pre-process@6.2", "txt"),
    **_keys("text", "visionencoder@9.1 text-embedder@9.1", "txt"),
}
"""Which releases and which syntax read each group."""
SUCCESSORS: Mapping[tuple[str, str], str] = {
    ("streammux", "config-file"): "config-file-path",
    ("streammux", "attach-sys-ts"): "attach-sys-ts-as-ntp",
    ("streammux", "attach-sys-ts-as-ntp"): "attach-sys-ts",
}
"""For a group's key that is removed or belongs to the other syntax, the one that does its job."""

NUMBERED = (SECONDARY, "secondary-pre-process", "source", "sink", "dewarper", "message-consumer")
"""Any group whose name starts so is taken for one of these."""
SKIPPED_UNLESS_ENABLED = (PRIMARY, SECONDARY, "source", "sink")
"""These are not read at all unless `enable` is a number other than 0."""


def kind_of_group(name: str) -> str | None:
    """The entry of `APP_KEYS` for a group's name; None for one that deepstream-app passes over."""
    return name if name in APP_KEYS else next(filter(name.startswith, NUMBERED), None)


def passes_class_ids(class_ids: Iterable[int]) -> bool:
    """deepstream-app prints a secondary's classes into a fixed buffer, and cuts what is longer."""
    return len(":".join(map(str, class_ids))) <= _CLASS_LIST_CHARACTERS


def app_key(kind: str, name: str) -> Key | None:
    """None for a key that no release reads in this kind of group."""
    if kind in (PRIMARY, SECONDARY) and re.match(r"bbox-(border|bg)-color([-+]?[0-9]|$)", name):
        return APP_KEYS["osd"]["text-color"]._replace(name=name)
    return APP_KEYS[kind].get(name)
