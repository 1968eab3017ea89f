"""DS107 and DS816: hardware that the target lacks, and frames in another GPU's memory."""

from collections.abc import Iterator

from dsgen.deepstream.syntax.document import Place
from dsgen.deepstream.topology import MUXERS, Element
from dsgen.deepstream.vocabulary import SinkType, SourceType
from dsgen.findings import Finding
from dsgen.validation.wiring import Wiring

_ON_ONE_GPU = (0, 2)
"""Of `nvbuf-memory-type`: the default, and CUDA's device memory."""
_SURFACE_ARRAY = 4
_DECODE = ("src", "nvv4l2decoder", "nvurisrcbin")
_CHECK_THE_GPU = ("nvinfer", "nvinferserver", "nvtracker", "nvdspreprocess")
_DRAW = ("nvmultistreamtiler", "nvdsosd")  # whose source is closed, in whole or in part
_MOVES_FRAMES = "nvdsxfer"
_MAKE_FRAMES = (*MUXERS, "nvvideoconvert", "nvmultistreamtiler", "nvdewarper", _MOVES_FRAMES, "")


def gpus(wiring: Wiring) -> Iterator[Finding]:
    topology, told = wiring.topology, set[Element]()
    for element in topology.of(*_CHECK_THE_GPU, *_DRAW):
        makers = [e for e in topology.upstream(element, _MAKE_FRAMES) if e.factory in _MAKE_FRAMES]
        if len(makers) != 1 or makers[0].factory in ("", _MOVES_FRAMES) or makers[0] in told:
            continue
        if topology.is_new_muxer(makers[0]):
            continue
        maker, (own, at) = makers[0], _gpu_of(wiring, element)
        theirs = maker.number("gpu-id", 0)
        if None in (own, theirs) or own == theirs:
            continue
        if own == 0 and "gpu-id" not in at.source.line(at.line):  # the line to look at sets a GPU
            at = maker.place("gpu-id")
        if maker.number("nvbuf-memory-type", 0) in _ON_ONE_GPU:
            message = f"{element.name} runs on GPU {own}, and gets frames in the memory of GPU "
            message += f"{theirs} from {maker.name}"
            help = f"give both one `gpu-id`, or set `nvbuf-memory-type=3` in {maker.name}"
            yield at.fault(element.role not in _DRAW, "DS816", message, help)
            told |= {maker, element}


def decoders(wiring: Wiring) -> Iterator[Finding]:
    topology = wiring.topology
    for muxer in topology.of("nvstreammux"):
        own = None if topology.is_new_muxer(muxer) else muxer.number("gpu-id", 0)
        for maker in topology.upstream(muxer, (*_DECODE, *_MAKE_FRAMES)):
            theirs = maker.number("gpu-id", 0)
            is_shared = any(
                maker.number(k, 0) != 0 for k in ("cudadec-memtype", "nvbuf-memory-type")
            )
            is_camera = maker.value("type") == SourceType.USB and not topology.is_program
            is_decoder = maker.factory in _DECODE and not (is_shared or is_camera)
            if is_decoder and None not in (own, theirs) and own != theirs:
                message = f"{maker.name} decodes on GPU {theirs}, and {muxer.name} is on GPU {own}"
                help = "give both one `gpu-id`, or set `cudadec-memtype=2` for unified memory"
                yield (maker if theirs else muxer).place("gpu-id").warning("DS816", message, help)
                break


def other_platform(wiring: Wiring) -> Iterator[Finding]:
    """Only for a platform that the user has named."""
    platform, is_app = wiring.context.platform, not wiring.topology.is_program
    for element in wiring.topology.elements:
        is_sink = is_app and element.factory == "sink"
        if platform == "dgpu" and is_sink and element.value("type") == SinkType.OVERLAY:
            yield element.place("type").error("DS107", "only a Jetson has this sink", "use 2")
        if platform == "dgpu" and element.value("nvbuf-memory-type") == _SURFACE_ARRAY:
            message = "only a Jetson has this kind of memory"
            yield element.place("nvbuf-memory-type").error("DS107", message, "use 0")
            return
        if platform == "jetson" and (gpu := _gpu_of(wiring, element))[0]:
            yield gpu[1].error("DS107", "a Jetson has only GPU 0", "set every `gpu-id` to 0")
            return


def _gpu_of(wiring: Wiring, element: Element) -> tuple[int | None, Place]:
    if gie := wiring.gies.get(element):
        return gie.value("gpu-id"), gie.config.at("gpu-id")
    plugin = next((p for p in wiring.of("preprocess") if p.element is element), None)
    if plugin and (section := plugin.section("property")) and "gpu-id" in section.settings:
        return section.value("gpu-id"), section.at("gpu-id")
    is_unread = element.role in _CHECK_THE_GPU and element.role != "nvtracker" and plugin is None
    has_property = wiring.topology.is_program or plugin is None
    gpu = None if is_unread else element.number("gpu-id", 0) if has_property else 0
    return gpu, element.place("gpu-id")
