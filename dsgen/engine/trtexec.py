"""The trtexec back end. An unknown flag is fatal to it, so the flags follow its version."""

import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from dsgen.deepstream.releases import Version, dotted
from dsgen.engine.child import OnLine, ask, follow
from dsgen.engine.request import BuildRequest, CannotBuildHere
from dsgen.model.engine_file.header import copy_engine
from dsgen.model.info import ModelInfo, ShapeRange
from dsgen.model.tensors import TensorInfo
from dsgen.shapes import size_text

TARGET_PLACES = ("/usr/src/tensorrt/bin/trtexec", "/opt/tensorrt/bin/trtexec")
USUAL_PLACES = TARGET_PLACES
"""Where this machine is searched, besides its PATH."""
FLAG_CHANGES = ((7, 0), (8, 0), (8, 4), (8, 5), (8, 6), (10, 0), (11, 0))
"""The versions at which `build_flags` changes."""
_OLD_WORKSPACE_MIB = 1024  # an old trtexec's own default is 16, too little for most models
_ONE_RUN = ("--iterations=1", "--duration=0", "--warmUp=0")
_LEAVE_IT = "let nvinfer build the engine at its first start"

_BINDING = re.compile(
    r"(input|output) binding for (.+) (?:with dimensions ([\dx]*\d)|is dynamic)", re.IGNORECASE
)
_PROFILE = re.compile(r"Model input (.+) \(profile 0\): min=([\dx]+), opt=([\dx]+), max=([\dx]+)")
_DYNAMIC = re.compile(r"Dynamic dimensions required for input|Shape missing for input")


@dataclass(frozen=True)
class Trtexec:
    path: Path
    version: Version

    def __str__(self) -> str:
        return f"trtexec of TensorRT {dotted(self.version)}"

    def build(self, request: BuildRequest, on_line: OnLine) -> bool:
        command = [str(self.path), *build_flags(request, self.version)]
        on_line(shlex.join(command))
        return follow(command, on_line, request.seconds)

    def run(
        self, request: BuildRequest, inputs: Mapping[str, Path], result: Path, on_line: OnLine
    ) -> bool:
        """The files are in one folder, whose name may hold what trtexec takes for a separator."""
        files = {name: path.name for name, path in inputs.items()}
        request = replace(request, engine=request.engine.absolute())
        command = [str(self.path.absolute()), *run_flags(request, self.version, files, result.name)]
        return follow(command, on_line, request.seconds, folder=result.parent)

    def load(self, offline: ModelInfo, gpu: int = 0) -> ModelInfo | None:
        """trtexec names an engine's tensors only while it runs it."""
        flags = [f"--device={gpu}", *_ONE_RUN]
        if self.version >= (10,):
            flags.append("--dumpOptimizationProfile")
        with tempfile.TemporaryDirectory() as folder:
            engine = offline.path
            if offline.engine and offline.engine.prefix_length:
                copy_engine(offline.path, engine := Path(folder, "plain.engine"))
            status, output = ask([str(self.path), f"--loadEngine={engine}", *flags])
        return None if status else _described(output, offline)


def run_flags(
    request: BuildRequest, version: Version, inputs: Mapping[str, str], output: str
) -> list[str]:
    """To run an engine once at its full batch. `inputs` and `output` are names of files."""
    flags = [f"--loadEngine={request.engine}", f"--exportOutput={output}"]
    for flag, values in ("--shapes", _shapes(request, "max")), ("--loadInputs", inputs):
        flags += _per_layer(flag, (7,), values, version)
    flags += _device_flags(request, version) + ["--includeDataTransfers"] * (version >= (11,))
    return [*flags, *_ONE_RUN]


def find_trtexec() -> Trtexec | None:
    for place in filter(None, (os.environ.get("TRTEXEC"), "trtexec", *USUAL_PLACES)):
        if path := shutil.which(place):
            output = ask([path, "--help"])[1]
            if "TensorRT.trtexec" in output or "[TensorRT v" in output:
                found = re.search(r"\[TensorRT v(\d+)\]", output)  # the banner has one since 8.0
                return Trtexec(Path(path), banner_version(int(found[1])) if found else (7,))
    return None


def banner_number(version: Version) -> int:
    """8.6.1 as trtexec's banner spells it, 8601; from 10 on the minor version has two digits."""
    major, minor, patch = (*version, 0, 0)[:3]
    return major * (10000 if major >= 10 else 1000) + minor * 100 + patch


def banner_version(number: int) -> Version:
    major, rest = divmod(number, 10000 if number >= 100000 else 1000)
    return major, *divmod(rest, 100)


def build_flags(request: BuildRequest, version: Version) -> list[str]:
    flags = [f"--onnx={request.onnx}", f"--saveEngine={request.engine}"]
    for kind in () if request.static else ("min", "opt", "max"):
        flags += _per_layer(f"--{kind}Shapes", (7,), _shapes(request, kind), version)
    flags += _precision_flags(request, version)
    devices = {name: device.upper() for name, device in request.layer_devices.items()}
    flags += _per_layer("--layerDeviceTypes", (8, 6), devices, version)
    flags += _device_flags(request, version)
    if version < (8,):
        flags.append("--explicitBatch")
    elif request.timing_cache:
        flags.append(f"--timingCacheFile={request.timing_cache}")
    if version < (8, 5):
        flags.append(f"--workspace={request.workspace_mib or _OLD_WORKSPACE_MIB}")
    elif request.workspace_mib:
        flags.append(f"--memPoolSize=workspace:{request.workspace_mib}")
    return [*flags, "--skipInference" if version >= (8, 6) else "--buildOnly"]


def _device_flags(request: BuildRequest, version: Version) -> list[str]:
    flags = [f"--device={request.gpu}"] if request.gpu else []
    if request.dla is not None:
        flags += [f"--useDLACore={request.dla}", "--allowGPUFallback"]
    plugin_flag = "--staticPlugins" if version >= (8, 6) else "--plugins"
    return flags + [f"{plugin_flag}={library}" for library in request.plugins]


def _shapes(request: BuildRequest, kind: str) -> dict[str, str]:
    return {name: size_text(getattr(each, kind)) for name, each in request.profile.items()}


def _precision_flags(request: BuildRequest, version: Version) -> list[str]:
    request.check_types(version)
    if request.is_strongly_typed(version):
        return [] if version >= (11,) else ["--stronglyTyped"]
    flags = ["--fp16"] * request.fp16 + ["--int8"] * request.int8
    if request.calibration:
        flags.append(f"--calib={request.calibration}")
    if layers := _per_layer("--layerPrecisions", (8, 4), request.layer_precisions, version):
        flags += ["--precisionConstraints=obey", *layers]
    if formats := ",".join(request.output_formats.values()):
        known = formats if version >= (10,) else formats.replace("int64", "int32")
        flags.append(f"--outputIOFormats={known}")
    return flags


def _per_layer(flag: str, since: Version, values: Mapping[str, str], version: Version) -> list[str]:
    if values and version < since:
        raise CannotBuildHere(
            f"trtexec before {dotted(since)} has no {flag}, which `layer-device-precision` needs",
            _LEAVE_IT,
        )
    items = []
    for name, value in values.items():
        if "," in name or "'" in name:
            cause = f"trtexec cannot address {name!r}, because its name has a comma or a quote"
            raise CannotBuildHere(cause, f"rename it, or {_LEAVE_IT}")
        # trtexec 7.0 ends a name at its first colon, as in TensorFlow's `input:0`.
        items.append(f"'{name}':{value}" if version < (8,) and ":" in name else f"{name}:{value}")
    return [f"{flag}={','.join(items)}"] if items else []


def _described(output: str, offline: ModelInfo) -> ModelInfo | None:
    """trtexec prints no types, and only one run's shapes. The engine file supplies the rest."""
    bindings = [(kind.lower(), name, _dims(text)) for kind, name, text in _BINDING.findall(output)]
    if not bindings or offline.engine is None:
        return None
    printed = {name: ShapeRange(*map(_dims, rest)) for name, *rest in _PROFILE.findall(output)}
    facts = replace(offline.engine, read_with="trtexec")
    if {name for _, name, _ in bindings} == {t.name for t in offline.inputs + offline.outputs}:
        return replace(offline, engine=replace(facts, profile={**facts.profile, **printed}))
    if printed:
        batch_varies = any(shapes.min[0] != shapes.max[0] for shapes in printed.values())
    else:
        batch_varies = _DYNAMIC.search(output) is not None

    def tensors(wanted: str) -> tuple[TensorInfo, ...]:
        return tuple(
            TensorInfo(name, None, (None if batch_varies else dims[0], *dims[1:]) if dims else None)
            for kind, name, dims in bindings
            if kind == wanted
        )

    facts = replace(facts, profile=printed)
    return replace(offline, inputs=tensors("input"), outputs=tensors("output"), engine=facts)


def _dims(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", text)))
