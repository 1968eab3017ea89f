"""Which release a set-up is judged for, and the edits that rest on it."""

import pytest

from dsgen import adopt, validate
from dsgen.deepstream.releases import release_named
from tests.validation.test_app_rules import KLT, TRACKER, write_app

# deepstream-app reads the first up to 6.2, and nvinfer the second up to 7.1.
OLD_KEYS = "enable-batch-process=1", "workspace-size=900"


def library(version):
    return TRACKER.replace("/deepstream/lib", f"/deepstream-{version}/lib")


def old_app(folder, version=None, **groups):
    tracker = {"ll_lib_file": library(version) if version else TRACKER, "enable_batch_process": 1}
    return write_app(folder, first={"workspace_size": 900}, tracker=tracker, **groups)


def fixed(folder, **options):
    """The releases, and those of the old keys that are left."""
    result = validate(folder.path, fix=True, **options)
    assert not any(finding.fixable for finding in result.findings)
    text = "".join(path.read_text() for path in folder.path.glob("*.txt"))
    return [one.value for one in result.releases], tuple(key for key in OLD_KEYS if key in text)


@pytest.mark.parametrize(
    ("version", "release", "left"),
    [
        ("6.2", "6.2", OLD_KEYS),
        ("6.1", "6.1", OLD_KEYS),
        ("7.1", "7.1", OLD_KEYS[1:]),
        ("8.0", "8.0", ()),
        (None, "9.1", OLD_KEYS),
        ("4.0", "9.1", OLD_KEYS),
    ],
)
def test_the_paths_name_the_release(folder, version, release, left):
    app = old_app(folder, version)
    assert fixed(folder) == ([release], left)
    assert not version or library(version) in app.read_text()


def test_a_named_release_is_an_upgrade(folder):
    app = old_app(folder, "6.2")
    assert fixed(folder, deepstream="8.0") == (["8.0"], ())
    assert TRACKER in app.read_text()


@pytest.mark.parametrize("sign", ["installed", "Dockerfile", "path"])
def test_signs_that_disagree_give_a_guess(folder, monkeypatch, sign):
    video = "file:///opt/nvidia/deepstream/deepstream-8.0/samples/streams/sample_720p.mp4"
    app = old_app(folder, "6.2", source0={"uri": video} if sign == "path" else {})
    if sign == "installed":
        release = release_named("8.0")
        monkeypatch.setattr("dsgen.deepstream.releases.installed_release", lambda: release)
    elif sign == "Dockerfile":
        folder.write("Dockerfile", "FROM nvcr.io/nvidia/deepstream:8.0-triton-multiarch")
    assert fixed(folder) == (["8.0"], OLD_KEYS)
    result = validate(app, diff=True)
    assert result.diff == "" and "DS305" in [finding.code for finding in result.findings]
    assert result.releases[0].is_guess and "6.2" in result.releases[0].reason


def test_comments_and_disabled_groups_name_no_release(folder):
    app = write_app(folder, tracker={"enable": 0, "ll_lib_file": library("5.0")})
    folder.write(app.name, f"# {library('5.1')}\n{app.read_text()}")
    assert validate(app).releases[0].origin == "assumed"


def test_a_programs_path_names_the_release_and_is_a_hint_for_its_neighbours(folder):
    folder.config(workspace_size=900)
    folder.write("run.sh", f"gst-launch-1.0 nvstreammux ! nvtracker ll-lib-file={library('8.0')}")
    assert [(r.value, r.is_guess) for r in validate(folder.path).releases] == [
        ("8.0", False),
        ("8.0", True),
    ]
    assert fixed(folder)[1] == OLD_KEYS[1:]


def test_a_config_that_two_releases_load_keeps_what_either_needs(folder):
    folder.write("new.txt", old_app(folder, "8.0").read_text())
    old_app(folder, "6.2")
    assert fixed(folder)[1] == OLD_KEYS
    assert OLD_KEYS[0] not in (folder.path / "new.txt").read_text()


def test_under_a_guess_only_what_suits_every_release_is_mended(folder):
    keys = {"uff_file": "old.uff", "intervall": 0}
    app = write_app(folder, first=keys, tracker={"ll_lib_file": KLT})
    diff = validate(app, diff=True).diff
    assert [line for line in diff.splitlines() if line[0] in "+-" and "=" in line] == [
        *("-intervall=0", "+interval=0")
    ]
    (finding,) = (f for f in validate(app).findings if f.code == "DS906")
    assert finding.help.startswith("only if it is for DeepStream 9.1")


def test_adopt_makes_the_same_choice(folder, tmp_path_factory):
    idle = {"enable": 0, "ll_lib_file": library("5.0")}
    video = "file:///opt/nvidia/deepstream/deepstream-6.2/samples/streams/sample_720p.mp4"
    app = write_app(folder, tracker=idle, source0={"uri": video}, secondary_gie0=None)
    result = adopt(app, tmp_path_factory.mktemp("new"), as_is=True, engine="skip")
    assert result.deepstream.value == "DeepStream 6.2"
