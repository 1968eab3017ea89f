"""The pipeline that deepstream-app builds from its config."""

from itertools import pairwise

from dsgen.deepstream.app.config import AppConfig, Section
from dsgen.deepstream.app.keys import PRIMARY, SECONDARY
from dsgen.deepstream.syntax.document import Group
from dsgen.deepstream.topology import Assignment, Element, Topology
from dsgen.deepstream.vocabulary import SinkType, SourceType

_ORDER = {
    "pre-process": "nvdspreprocess",
    PRIMARY: "nvinfer",
    "tracker": "nvtracker",
    "secondary-pre-process": "nvdspreprocess",
    SECONDARY: "nvinfer",
    "nvds-analytics": "nvdsanalytics",
    "message-converter": "nvmsgconv",
    "tiled-display": "nvmultistreamtiler",
    "segvisual": "nvsegvisual",
    "osd": "nvdsosd",
}
_PROPERTIES = {"msg-conv-config": "config", "msg-conv-payload-type": "payload-type"}


def app_topology(app: AppConfig) -> Topology:
    """An element's place is its group's. Secondaries, which run side by side, are in a row."""
    group = Group("streammux", app.source.top.about("streammux"), [])
    muxer = _element(app, "nvstreammux", app.sections.get("streammux") or Section(None, group, {}))
    if imposed := app.imposed_batch:
        muxer.properties["batch-size"] = [Assignment(*imposed)]
    frames = imposed.value if imposed else app.source_count
    # A dewarper makes several surfaces of one frame.
    if isinstance(frames, int) and frames > 0 and not app.enabled("dewarper"):
        muxer.sources = frames
    chain = [muxer]
    for kind, factory in _ORDER.items():
        for section in _parents_first(app) if kind == SECONDARY else app.enabled(kind):
            is_triton = section.value("plugin-type") == 1
            chain.append(_element(app, "nvinferserver" if is_triton else factory, section))
    sources = [
        _element(app, "nvarguscamerasrc" if feed.value("type") == SourceType.CSI else "src", feed)
        for feed in app.feeds or ()
    ]
    elements, links = [*sources, *chain], [(source, muxer) for source in sources]
    links += pairwise(chain)
    for sink in app.enabled("sink"):
        ends = [_element(app, "fakesink" if sink.value("type") == SinkType.FAKE else "sink", sink)]
        if sink.value("type") == SinkType.BROKER and not sink.value("disable-msgconv"):
            ends.insert(0, _element(app, "nvmsgconv", sink))
        elements += ends
        links += pairwise([chain[-1], *ends])
    return Topology(app.source, elements, links)


def _parents_first(app: AppConfig) -> list[Section]:
    parents = {
        gie.value("gie-unique-id"): gie.value("operate-on-gie-id") for gie in app.secondaries
    }

    def depth(gie: Section) -> int:
        line = [gie.value("operate-on-gie-id")]
        while line[-1] in parents and parents[line[-1]] not in line:
            line.append(parents[line[-1]])
        return len(line)

    return sorted(app.secondaries, key=depth)


def _element(app: AppConfig, factory: str, section: Section) -> Element:
    settings = app.common_settings | dict(section.settings)
    properties = {_PROPERTIES.get(k, k): [Assignment(*s)] for k, s in settings.items()}
    return Element(factory, f"[{section.group.name}]", section.group.at, properties)
