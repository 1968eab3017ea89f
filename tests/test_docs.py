"""The manual's commands are run, and print what the manual shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import dsgen
from dsgen.cli import COMMANDS
from samples.make_model import make
from tests.support import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def run_session(page, folder):
    (folder / "samples").symlink_to(ROOT / "samples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    steps = re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]
    assert steps
    for step in steps:
        command, *shown = step.splitlines()
        result = subprocess.run(
            command,
            shell=True,
            cwd=folder,
            env={**os.environ, "PATH": path},
            capture_output=True,
            text=True,
        )
        status = int(any(line.startswith("error") for line in shown))
        assert result.returncode == status, f"{command}\n{result.stdout}{result.stderr}"
        assert [line for line in shown if line not in result.stdout.splitlines()] == []


def test_the_readme(tmp_path, no_tensorrt):
    if Path("/opt/nvidia/deepstream").exists() or Path("/usr/src/tensorrt").exists():
        pytest.skip("the README shows a machine without DeepStream and TensorRT")
    run_session(ROOT / "README.md", tmp_path)


def test_the_tutorial(tmp_path, standin, monkeypatch, capsys):
    builds = standin("10.3.0")
    run_session(ROOT / "docs/tutorial.md", tmp_path)
    assert {build["maxShapes"] for build in builds()} == {"images:2x3x96x160"}
    monkeypatch.chdir(tmp_path)
    exec(blocks(ROOT / "docs/tutorial.md", "python")[0], {})
    assert float(capsys.readouterr().out) == pytest.approx(1)


def test_the_python_example(tmp_path, monkeypatch, capsys, no_tensorrt):
    monkeypatch.chdir(tmp_path)
    make("colours.onnx")
    exec(blocks(ROOT / "docs/commands.md", "python")[0], {})
    assert (
        "classification out/colours.onnx_b4_gpu0_fp16.engine not built" in capsys.readouterr().out
    )


def test_the_recipe_example(tmp_path):
    make(tmp_path / "detector.onnx", "detector").with_suffix(".names").write_text(
        "person\ncar\nbus"
    )
    make(tmp_path / "colours.onnx")
    (tmp_path / "dsgen.ini").write_text(blocks(ROOT / "docs/projects.md", "ini")[0])
    assert dsgen.generate(tmp_path / "dsgen.ini", engine="skip").sources == 2
    assert "uri=file://videos/take%20%232.mp4" in (tmp_path / "deepstream_app.txt").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_the_api_a_function(cli, command):
    assert re.search(r"Examples?:\n.*dsgen ", cli(command, "--help").stdout)
    assert getattr(dsgen, command).__doc__
