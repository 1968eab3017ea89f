"""What only a Jetson has, and what its DLA and its VIC cannot do."""

import math
from collections.abc import Iterator

from dsgen.deepstream.releases import RELEASES
from dsgen.findings import Finding
from dsgen.validation.rules.infer.inputs import picture_size
from dsgen.validation.subject import Subject

_HARDWARE = "scaling-compute-hw"
_GPU, _VIC = 1, 2
_LARGEST_FACTOR = _SMALLEST_SIDE = 16


def jetson_only(subject: Subject) -> Iterator[Finding]:
    config, element = subject.config, subject.instance.element
    if element and len(element.properties.get("config-file-path", ())) > 1:
        return  # a program may choose this config only on a Jetson
    if config[_HARDWARE] == _VIC:
        message = f"`{_HARDWARE}` is 2 (VIC), which nvinfer refuses except on a Jetson"
        if subject.platform == "dgpu":
            yield config.at(_HARDWARE).error("DS107", message, "use 0 or 1")
        elif not subject.context.platform:
            help = "use 0 or 1 on a PC or server; `--platform` names the target"
            yield config.at(_HARDWARE).note("DS107", message, help)
    if config["enable-dla"] and subject.platform == "dgpu":
        yield config.at("enable-dla").error("DS107", "only a Jetson has a DLA", "remove the key")
    elif config.dla_core is not None:
        yield from _dla(subject)


def _dla(subject: Subject) -> Iterator[Finding]:
    at, release, graph = subject.config.at("enable-dla"), subject.release, subject.graph
    if not release.has_dla:
        last = max(one for one in RELEASES if one.has_dla)
        message = f"the TensorRT of DeepStream {release} supports no DLA"
        help = f"use DeepStream {last} or older, or remove the key to run on the GPU"
        if subject.release_is_guess:
            yield at.note("DS215", message, "name the target's release with `--deepstream`")
        else:
            yield at.error("DS215", message, help)
    # Only a warning, since nvinfer lets TensorRT fall back to the GPU.
    if graph and graph.is_quantised and (release.has_dla or subject.release_is_guess):
        message = "the model has Q/DQ nodes, and a DLA takes INT8 only from a calibration cache"
        help = (
            "use the float model with `int8-calib-file` or in FP16, or remove the key for the GPU"
        )
        yield at.warning("DS418", message, help)


def small_objects(subject: Subject) -> Iterator[Finding]:
    size = _size_for_vic(subject)
    if size is None or subject.config["process-mode"] != 2:
        return
    for side, name in zip(size, ("height", "width"), strict=True):
        key, least = f"input-object-min-{name}", math.ceil(side / _LARGEST_FACTOR)
        if subject.config[key] < (least := max(least, _SMALLEST_SIDE)):
            message = f"a Jetson's VIC fails on an object whose {name} is below {least} pixels"
            help = f"set `{_HARDWARE}=1` for the GPU, or raise `{key}`"
            yield subject.config.at(_HARDWARE, key).warning("DS214", message, help)
            return


def large_frames(subject: Subject, frame: tuple[int, int]) -> Iterator[Finding]:
    """For a primary. `frame` is the muxer's height and width."""
    size = _size_for_vic(subject)
    if size is None:
        return
    factors = [side / whole for side, whole in zip(size, frame, strict=True)]
    factors = [min(factors)] if subject.config["maintain-aspect-ratio"] else factors
    if any(max(factor, 1 / factor) > _LARGEST_FACTOR for factor in factors):
        message = f"a Jetson's VIC scales by at most {_LARGEST_FACTOR}, and cannot make "
        message += f"{size[1]}x{size[0]} of the muxer's {frame[1]}x{frame[0]}"
        help, edit = f"set `{_HARDWARE}=1` for the GPU", subject.edit(_HARDWARE, _GPU)
        yield subject.config.at(_HARDWARE).error("DS214", message, help, edit)


def _size_for_vic(subject: Subject) -> tuple[int, int] | None:
    """The VIC is a Jetson's default."""
    config = subject.config
    uses_vic = subject.platform == "jetson" and config[_HARDWARE] != _GPU
    return picture_size(subject) if uses_vic and not config["input-tensor-from-meta"] else None
