"""Asking this machine what it has. Nothing is judged here."""

import platform
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from dsgen.deepstream.releases import (
    INSTALL_LINK,
    RELEASES,
    Release,
    Version,
    dotted,
    installed_release,
)
from dsgen.engine.backend import Backend, find_backend
from dsgen.engine.child import ask
from dsgen.version import __version__

DEEPSTREAM = Path(INSTALL_LINK)
JETSON_MODEL = Path("/proc/device-tree/model")
JETSON_RELEASE = Path("/etc/nv_tegra_release")
GET_TRTEXEC = "install libnvinfer-bin, or set TRTEXEC to the path of trtexec"
PLUGINS = (
    *("nvinfer", "nvstreammux", "nvvideoconvert", "nvv4l2decoder"),
    *("nvtracker", "nvmultistreamtiler", "nvdsosd", "h264parse"),
)


@dataclass(frozen=True, kw_only=True)
class Machine:
    """An empty version is one that could not be read."""

    gpus: tuple[str, ...] = ()
    driver: str | None = None
    driver_fault: str = ""
    """What nvidia-smi said, if it failed."""
    l4t: Version = ()
    release: Release | None = None
    app: str | None = None
    """The path of deepstream-app."""
    app_fault: str = ""
    """What it said, if it did not start."""
    driver_cuda: Version = ()
    """The newest CUDA that the driver can run."""
    cuda: Version = ()
    tensorrt: Version = ()
    """The one that deepstream-app loads."""
    backend: Backend | None = None
    missing_plugins: tuple[str, ...] | None = None
    """None where GStreamer could not be asked."""
    blacklist: tuple[str, ...] = ()

    @property
    def has_deepstream(self) -> bool:
        return bool(self.release or self.app)

    @property
    def versions(self) -> dict[str, str | None]:
        return {
            "dsgen": __version__,
            "python": platform.python_version(),
            "system": f"{platform.system()} {platform.machine()}",
            "gpu": ", ".join(self.gpus) or None,
            "driver": self.driver,
            "jetson_linux": dotted(self.l4t) or None,
            "driver_cuda": dotted(self.driver_cuda) or None,
            "cuda": dotted(self.cuda) or None,
            "tensorrt": dotted(self.tensorrt) or None,
            "builder": str(self.backend) if self.backend else None,
            "deepstream": str(self.release) if self.release else None,
        }


def in_deepstream(name: str) -> Path:
    return DEEPSTREAM / name


def survey() -> Machine:
    machine = _with_deepstream(_with_jetson(_with_driver(Machine())))
    machine = replace(machine, backend=find_backend(machine.release))
    return _with_plugins(machine) if machine.has_deepstream else machine


def _with_driver(machine: Machine) -> Machine:
    if not (program := shutil.which("nvidia-smi")):
        return machine
    status, text = ask([program, "--query-gpu=name,driver_version", "--format=csv,noheader"])
    rows = re.findall(r"(?m)^(.+), (\S+)$", text)
    if status or not rows:
        return replace(machine, driver_fault=text.strip().partition("\n")[0] or "it failed")
    return replace(machine, gpus=tuple(name for name, _ in rows), driver=rows[0][1])


def _with_jetson(machine: Machine) -> Machine:
    """Before JetPack 6 a Jetson has no nvidia-smi, and a container hides its device tree."""
    found = re.search(r"R(\d+) \(release\), REVISION: ([\d.]*\d)", _text(JETSON_RELEASE))
    module = _text(JETSON_MODEL).strip("\0\n")
    if not found and not re.search("NVIDIA|Jetson", module):
        return machine
    l4t = _numbers(f"{found[1]}.{found[2]}") if found else ()
    return replace(machine, l4t=l4t, gpus=(module,) if module else machine.gpus or ("Jetson",))


def _with_deepstream(machine: Machine) -> Machine:
    app = shutil.which("deepstream-app") or shutil.which(str(in_deepstream("bin/deepstream-app")))
    machine = replace(machine, app=app, release=installed_release())
    if app is None:
        return machine
    status, text = ask([app, "--version-all"])

    def version(title: str) -> Version:
        found = re.search(rf"{title}:? +(\d+(?:\.\d+)+)", text)
        return _numbers(found[1]) if found else ()

    running = [release for release in RELEASES if release.version <= version("SDK")]
    return replace(
        machine,
        release=max(running, default=machine.release),
        app_fault=(text.strip() or "it failed") if status else "",
        driver_cuda=version("CUDA Driver Version"),
        cuda=version("CUDA Runtime Version"),
        tensorrt=version("TensorRT Version"),
    )


def _with_plugins(machine: Machine) -> Machine:
    if not (program := shutil.which("gst-inspect-1.0")):
        return machine
    missing = tuple(name for name in PLUGINS if ask([program, name])[0])
    refused = re.findall(r"(?m)^ +(\S+\.so)$", ask([program, "-b"])[1]) if missing else []
    return replace(machine, missing_plugins=missing, blacklist=tuple(refused))


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(encoding="utf-8", errors="replace")
    return ""


def _numbers(text: str) -> Version:
    return tuple(map(int, re.findall(r"\d+", text)))
