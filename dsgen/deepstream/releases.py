"""DeepStream's releases, and the TensorRT that comes with each."""

import re
from dataclasses import dataclass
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
    dgpu_tensorrt: Version
    jetson_tensorrt: Version
    dgpu_cuda: Version
    jetson_cuda: Version
    python: Version
    jetpack: str
    l4t: int
    """The major version of Jetson Linux in that JetPack. 0 where it is not known."""
    image: str
    """The tag of a container image with a compiler and trtexec."""
    pyds: str
    """The version and the Python of its wheel. 5.x brings its own pyds, and 9.x has none."""
    was_read: bool
    """Whether dsgen's facts were checked against its source."""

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
    skips_csv_comments = _Since(6, 4)
    counts_sensor_lists = _Since(8, 0)
    draws_on_gpu = _Since(7, 1)
    # The other elements
    sends_objects = reconnects_a_number_of_times = _Since(6, 0)
    pads_regions = _Since(6, 1)
    preprocesses_objects = _Since(6, 2)
    has_mqtt = tracks_with_onnx = _Since(6, 3)
    has_redis_password = preprocess_has_interval = _Since(8, 0)
    preprocesses_int64 = _Since(8, 0)  # 7.1's header was not read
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
    is_on_ghcr = _Since(9, 2)

    def __str__(self) -> str:
        return dotted(self.version)

    @property
    def has_dla(self) -> bool:
        """On a Jetson, TensorRT supports a DLA up to 10.7, and again from 11.4.1."""
        return not (10, 8) <= self.jetson_tensorrt < (11, 4, 1)

    @property
    def oldest_tensorrt(self) -> Version:
        """What a model must suit: major and minor version, of the platform with the older one."""
        return min(self.dgpu_tensorrt, self.jetson_tensorrt)[:2]

    def uses_tensorrt(self, version: Version) -> bool:
        """Whether some platform of this release comes with that major and minor version."""
        return version[:2] in (self.dgpu_tensorrt[:2], self.jetson_tensorrt[:2])


_TABLE = """
5.0   7.0     7.1.3   10.2 10.2 3.6  4.4      32 5.0.1-20.09-devel    -                  read
5.1   7.2.2   7.1.3   11.1 10.2 3.6  4.5.1    32 5.1-21.02-devel      -                  read
6.0   8.0.1   8.0.1   11.4 10.2 3.6  4.6      32 6.0-devel            1.1.0-py3-none     read
6.0.1 8.0.1   8.2.1   11.4 10.2 3.6  4.6.4    32 6.0.1-devel          1.1.1-py3-none     -
6.1   8.2.5   8.4.0   11.6 11.4 3.8  5.0.1_DP 34 6.1-devel            1.1.3-py3-none     read
6.1.1 8.4.1   8.4.1   11.7 11.4 3.8  5.0.2    35 6.1.1-devel          1.1.4-py3-none     read
6.2   8.5.2   8.5.2   11.8 11.4 3.8  5.1      35 6.2-devel            1.1.6-py3-none     read
6.3   8.5.3   8.5.2   12.1 11.4 3.8  5.1.2    35 6.3-triton-multiarch 1.1.8-py3-none     read
6.4   8.6.1   8.6.2   12.2 12.2 3.10 6.0_DP   36 6.4-triton-multiarch 1.1.10-py3-none    -
7.0   8.6.1   8.6.2   12.2 12.2 3.10 6.0      36 7.0-triton-multiarch 1.1.11-py3-none    -
7.1   10.3.0  10.3.0  12.6 12.6 3.10 6.1      36 7.1-triton-multiarch 1.2.0-cp310-cp310  -
8.0   10.9.0  10.13.2 12.8 13.0 3.12 7.0      38 8.0-triton-multiarch 1.2.2-cp312-cp312  read
9.0   10.14.1 10.13   13.1 13.0 3.12 7.1      38 9.0-triton-multiarch -                  read
9.1   10.16.0 10.16   13.2 13.2 3.12 7.2      39 9.1-triton-multiarch -                  read
9.2   10.16.0 10.16.1 -    -    -    -        0  9.2-triton-multiarch -                  -
"""
"""One row for each release, with the fields of `Release` in their order."""


def _release(row: str) -> Release:
    *versions, jetpack, l4t, image, pyds, read = (cell.strip("-") for cell in row.split())
    a, b, c, d, e, f = (tuple(map(int, filter(None, text.split(".")))) for text in versions)
    return Release(a, b, c, d, e, f, jetpack.replace("_", " "), int(l4t), image, pyds, bool(read))


RELEASES = tuple(map(_release, _TABLE.strip().split("\n")))
NEWEST_KNOWN = max(release for release in RELEASES if release.was_read)
"""The default. A later release is accepted, and judged as this one."""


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
