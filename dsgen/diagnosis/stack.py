"""Whether the parts of a machine belong together."""

from collections.abc import Iterator

from dsgen.deepstream.releases import RELEASES, dotted
from dsgen.diagnosis.machine import GET_TRTEXEC, PLUGINS, Machine
from dsgen.diagnosis.report import Check, Status
from dsgen.engine.verdict import first_error

_NO_GPU = (
    "install NVIDIA's driver; a container needs `--gpus all`, and on a Jetson `--runtime nvidia`"
)
_NEEDS_APP = "deepstream-app, which reports it, did not run"


def judge(machine: Machine) -> tuple[Check, ...]:
    if not machine.has_deepstream:
        return tuple(_without_deepstream(machine))
    checks = _gpu, _driver, _deepstream, _cuda, _tensorrt, _builder, _plugins
    return tuple(check(machine) for check in checks)


def _without_deepstream(machine: Machine) -> Iterator[Check]:
    driver = machine.driver or (machine.l4t and f"Jetson Linux {dotted(machine.l4t)}")
    fault = machine.driver_fault and f"nvidia-smi says: {machine.driver_fault}"
    for name, part, lack in (
        ("gpu", ", ".join(machine.gpus), "no NVIDIA GPU was found"),
        ("driver", driver, fault or "no NVIDIA driver was found, so CUDA cannot run"),
        ("builder", machine.backend, "TensorRT is not installed"),
    ):
        yield Check(name, "passed", str(part)) if part else Check(name, "absent", lack)
    remedy = f"to run it here, {_for_this_jetson(machine)}" if machine.l4t else ""
    yield Check("deepstream", "absent", "DeepStream is not installed", remedy)


def _gpu(machine: Machine) -> Check:
    if machine.gpus:
        return Check("gpu", "passed", ", ".join(machine.gpus))
    if any(machine.driver_cuda):
        return Check("gpu", "warning", "CUDA has a driver, but nvidia-smi names no GPU", _NO_GPU)
    return Check("gpu", "failed", "no NVIDIA GPU was found", _NO_GPU)


def _driver(machine: Machine) -> Check:
    if machine.l4t:
        shown = f"Jetson Linux {dotted(machine.l4t)}"
        if not machine.release or machine.release.l4t in (0, machine.l4t[0]):
            return Check("driver", "passed", shown)
        detail = (
            f"{shown}, but DeepStream {machine.release} is for JetPack {machine.release.jetpack}"
        )
        return Check("driver", "failed", detail, _for_this_jetson(machine))
    if machine.driver:
        return Check("driver", "passed", machine.driver)
    if fault := machine.driver_fault:
        restart = "restart the machine: the driver was updated while the old one was loaded"
        remedy = restart if "mismatch" in fault else _NO_GPU
        return Check("driver", "failed", f"nvidia-smi says: {fault}", remedy)
    status: Status = "warning" if any(machine.driver_cuda) else "failed"
    return Check("driver", status, "nvidia-smi is not installed", _NO_GPU)


def _for_this_jetson(machine: Machine) -> str:
    fitting = [str(r) for r in RELEASES if r.l4t == machine.l4t[0]]
    among = f": one of {', '.join(fitting)}" if fitting else ""
    return f"install the DeepStream release of this JetPack{among}"


def _deepstream(machine: Machine) -> Check:
    if machine.app is None:
        remedy = "run DeepStream's install.sh, or use an image that has the samples"
        detail = f"{machine.release} is installed, but deepstream-app is not"
        return Check("deepstream", "failed", detail, remedy)
    if machine.app_fault:
        detail = f"deepstream-app does not start: {first_error(machine.app_fault)}"
        remedy = "install the packages that DeepStream's installation guide lists, then ldconfig"
        if "libcuda.so" in machine.app_fault:
            return Check("deepstream", "failed", detail, _NO_GPU)
        return Check("deepstream", "failed", detail, remedy).explained(machine.app_fault)
    if machine.release is None:
        remedy = f"install DeepStream {RELEASES[0]} or later"
        return Check("deepstream", "failed", "deepstream-app names no known release", remedy)
    return Check("deepstream", "passed", str(machine.release))


def _cuda(machine: Machine) -> Check:
    """Within one major version CUDA runs on an older driver, and programs on another CUDA."""
    if not any(machine.driver_cuda) and machine.driver_cuda:
        return Check("cuda", "failed", "CUDA finds no driver", _NO_GPU)
    if not machine.cuda or not machine.driver_cuda:
        return Check("cuda", "not run", _NEEDS_APP)
    shown = f"{dotted(machine.cuda)}, with a driver for up to {dotted(machine.driver_cuda)}"
    if machine.driver_cuda[0] < machine.cuda[0]:
        return Check("cuda", "failed", shown, f"install a driver for CUDA {dotted(machine.cuda)}")
    known = machine.release
    wanted = known and (known.jetson_cuda if machine.l4t else known.dgpu_cuda)
    if wanted and wanted != machine.cuda[:2]:
        detail = f"{shown}; DeepStream {machine.release} comes with {dotted(wanted)}"
        return Check("cuda", "warning", detail, f"if a step fails, install CUDA {dotted(wanted)}")
    return Check("cuda", "passed", shown)


def _tensorrt(machine: Machine) -> Check:
    if not machine.tensorrt or machine.release is None:
        return Check("tensorrt", "not run", _NEEDS_APP)
    release = machine.release
    if release.uses_tensorrt(machine.tensorrt):
        return Check("tensorrt", "passed", dotted(machine.tensorrt))
    wanted = dotted((release.jetson_tensorrt if machine.l4t else release.dgpu_tensorrt)[:2])
    detail = f"{dotted(machine.tensorrt)}, but DeepStream {release} comes with {wanted}"
    if str(machine.tensorrt[0]) == wanted.partition(".")[0]:
        return Check("tensorrt", "warning", detail, f"if a step fails, install TensorRT {wanted}")
    return Check("tensorrt", "failed", detail, f"install TensorRT {wanted}")


def _builder(machine: Machine) -> Check:
    if machine.backend is None:
        detail = "no trtexec, so only nvinfer can build engines"
        return Check("builder", "warning", detail, GET_TRTEXEC)
    pairs = zip(machine.backend.version[:2], machine.tensorrt, strict=False)
    if any(builds != loads for builds, loads in pairs):
        detail = f"{machine.backend}, but DeepStream loads TensorRT {dotted(machine.tensorrt)}"
        return Check("builder", "failed", detail, "set TRTEXEC to the trtexec of that version")
    return Check("builder", "passed", str(machine.backend))


def _plugins(machine: Machine) -> Check:
    if machine.missing_plugins is None:
        remedy = "install gstreamer1.0-tools"
        return Check("plugins", "not run", "gst-inspect-1.0 is not installed", remedy)
    if not machine.missing_plugins:
        return Check("plugins", "passed", ", ".join(PLUGINS))
    detail = f"GStreamer lacks {', '.join(machine.missing_plugins)}"
    remedy = "run DeepStream's install.sh"
    if machine.blacklist:
        detail += f", and could not load {', '.join(machine.blacklist)}"
        remedy = "run `ldd` on those files, and install what they lack"
    elif machine.missing_plugins == ("h264parse",):
        remedy = "install gstreamer1.0-plugins-bad"
    return Check("plugins", "failed", detail, f"{remedy}; then delete ~/.cache/gstreamer-1.0")
