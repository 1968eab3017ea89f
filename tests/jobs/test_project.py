import csv
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

import dsgen
from dsgen.deepstream.releases import RELEASES
from tests.support import ROOT, SHARED, contents, needs_shared, read_config

SKIP = ("--engine", "skip")


@pytest.fixture
def project(cli, models):
    """A detector and a classifier on six sources, moved away from its models."""
    assert cli("init", "made", "blobs.onnx", "colours.onnx", "--sources", 6, *SKIP).exit_code == 0
    for path in [*models.glob("*.onnx"), *models.glob("*.names")]:
        path.unlink()
    return Path("made").rename("p")


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, 1))


@pytest.fixture
def no_rewrite(monkeypatch):
    return lambda: monkeypatch.setattr("dsgen.graph.rewrite.rewrite_graph", None)


def test_a_moved_project_is_wired_and_clean(cli, project):
    app = read_config("p/deepstream_app.txt")
    primary, secondary = (read_config(f"p/{n}/config_infer.txt") for n in ("blobs", "colours"))
    assert app["secondary-gie0"]["operate-on-gie-id"] == app["primary-gie"]["gie-unique-id"] == "1"
    assert app["streammux"]["batch-size"] == primary["property"]["batch-size"] == "6"
    for key in ("gie-unique-id", "operate-on-gie-id", "batch-size"):
        assert app["secondary-gie0"][key] == secondary["property"][key]
    assert (secondary["property"]["process-mode"], app["tracker"]["enable"]) == ("2", "1")
    assert (app["tiled-display"]["rows"], app["tiled-display"]["columns"]) == ("2", "3")
    assert "deepstream:9.1-triton-multiarch" in Path("p/Dockerfile").read_text()
    assert "*.engine" in Path("p/.gitignore").read_text()
    assert "./colours/build_engine.sh" in Path("p/README.md").read_text()
    assert cli("validate", "p", "--strict").exit_code == 0


def test_regenerating_changes_no_byte_and_rewrites_nothing(cli, project, no_rewrite):
    before = contents("p")
    no_rewrite()
    assert "nothing: p is up to date" in cli("p/dsgen.ini").stdout
    assert contents("p") == before


def test_the_source_count_reaches_every_place(cli, project, no_rewrite):
    no_rewrite()
    edit("p/dsgen.ini", "sources = 6", "sources = 2")
    result = cli("p/dsgen.ini", *SKIP)
    assert "blobs/config_infer.txt" in result.stdout
    app = read_config("p/deepstream_app.txt")
    assert (app["streammux"]["batch-size"], "source1" in app, "source2" in app) == (
        "2",
        True,
        False,
    )
    for name in ("config_infer.txt", "build_engine.sh", "dsgen.json"):
        text = Path("p/blobs", name).read_text()
        assert ("blobs.onnx_b2_gpu0_fp16.engine" in text, "_b6_" in text) == (True, False)


def test_thresholds_classes_and_passed_keys(cli, project, no_rewrite):
    no_rewrite()
    primary = (
        "threshold = 0.7\ninterval = 2\n[[[thresholds]]]\nBlue = 0.9\n[[[nvinfer]]]\ntopk = 5\n"
    )
    edit("p/dsgen.ini", "    [[colours]]", primary + "filter-out-class-ids = 0, 1\n[[colours]]")
    edit("p/dsgen.ini", "# classes = person, car", "classes = blue, red")
    assert cli("p/dsgen.ini", *SKIP).exit_code == 0
    config = read_config("p/blobs/config_infer.txt")
    assert (config["property"]["interval"], config["property"]["filter-out-class-ids"]) == (
        "2",
        "0;1",
    )
    assert {"pre-cluster-threshold": "0.7", "topk": "5"}.items() <= config[
        "class-attrs-all"
    ].items()
    assert config["class-attrs-2"] == {"pre-cluster-threshold": "0.9"}
    assert read_config("p/deepstream_app.txt")["secondary-gie0"]["operate-on-class-ids"] == "0;2"


def test_a_change_to_one_model_leaves_the_other_alone(project):
    edit("p/dsgen.ini", "# batch = 16", "std = 1, 2, 3")
    written = dsgen.generate("p/dsgen.ini", engine="skip").written
    assert set(written) - {"dsgen.json"} == {
        f"colours/{n}"
        for n in ("colours.onnx", "config_infer.txt", "dsgen.json", "test_outputs.json")
    }


def test_an_edited_file_is_not_overwritten_without_force(cli, project):
    edit("p/blobs/config_infer.txt", "topk=300", "topk=7")
    edit("p/README.md", "# A", "# My")
    assert "your version of blobs/config_infer.txt" in cli("p/dsgen.ini", *SKIP).stdout
    edit("p/dsgen.ini", "sources = 6", "sources = 2")
    before = contents("p")
    refused = cli("p/dsgen.ini", *SKIP)
    assert (refused.exit_code, contents("p")) == (1, before)
    assert "blobs/config_infer.txt must change" in refused.stderr
    assert cli("p/dsgen.ini", "--force", *SKIP).exit_code == 0
    assert "topk=300" in Path("p/blobs/config_infer.txt").read_text()


def test_a_failure_in_one_model_leaves_the_project_as_it_was(cli, project):
    edit("p/dsgen.ini", "sources = 6", "sources = 2")
    Path("p/originals/colours/colours.onnx").write_bytes(b"\x08\x07\x3a\x7f")
    before = contents("p")
    result = cli("p/dsgen.ini", "--force", *SKIP)
    assert (result.exit_code, contents("p")) == (1, before)
    assert (
        "[models] [[colours]]: p/originals/colours/colours.onnx: the ONNX file is cut"
        in result.stderr
    )


def test_a_model_that_leaves_the_recipe_leaves_the_folder(cli, project):
    Path("p/dsgen.ini").write_text(Path("p/dsgen.ini").read_text().partition("    [[colours]]")[0])
    assert cli("p/dsgen.ini", *SKIP).exit_code == 0
    assert not Path("p/colours").exists()
    assert Path("p/originals/colours/colours.onnx").exists()
    assert "tracker" not in read_config("p/deepstream_app.txt")


def test_all_errors_come_together(cli, project):
    edit("p/dsgen.ini", "sources = 6", "sources = six\ntraker = iou")
    Path("p/dsgen.ini").write_text(
        Path("p/dsgen.ini").read_text()
        + """classes = gren
        [[[nvinfer]]]
        batch-size = 3
        scaling-fliter = 1
        output-tensor-meta = maybe
        [[lost]]
        file = originals/blobs/blob.onnx
        parent = blob
        [[hen]]
        file = originals/blobs/blobs.onnx
        parent = egg
        [[egg]]
        file = originals/blobs/blobs.onnx
        parent = hen
        [[late]]
        file = originals/colours/colours.onnx
        parent = colours
        what is this
        """
    )
    before = contents("p")
    result = cli("p/dsgen.ini", *SKIP)
    assert (result.exit_code, contents("p")) == (1, before)
    for words in (
        "p/dsgen.ini: 12 problems",
        "[pipeline] sources: 'six' is not a whole number",
        "[pipeline] traker: unknown key; did you mean `tracker`?",
        "[models] [[colours]] classes: unknown class `gren`; did you mean `green`?",
        "[[[nvinfer]]] batch-size: dsgen writes this key itself: it must match the engine",
        "scaling-fliter: unknown nvinfer key; did you mean `scaling-filter`?",
        "[[[nvinfer]]] output-tensor-meta: ",
        "[[lost]] file: there is no file `originals/blobs/blob.onnx`; did you mean `blobs.onnx`?",
        "[[lost]] parent: unknown model `blob`; did you mean `blobs`?",
        "[[hen]] parent: `egg` leads into a cycle",
        "[[late]] parent: `colours` finds no objects",
        "not `key = value`",
    ):
        assert words in result.stderr


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("sources = 6", "Sources=6   # cameras").replace("[pipe", "[Pipe"),
        lambda text: text.replace("config_format = txt", "; a note\nconfig-format = 'TXT'"),
        lambda text: text.replace("originals/blobs/", "originals\\blobs\\").replace("    ", "\t"),
        lambda text: text.replace("# interval = 1", "interval ="),
    ],
)
def test_a_recipe_as_people_save_it(project, resave):
    Path("p/dsgen.ini").write_bytes(resave(Path("p/dsgen.ini").read_text()).encode())
    assert dsgen.generate("p/dsgen.ini").written == ()


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("cam = rtsp://me:s3#cret@cam/1", "put the value in quotes"),
        ("rtsp://me:s3cret@cam/1", ": not `key = value`"),
        ("rtsp://me:s3cret@cam/1?channel=2", "a URI needs a name"),
        ("cam = rtsp://me:s3cret@cam/1 ; the gate", "a comment starts with `#`"),
        ("cams = rtsp://me:s3cret@cam/1, rtsp://cam/2", "more than one URI"),
        ("cam = \u201crtsp://me:s3cret@cam/1\u201d", "something stands before the URI"),
    ],
)
def test_a_faulty_uri_is_refused_without_its_password(cli, project, line, words):
    edit("p/dsgen.ini", "# gate = rtsp://192.0.2.10/stream1", line)
    result = cli("p/dsgen.ini")
    assert (result.exit_code, words in result.stderr, "cret" in result.output) == (1, True, False)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text.encode("utf-16"), "save it as UTF-8"),
        (lambda text: text.replace("format = 1", "format = 2").encode(), "upgrade dsgen"),
        (lambda text: b"", "there is no model"),
        (lambda text: b"pipeline = 1\nmodels = 2\n[format]", "pipeline: a section belongs here"),
        (lambda text: text.replace("[[colours]]", "[[../x]]").encode(), "names the model's folder"),
        (lambda text: text.replace("[[colours]]", "[colours]").encode(), "unknown section"),
        (
            lambda text: text.replace("[models]", "[models]\nfile = a").encode(),
            "[models] file: a section belongs",
        ),
    ],
)
def test_a_recipe_that_cannot_be_used(cli, project, change, words):
    Path("p/dsgen.ini").write_bytes(change(Path("p/dsgen.ini").read_text()))
    result = cli("p/dsgen.ini")
    assert (result.exit_code, words in result.stderr) == (1, True)


def test_odd_paths_and_uris_pass_through_the_recipe(cli, models):
    Path("a, b; #c").mkdir()
    Path("a, b; #c/my names.txt").write_text("x\ny, z\nw\n")
    uri = "rtsp://me:p#s;s@cam/a,b"
    flags = (
        "--labels",
        "a, b; #c/my names.txt",
        "--source",
        uri,
        "--set",
        "faces.classes=y, z; w",
    )
    result = cli("init", "p", "blobs.onnx", "faces.onnx", *flags, *SKIP)
    app = read_config("p/deepstream_app.txt")
    assert app["source0"]["uri"] == "rtsp://me:p%23s%3Bs@cam/a,b"
    assert app["secondary-gie0"]["operate-on-class-ids"] == "1;2"
    assert not any(b"p#s" in data for name, data in contents("p").items() if name.endswith(".json"))
    assert "p#s" not in result.output


def test_a_model_named_like_a_project_s_file_gets_another_folder(models):
    Path("blobs.onnx").rename("Dockerfile.onnx")
    assert (
        dsgen.init("p", "Dockerfile.onnx", engine="skip").bundles[0].folder.name
        == "Dockerfile_model"
    )


def test_yaml_comes_from_the_same_plan(cli, project):
    as_txt = read_config("p/blobs/config_infer.txt")
    edit("p/dsgen.ini", "config_format = txt", "config_format = yaml")
    edit("p/dsgen.ini", "sources = 6", "")
    edit("p/dsgen.ini", "# desk = /dev/video0", "desk = /dev/video3\nclip = rtsp://cam/1")
    assert cli("p/dsgen.ini", *SKIP).exit_code == 0
    as_txt["property"].update(
        {"batch-size": "2", "model-engine-file": "blobs.onnx_b2_gpu0_fp16.engine"}
    )
    assert read_config("p/blobs/config_infer.yml") == as_txt
    camera, usb = csv.DictReader(Path("p/sources.csv").read_text().splitlines())
    assert (usb["type"], usb["camera-v4l2-dev-node"], camera["uri"]) == ("1", "3", "rtsp://cam/1")
    assert not list(Path("p").rglob("config_infer.txt")) + list(Path("p").glob("*_app.txt"))


@settings(max_examples=25)
@given(data=st.data())
def test_every_drawn_project_is_strict_clean(models, data):
    release = data.draw(st.sampled_from(RELEASES))
    chain = data.draw(st.lists(st.sampled_from(["blobs", "colours", "faces"]), max_size=3))
    sources = data.draw(st.integers(1, 40))
    result = dsgen.init(
        "made",
        [f"{name}.onnx" for name in ("blobs", *chain)],
        sources=sources,
        uris=data.draw(st.sampled_from([(), ("rtsp://cam/1",)])),
        sink=data.draw(st.sampled_from(["window", "file", "rtsp", "none"])),
        deepstream=str(release),
        config_format=data.draw(
            st.sampled_from(["txt", "yaml"][: 1 + (release.version >= (6, 1))])
        ),
        options=dsgen.ModelOptions(precision=data.draw(st.sampled_from(["fp16", "fp32"]))),
        settings={"faces": {"parent": "blobs_2"}} if {"blobs", "faces"} <= set(chain) else None,
        engine="skip",
    )
    findings = dsgen.validate([Path("made").rename("moved")]).findings
    shutil.rmtree("moved")
    assert [finding for finding in findings if finding.severity != "note"] == []
    assert (result.bundles[0].batch, len(result.bundles)) == (sources, 1 + len(chain))


@pytest.mark.parametrize(
    "recipe", sorted(ROOT.glob("samples/*/dsgen.ini")), ids=lambda p: p.parent.name
)
def test_the_sample_recipes(cli, models, recipe):
    shutil.copytree(recipe.parent, "p")
    for made, name in (("blobs", "detector"), ("colours", "classifier"), ("faces", "embedder")):
        shutil.copy(f"{made}.onnx", f"p/{name}.onnx")
    shutil.copy("blobs.onnx", "p/plates.onnx")
    shutil.copy("colours.onnx", "p/reader.onnx")
    assert cli("p/dsgen.ini", *SKIP).exit_code == 0
    assert cli("validate", "p", "--strict").exit_code == 0


@needs_shared
def test_a_chain_of_real_models(cli, models):
    names = ("yolox_nano", "mobilenetv3_nhwc_b8", "mobilefacenet_b10")
    paths = [SHARED / f"models/{name}.onnx" for name in names]
    assert cli("init", "made", *paths, "--sources", 6, *SKIP).exit_code == 0
    before = contents(Path("made").rename("p"))
    assert cli("validate", "p", "--strict").exit_code == 0
    assert (cli("p/dsgen.ini").exit_code, contents("p")) == (0, before)


def test_init_in_a_repository_keeps_its_readme_and_an_earlier_recipe(cli, models):
    Path("repo").mkdir()
    Path("repo/README.md").write_text("mine")
    assert "your version of README.md" in cli("init", "repo", "blobs.onnx", "--force", *SKIP).stdout
    edit("repo/dsgen.ini", "sources = 1", "sources = 5")
    assert cli("repo/dsgen.ini", "--force", *SKIP).exit_code == 0
    assert "edit repo/dsgen.ini" in cli("init", "repo", "blobs.onnx").stderr
    assert cli("init", "repo", "blobs.onnx", "--force", *SKIP).exit_code == 0
    assert "sources = 5" in Path("repo/dsgen.ini.orig").read_text()
    assert Path("repo/README.md").read_text() == "mine"


def test_init_says_which_release_it_assumed(cli, models, monkeypatch):
    monkeypatch.setattr("dsgen.deepstream.releases.installed_release", lambda: None)
    assert "DeepStream 9.1: none is installed here" in cli("init", "p", "blobs.onnx", *SKIP).stdout


def test_a_setting_may_name_the_model_s_file(cli, models):
    settings = ("--set", "colours.onnx.classes=blue", "--set", "colours.labels=")
    assert cli("init", "p", "blobs.onnx", "colours.onnx", *settings, *SKIP).exit_code == 0
    assert read_config("p/deepstream_app.txt")["secondary-gie0"]["operate-on-class-ids"] == "2"


def test_a_refusal_tells_what_else_force_would_undo(cli, project):
    edit("p/Dockerfile", "WORKDIR", "RUN true\nWORKDIR")
    edit("p/blobs/config_infer.txt", "infer-dims=3;96", "infer-dims=3;32")
    assert "help: undo your edits of blobs/config_infer.txt," in cli("p/dsgen.ini").stderr
    edit("p/dsgen.ini", "sources = 6", "sources = 2")
    assert "also undoes your edits of Dockerfile" in cli("p/dsgen.ini", *SKIP).stderr


def test_a_model_in_its_own_bundle_s_place_is_not_sent_to_force(cli, models):
    Path("p/det").mkdir(parents=True)
    shutil.copy("blobs.onnx", "p/det")
    Path("p/dsgen.ini").write_text("[models]\n[[det]]\nfile = det/blobs.onnx")
    assert "'det/blobs.onnx' is one of your inputs" in cli("p/dsgen.ini", *SKIP).stderr


@pytest.mark.parametrize("names", ['"red", "blue"', "[red, blue]", "['red', 'blue']"])
def test_classes_as_people_list_them(cli, project, names):
    edit("p/dsgen.ini", "# classes = person, car", f"classes = {names}")
    assert cli("p/dsgen.ini", *SKIP).exit_code == 0
    assert read_config("p/deepstream_app.txt")["secondary-gie0"]["operate-on-class-ids"] == "0;2"


def test_a_source_in_the_home_folder(cli, project, monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    edit("p/dsgen.ini", "# clip = videos/", "clip = ~/")
    assert cli("p/dsgen.ini", *SKIP).exit_code == 0
    assert read_config("p/deepstream_app.txt")["source0"]["uri"] == "file:///home/me/clip.mp4"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("sources = 6", "sources = rtsp://me:s3cret@cam/1", "'rtsp://me:******@cam/1' is not"),
        ("sources = 6", "rtsp://me:s3cret@cam/1?channel=2", "me:******@cam/1?channel: unknown"),
        ("# interval = 1", "[[[nvinfer]]]\nprecision = fp32", "goes above [[[nvinfer]]]"),
    ],
)
def test_a_line_in_the_wrong_place(cli, project, old, new, words):
    edit("p/dsgen.ini", old, new)
    assert words in cli("p/dsgen.ini").stderr


def test_a_damaged_manifest_is_named_and_force_replaces_it(cli, project):
    Path("p/dsgen.json").write_text('{"format": 1, "plan": {"models": 3}}')
    assert "p/dsgen.json: not a manifest that dsgen wrote" in cli("p/dsgen.ini").stderr
    assert cli("p/dsgen.ini", "--force", *SKIP).exit_code == 0


def test_names_that_no_longer_fit_are_reported(cli, project):
    Path("p/originals/blobs/blobs.names").write_text("two\nnames\n")
    assert "no names were found, so numbers [labels]" in cli("p/dsgen.ini", *SKIP).stdout
