"""What the usual elements take and give.

From their pad templates, but for NVIDIA's closed elements, whose templates were not read.
"""

import re
from typing import NamedTuple

PASS_ANY = ("queue", "identity", "capsfilter", "videoconvert", "videoscale", "videorate")
PADS_COME_LATER = (
    "uridecodebin",
    "decodebin",
    "nvurisrcbin",
    "rtspsrc",
    "qtdemux",
    "matroskademux",
)


class Ports(NamedTuple):
    """Empty where nothing is known."""

    takes: frozenset[str] = frozenset()
    gives: frozenset[str] = frozenset()


_NAMES = {
    "nvmm": "frames in NVMM",
    "plain": "frames in plain memory",
    "h264": "H.264",
    "h265": "H.265",
    "avc": "parsed H.264",
    "hvc": "parsed H.265",
    "rtp": "RTP packets",
    "other": "another codec",
}
_RAW = frozenset({_NAMES["nvmm"], _NAMES["plain"]})
_ON_THE_GPU = "nv(?:streammux|infer|inferserver|tracker|dspreprocess|dsanalytics|dsosd|streamdemux)"
_ROWS = (
    (f"{_ON_THE_GPU}|nvmultistreamtiler", "nvmm", "nvmm"),
    ("nvvideoconvert|nvvidconv", "nvmm plain", "nvmm plain"),
    ("nveglglessink|nv3dsink", "nvmm plain", ""),
    ("nvarguscamerasrc", "", "nvmm"),
    ("nvv4l2decoder", "h264 h265 other", "nvmm"),
    ("nvv4l2h264enc", "nvmm", "h264"),
    ("nvv4l2h265enc", "nvmm", "h265"),
    ("v4l2src", "", "plain h264 h265 other"),
    ("videotestsrc|ximagesrc", "", "plain"),
    ("videoflip|compositor", "plain", "plain"),
    ("ximagesink|xvimagesink|kmssink", "plain", ""),
    ("x264enc", "plain", "h264 avc"),
    ("openh264enc", "plain", "h264"),
    ("x265enc", "plain", "h265"),
    ("jpegenc|pngenc|vp8enc|vp9enc|theoraenc|avenc_mpeg4", "plain", "other"),
    ("jpegdec|pngdec", "other", "plain"),
    ("avdec_h264|openh264dec", "h264", "plain"),
    ("avdec_h265", "h265", "plain"),
    ("h264parse", "h264", "h264 avc"),
    ("h265parse", "h265", "h265 hvc"),
    ("rtph264pay", "h264", "rtp"),
    ("rtph265pay", "h265", "rtp"),
    ("rtph264depay", "rtp", "h264 avc"),
    ("rtph265depay", "rtp", "h265 hvc"),
    ("rtspsrc", "", "rtp"),
    ("qtmux|matroskamux", "avc hvc plain other", ""),
    ("mp4mux|flvmux", "avc hvc other", ""),
)


def ports_of(factory: str) -> Ports:
    row = next((row[1:] for row in _ROWS if re.fullmatch(row[0], factory)), ())
    return Ports(*(frozenset(_NAMES[word] for word in side.split()) for side in row))


def bridge(gives: frozenset[str], takes: frozenset[str]) -> str:
    """What belongs between two elements that have nothing in common."""
    if gives & _RAW and takes & _RAW:
        return "put nvvideoconvert between them"
    if gives <= _RAW:
        return "put an encoder and its parser between them"
    if gives == {_NAMES["rtp"]}:
        return "put a depayloader, such as rtph264depay, and its parser between them"
    if takes <= _RAW:
        return "put a decoder, such as nvv4l2decoder, between them"
    if any(f"parsed {codec}" in takes for codec in gives):
        return "put h264parse or h265parse between them"
    return "use elements of one codec"
