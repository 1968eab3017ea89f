"""What NVIDIA ships with each release of DeepStream, besides TensorRT."""

from typing import NamedTuple

from dsgen.deepstream.releases import Release, Version


class Platform(NamedTuple):
    jetpack: str
    l4t: int
    """The major version of Jetson Linux in that JetPack."""
    dgpu_cuda: Version
    jetson_cuda: Version
    python: Version


_PLATFORMS: dict[Version, Platform] = {
    (5, 0): Platform("4.4", 32, (10, 2), (10, 2), (3, 6)),
    (5, 1): Platform("4.5.1", 32, (11, 1), (10, 2), (3, 6)),
    (6, 0): Platform("4.6", 32, (11, 4), (10, 2), (3, 6)),
    (6, 0, 1): Platform("4.6.4", 32, (11, 4), (10, 2), (3, 6)),
    (6, 1): Platform("5.0.1 DP", 34, (11, 6), (11, 4), (3, 8)),
    (6, 1, 1): Platform("5.0.2", 35, (11, 7), (11, 4), (3, 8)),
    (6, 2): Platform("5.1", 35, (11, 8), (11, 4), (3, 8)),
    (6, 3): Platform("5.1.2", 35, (12, 1), (11, 4), (3, 8)),
    (6, 4): Platform("6.0 DP", 36, (12, 2), (12, 2), (3, 10)),
    (7, 0): Platform("6.0", 36, (12, 2), (12, 2), (3, 10)),
    (7, 1): Platform("6.1", 36, (12, 6), (12, 6), (3, 10)),
    (8, 0): Platform("7.0", 38, (12, 8), (13, 0), (3, 12)),
    (9, 0): Platform("7.1", 38, (13, 1), (13, 0), (3, 12)),
    (9, 1): Platform("7.2", 39, (13, 2), (13, 2), (3, 12)),
}


def platform_of(release: Release) -> Platform | None:
    return _PLATFORMS.get(release.version)
