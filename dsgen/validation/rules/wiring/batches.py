"""DS80x: the sources against the batch sizes, which nothing in DeepStream compares."""

from collections.abc import Iterator

from dsgen.deepstream.topology import GIES, MUXERS
from dsgen.findings import Finding
from dsgen.validation.rules.infer.hardware import large_frames
from dsgen.validation.wiring import InferElement, Wiring


def muxer_batch(wiring: Wiring) -> Iterator[Finding]:
    for muxer in wiring.topology.of("nvstreammux"):
        own = muxer.number("batch-size")
        if own is not None and muxer.sources and own != muxer.sources:
            message = f"the muxer's `batch-size` is {own} but {_there_are(muxer.sources)}"
            yield muxer.place("batch-size").warning("DS805", message, f"set it to {muxer.sources}")


def muxer_size(wiring: Wiring) -> Iterator[Finding]:
    for muxer in wiring.topology.of("nvstreammux"):
        # deepstream-app's batch is held against its sources.
        needed = ("width", "height", *["batch-size"] * wiring.topology.is_program)
        absent = [key for key in needed if muxer.value(key, 0) == 0]
        if absent and not wiring.topology.is_new_muxer(muxer):
            message = f"the muxer has no `{absent[0]}`, without which it does not start"
            help = f"set `{'`, `'.join(absent)}`; only with USE_NEW_NVSTREAMMUX=yes it needs none"
            yield muxer.place(absent[0]).warning("DS813", message, help)


def primary_batch(wiring: Wiring) -> Iterator[Finding]:
    for gie in wiring.gies.values():
        muxer, size = wiring.topology.muxer_of(gie.element), gie.value("batch-size")
        if muxer is None or size is None or not gie.is_on_frames:
            continue
        own = muxer.number("batch-size")
        frames = muxer.sources or (own if wiring.topology.is_program else None)
        engine = gie.subject.loaded_engine if gie.subject else None
        is_forced = engine is not None and engine.batch is not None and engine.batch.min == size
        if frames and size < frames:
            loss = "each batch is split into several slower calls"
        elif frames and size > frames and not is_forced and own != size and _is_unplanned(gie):
            loss = "the engine is tuned for a batch that never comes"
        else:
            continue
        why = _there_are(frames) if muxer.sources else f"the muxer's is {frames}"
        message = f"the primary's `batch-size` is {size} but {why}, so {loss}"
        help = f"set `batch-size={frames}` in {gie.element.name}, with an engine to match"
        # In a program the mistake is as likely the muxer's, and the config may serve others.
        is_unset = wiring.topology.is_program and "batch-size" not in gie.element.properties
        at = gie.element.place("config-file-path").about("batch-size") if is_unset else None
        yield (at or gie.config.at("batch-size")).warning("DS806", message, help)


def frames_for_the_vic(wiring: Wiring) -> Iterator[Finding]:
    for gie in wiring.gies.values():
        if gie.subject and gie.is_on_frames and (frame := wiring.frame_of(gie.element)):
            yield from large_frames(gie.subject, frame)


def no_muxer(wiring: Wiring) -> Iterator[Finding]:
    topology = wiring.topology
    for element in topology.of(*GIES, "nvtracker"):
        before = topology.upstream(element)
        origins = [other for other in before if not topology.before[other]]
        is_plain = all(e.factory and e.factory not in MUXERS and not e.is_open for e in before)
        if origins and is_plain and all(origin.factory in _SOURCES for origin in origins):
            message = f"{element.name} gets frames that have not passed through a muxer"
            yield element.at.error(
                "DS813", message, "put nvstreammux before it, even for one source"
            )
            return


def _there_are(sources: int) -> str:
    return "there is 1 source" if sources == 1 else f"there are {sources} sources"


_SOURCES = (
    *("filesrc", "multifilesrc", "rtspsrc", "udpsrc", "v4l2src", "videotestsrc", "uridecodebin"),
    *("nvarguscamerasrc", "nvv4l2camerasrc", "nvurisrcbin"),
)
"""Elements whose frames surely have no metadata."""


def _is_unplanned(gie: InferElement) -> bool:
    """`--max-sources` makes a batch for sources that come later."""
    made = gie.subject and gie.subject.disk.manifest(gie.config.source.folder)
    return bool(gie.subject) and not (made and made.plan.get("batch") == gie.value("batch-size"))
