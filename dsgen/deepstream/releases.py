"""DeepStream's releases, and the TensorRT that comes with each."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from dsgen.decision import Decision
from dsgen.errors import DsgenError

INSTALL_ROOT = Path("/opt/nvidia/deepstream")
INSTALL_LINK = "/opt/nvidia/deepstream/deepstream"
"""Every release links this path to its own folder."""

Version = tuple[int, ...]


class _Since:
    """What is true of every release from this version on."""

    def __init__(self, *version: int) -> None:
        self._first = version

    def __get__(self, release: "Release", owner: type) -> bool:
        return release.version >= self._first


@dataclass(frozen=True, order=True)
class Release:
    """It answers questions, so that no other module compares versions."""

    version: Version
    dgpu_tensorrt: Version = field(compare=False)
    jetson_tensorrt: Version = field(compare=False)

    # TensorRT
    has_tensorrt_8 = _Since(6, 0)
    gathers_in_a_batch = _Since(6, 1)
    builds_layers_in_fp32 = _Since(6, 1, 1)
    takes_layer_precision_as_hint = _Since(7, 1)
    has_int64 = drops_implicit_batch = _Since(7, 1)
    # nvinfer
    feeds_nhwc = pads_both_sides = fills_small_batches = takes_tensor_meta = _Since(6, 0)
    parses_missing_paths = forces_nms = _Since(6, 0)
    reads_yaml = _Since(6, 1)
    crops_boxes = _Since(6, 2)
    has_best_mode = allows_colons_in_layer_names = has_new_resnet_names = _Since(6, 4)
    takes_thin_objects = _Since(6, 4)  # 16 pixels in 6.3's source, 1 in 7.0's; 6.4's was not read
    keeps_input_type = holds_int64 = holds_rank_1 = _Since(7, 1)
    holds_bytes = walks_maps_at_input_size = takes_segmentation_parser = _Since(8, 0)
    drops_old_resnet_names = _Since(8, 0)
    turns_boxes = _Since(9, 0)
    # deepstream-app
    has_unified_tracker = _Since(6, 0)
    has_nvsort = has_multi_uri_source = _Since(6, 2)
    has_segvisual = _Since(6, 3)
    has_global_gpu = skips_csv_comments = _Since(6, 4)
    counts_sensor_lists = _Since(8, 0)
    draws_on_gpu = _Since(7, 1)
    # The other elements
    sends_objects = reconnects_a_number_of_times = _Since(6, 0)
    pads_regions = _Since(6, 1)
    preprocesses_objects = _Since(6, 2)
    has_mqtt = tracks_with_onnx = _Since(6, 3)
    has_redis_password = preprocess_has_interval = _Since(8, 0)
    # The Python bindings
    binds_analytics = _Since(5, 1)
    binds_infer_dims = _Since(6, 1, 1)
    binds_masks = _Since(6, 2)
    has_fixed_analytics_types = _Since(8, 0)
    has_service_maker_only = _Since(9, 0)
    binds_label_info = _Since(9, 2)
    # The container image
    is_past_ubuntu_18 = _Since(6, 1)
    lacks_codecs = _Since(6, 1, 1)
    has_multiarch_image = _Since(6, 3)
    is_on_ghcr = _Since(9, 2)

    def __str__(self) -> str:
        return dotted(self.version)

    @property
    def oldest_tensorrt(self) -> Version:
        """What a model must suit: major and minor version, of the platform with the older one."""
        return min(self.dgpu_tensorrt, self.jetson_tensorrt)[:2]

    def uses_tensorrt(self, version: Version) -> bool:
        """Whether some platform of this release comes with that major and minor version."""
        return version[:2] in (self.dgpu_tensorrt[:2], self.jetson_tensorrt[:2])


RELEASES = (
    Release((5, 0), (7, 0), (7, 1, 3)),
    Release((5, 1), (7, 2, 2), (7, 1, 3)),
    Release((6, 0), (8, 0, 1), (8, 0, 1)),
    Release((6, 0, 1), (8, 0, 1), (8, 2, 1)),
    Release((6, 1), (8, 2, 5), (8, 4, 0)),
    Release((6, 1, 1), (8, 4, 1), (8, 4, 1)),
    Release((6, 2), (8, 5, 2), (8, 5, 2)),
    Release((6, 3), (8, 5, 3), (8, 5, 2)),
    Release((6, 4), (8, 6, 1), (8, 6, 2)),
    Release((7, 0), (8, 6, 1), (8, 6, 2)),
    Release((7, 1), (10, 3, 0), (10, 3, 0)),
    Release((8, 0), (10, 9, 0), (10, 13, 2)),
    Release((9, 0), (10, 14, 1), (10, 13)),
    Release((9, 1), (10, 16, 0), (10, 16)),
    Release((9, 2), (10, 16, 0), (10, 16, 1)),
)
NEWEST_KNOWN = RELEASES[-2]
"""The newest release whose source was read. 9.2 is accepted, and judged as 9.1."""


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def release_named(text: str) -> Release:
    """The release for `7.1`, `7.1.0` or `8`."""
    if re.fullmatch(r"[0-9]{1,3}(\.[0-9]{1,3}){0,2}", text.strip()):
        version = (*map(int, text.split(".")), 0)
        for wanted in (version[:3], version[:2]):
            for release in RELEASES:
                if release.version == wanted:
                    return release
    raise DsgenError(
        f"unknown DeepStream release {text!r}", f"name one of {', '.join(map(str, RELEASES))}"
    )


def release_name(text: str) -> str:
    """The same as a parser of flags and keys, which raises ValueError."""
    try:
        return str(release_named(text))
    except DsgenError as error:
        raise ValueError(f"{error.cause}; {error.help}") from None


def installed_release() -> Release | None:
    version_file = INSTALL_ROOT / "deepstream" / "version"
    if not version_file.is_file():
        return None
    found = re.search(r"\d+\.\d+(\.\d+)?", version_file.read_text(errors="replace"))
    if not found:
        return None
    version = tuple(map(int, found[0].split(".")))
    return max((release for release in RELEASES if release.version <= version), default=None)


def choose_release(wanted: str | None) -> Decision[Release]:
    if wanted is not None:
        return Decision(release_named(wanted), "flag")
    if installed := installed_release():
        return Decision(installed, "machine", "installed here")
    return Decision(NEWEST_KNOWN, "assumed", "none is installed here, so the newest known")
