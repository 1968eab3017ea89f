"""What is known of the machine that a set-up is judged for."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Literal, NamedTuple

from dsgen.deepstream.reader import System
from dsgen.validation.disk import Disk

if TYPE_CHECKING:
    from dsgen.model.info import ModelInfo
    from dsgen.prepare.measure import Measured

Platform = Literal["jetson", "dgpu"]
Measure = Callable[["ModelInfo"], "Measured"]


class Context(NamedTuple):
    disk: Disk
    release_is_guess: bool
    platform: Platform | None = None
    """As the user named it. The machine at hand says nothing about the target."""
    measure: Measure | None = None
    """Runs the user's reference for a model."""


def platform_shown_by(system: System) -> Platform | None:
    configs = [instance.config for instance in system.instances]
    if any(config["gpu-id"] > 0 for config in configs):
        return "dgpu"
    has_jetson_parts = any(c["scaling-compute-hw"] == 2 or c["enable-dla"] for c in configs)
    has_csi_camera = system.app and system.topology and system.topology.of("nvarguscamerasrc")
    return "jetson" if has_jetson_parts or has_csi_camera else None
