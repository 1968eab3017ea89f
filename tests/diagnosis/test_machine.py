"""`dsgen doctor` without a folder."""

import json
import re

import pytest

from dsgen.deepstream.releases import RELEASES, dotted
from dsgen.jobs.doctor import doctor
from tests.support import ROOT

MISMATCH = "echo Failed to initialize NVML: Driver/library version mismatch; exit 18"


def faults(checks):
    return {check.name: check.status for check in checks if check.status != "passed"}


def test_a_laptop_hears_what_is_absent_and_what_works(laptop, cli):
    result = cli("doctor")
    assert result.exit_code == 0
    assert re.findall(r"(?m)^absent +(\w+)", result.stdout) == [
        *("gpu", "driver", "builder", "deepstream")
    ]
    assert "Everything else works here" in result.stdout


def test_a_sound_machine(target, cli):
    target()
    result = cli("doctor", "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["ok"], report["bundle"]) == (0, True, [])
    assert {check["status"] for check in report["machine"]} == {"passed"}
    found = {"gpu": "Tesla T4", "driver": "560.35.03", "cuda": "12.6", "tensorrt": "10.3"}
    assert report["versions"].items() >= {**found, "deepstream": "7.1"}.items()


@pytest.mark.parametrize(
    ("machine", "expected", "remedy"),
    [
        ({"driver_cuda": "11.8"}, {"cuda": "failed"}, "a driver for CUDA 12.6"),
        ({"driver_cuda": "12.2"}, {}, ""),
        ({"cuda": "12.2"}, {"cuda": "warning"}, "install CUDA 12.6"),
        ({"tensorrt": "8.6", "trtexec": ["8.6.1"]}, {"tensorrt": "failed"}, "TensorRT 10.3"),
        ({"tensorrt": "10.7", "trtexec": ["10.7.0"]}, {"tensorrt": "warning"}, "TensorRT 10.3"),
        ({"trtexec": ["10.7.0"]}, {"builder": "failed"}, "set TRTEXEC"),
        ({"trtexec": None}, {"builder": "warning"}, "libnvinfer-bin"),
        ({"lacks": "nvinfer"}, {"plugins": "failed"}, "`ldd`"),
        ({"smi": MISMATCH}, {"gpu": "warning", "driver": "failed"}, "restart"),
        (
            {"smi": None, "driver_cuda": "0.0"},
            {"gpu": "failed", "driver": "failed", "cuda": "failed"},
            "--gpus all",
        ),
        (
            {"fault": "no-library"},
            {"deepstream": "failed", "cuda": "not run", "tensorrt": "not run"},
            "install",
        ),
    ],
)
def test_each_fault_comes_with_its_remedy(target, machine, expected, remedy):
    target(**machine)
    result = doctor()
    assert faults(result.machine) == expected
    assert remedy in " ".join(check.remedy for check in result.machine)
    assert result.ok == ("failed" not in expected.values())


@pytest.mark.parametrize(("l4t", "expected"), [(36, {}), (35, {"driver": "failed"})])
def test_a_jetson_is_held_against_its_jetpack(target, laptop, l4t, expected):
    target(smi=None)
    (laptop / "model").write_text("NVIDIA Jetson Orin Nano Developer Kit\0")
    (laptop / "nv_tegra_release").write_text(
        f"# R{l4t} (release), REVISION: 4.3, GCID: 38968081, BOARD: generic, EABI: aarch64\n"
    )
    result = doctor()
    assert faults(result.machine) == expected
    assert result.versions["gpu"] == "NVIDIA Jetson Orin Nano Developer Kit"
    assert result.versions["jetson_linux"] == f"{l4t}.4.3"
    assert ("6.1.1, 6.2, 6.3" in result.machine[1].remedy) == (l4t == 35)


def test_the_manuals_table_is_the_doctors():
    page = (ROOT / "docs/upgrade.md").read_text().replace("*", "")
    for release in RELEASES:
        if (known := release).l4t:
            jetson = release.jetson_tensorrt[:2], known.jetson_cuda
            versions = *jetson, release.dgpu_tensorrt[:2], known.dgpu_cuda, known.python
            cells = release, known.jetpack, known.l4t, *map(dotted, versions)
            assert f"| {' | '.join(map(str, cells))} |" in page
