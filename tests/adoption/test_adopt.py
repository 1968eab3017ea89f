import csv
import shutil
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings, strategies as st

import dsgen
from dsgen.jobs.adopt import adopt
from samples.make_model import make
from tests.adoption.setups import APP, HOME, edit
from tests.support import SHARED, contents, needs_shared, read_config

SKIP = ("--engine", "skip")


def adopted(config="old/app.txt", **arguments):
    return adopt(config, "new", engine="skip", **arguments)


def seen(config):
    objects = dsgen.preview(config, "picture.png").objects
    assert objects
    return [
        (o.class_id, o.label, pytest.approx((o.confidence, *o.box), abs=0.02))
        for o in sorted(objects, key=lambda found: (found.class_id, found.box))
    ]


def plain(config):
    return [(number, label, values.expected) for number, label, values in seen(config)]


@pytest.mark.parametrize("as_is", [False, True])
def test_the_project_previews_as_the_original_does(old, as_is):
    edit("old/sgie.txt", "process-mode=2", "process-mode=2\ngie-unique-id=2")  # to run alone
    before = contents(old)
    result = adopted(as_is=as_is)
    assert [verdict.startswith("kept") for verdict in result.models.values()] == [as_is] * 2
    assert contents(old) == before
    expected = [seen(old / name) for name in ("app.txt", "sgie.txt")]
    shutil.rmtree(old)
    Path("new").rename("moved")
    names = ("deepstream_app.txt", "colour/config_infer.txt")
    assert [plain(Path("moved", name)) for name in names] == expected
    assert dsgen.generate("moved/dsgen.ini", engine="skip").written == ()


def test_a_prepared_model_takes_every_source_and_needs_no_library(old):
    result = adopted()
    recipe = Path("new/dsgen.ini").read_text()
    for line in ("scale = 1/255", "color = bgr", "resize = letterbox", "threshold = 0.3"):
        assert f"    {line}\n" in recipe
    for line in ("iou = 0.6", "car = 0.5", "classes = person, dog", "mean = 120, 115, 100"):
        assert f"    {line}\n" in recipe
    keys = read_config("new/yolo/config_infer.txt")["property"]
    assert (keys["batch-size"], keys["interval"], keys["gie-unique-id"]) == ("2", "1", "7")
    changes = "\n".join(result.changed)
    assert "yolo: `topk` is now 300" in changes
    assert "yolo: NvDsInferParseYolo is no longer used" in changes
    assert "its engine was mine.engine, and is now yolo.onnx_b2_gpu0_fp16.engine" in changes
    assert dsgen.validate("new").passed(strict=True)


def test_the_application_keeps_every_value(cli, old):
    result = cli("adopt", "old", "-o", "new", *SKIP)
    was, now = read_config("old/app.txt"), read_config("new/deepstream_app.txt")
    for before, after in {
        **{name: name for name in ("application", "source0", "tracker", "osd")},
        "source2": "source1",
        "sink1": "sink0",
    }.items():
        assert was[before].items() <= now[after].items()
    assert (was["streammux"] | {"batch-size": "2"}).items() <= now["streammux"].items()
    assert (now["streammux"]["enable-padding"], now["tiled-display"]["enable"]) == ("0", "0")
    assert now["primary-gie"]["bbox-border-color0"] == "1;0;0;1"
    assert now["secondary-gie0"]["operate-on-class-ids"] == "0;2"
    assert "tracker = iou" in Path("new/dsgen.ini").read_text()
    for words in ("batch-size was 1, and is now 2", "not enabled: source1, sink0", "attempts=-1"):
        assert words in result.stdout
    assert "[source2] is now [source1], [sink1] is now [sink0]" in " ".join(result.stdout.split())
    assert "s3cret" not in result.output


def test_an_unknown_parser_is_kept_with_its_sources(old):
    edit("old/pgie.txt", "NvDsInferParseYolo", "ParseMyBoxes")
    result = adopted()
    assert "does not know its parser ParseMyBoxes" in result.models["yolo"]
    config = read_config("new/yolo/config_infer.txt")
    assert config["property"]["parse-bbox-func-name"] == "ParseMyBoxes"
    assert Path("new/yolo", config["property"]["custom-lib-path"]).read_text() == "compiled"
    assert config["class-attrs-1"] == {"pre-cluster-threshold": "0.5"}
    names = {"Makefile", "labels.txt", "layers/parse.cpp", "libyolo.so", "yolo.onnx"}
    assert set(contents("new/files/yolo")) == names
    assert Path("new/files/yolo/yolo.onnx").read_bytes() == Path("old/yolo.onnx").read_bytes()


def test_a_model_whose_results_would_change_is_kept(old):
    """dsgen would put a Softmax after these logits."""
    make("old/colour.onnx")
    edit("old/sgie.txt", "batch-size=1", "batch-size=8\nnetwork-input-order=1\ninfer-dims=3;64;64")
    edit("old/sgie.txt", "offsets=120;115;100", "offsets=0;255;255")
    assert "other results" in adopted().models["colour"]


def test_streams_keep_their_numbers(old):
    """deepstream-app appends the copies of a multi-URI source, and numbers their `%d`."""
    many = "type=3\nnum-sources=3\nuri=file:///v/%d.mp4"
    edit("old/app.txt", "type=4\nuri=rtsp://me:s3cret@cam/1", many)
    adopted(as_is=True)
    app = read_config("new/deepstream_app.txt")
    assert [app[f"source{number}"]["uri"] for number in range(4)] == [
        *("file:///v/0.mp4", "rtsp://cam/3", "file:///v/1.mp4", "file:///v/2.mp4")
    ]


def test_a_list_of_sources_that_can_grow(old):
    text = Path("old/app.txt").read_text()
    listed = """[source-list]\nnum-source-bins=2\nlist=rtsp://cam/1;rtsp://cam/2
sensor-id-list=gate;yard\nuse-nvmultiurisrcbin=1\nmax-batch-size=5\nsgie-batch-size=1
http-port=9100\n[source-attr-all]\nenable=1\ntype=3\nlatency=80\n"""
    Path("old/app.txt").write_text(listed + text[text.index("[streammux]") :])
    warnings = adopted(as_is=True).project.warnings
    assert "DS501" not in [finding.code for finding in warnings]
    app = read_config("new/deepstream_app.txt")
    was = read_config("old/app.txt")["source-list"]
    assert was.items() <= app["source-list"].items()
    assert app["source-attr-all"]["latency"] == "80"


def test_other_elements_bring_their_files(old):
    Path("old/nets").mkdir()
    Path("old/nets/reid.onnx").write_text("a model")
    Path("old/mine.yml").write_text('%YAML:1.0\nReID:\n  onnxFile: "nets/reid.onnx"  # mine\n')
    Path("old/zones.txt").write_text("[property]\nenable=1\nconfig-width=640\nconfig-height=360\n")
    edit("old/app.txt", f"{HOME}/samples/configs/deepstream-app/config_tracker_IOU.yml", "mine.yml")
    edit("old/app.txt", "[osd]", "[nvds-analytics]\nenable=1\nconfig-file=zones.txt\n[osd]")
    adopted(as_is=True)
    app = read_config("new/deepstream_app.txt")
    zones, tracker = app["nvds-analytics"]["config-file"], app["tracker"]["ll-config-file"]
    assert Path("new", zones).read_bytes() == Path("old/zones.txt").read_bytes()
    assert 'onnxFile: "files/tracker/reid.onnx"  # mine' in Path("new", tracker).read_text()
    assert Path("new/files/tracker/reid.onnx").read_text() == "a model"


def test_an_upgrade_renames_and_drops_keys(old):
    edit("old/sgie.txt", "network-type=1", "is-classifier=1\ninput-dims=3;32;32;0")
    edit("old/sgie.txt", "batch-size=1", "batch-size=1\nworkspace-size=900\nclasifier-type=paint")
    edit("old/app.txt", "tracker-width", "enable-batch-process=1\ntracker-width")
    edit(
        "old/app.txt",
        "deepstream/lib/libnvds_nvmultiobjecttracker",
        "deepstream-5.1/lib/libnvds_mot_klt",
    )
    result = adopted(deepstream="8.0", as_is=True)
    keys = read_config("new/colour/config_infer.txt")["property"]
    assert (keys["network-type"], keys["infer-dims"]) == ("1", "3;32;32")
    assert not {"is-classifier", "input-dims", "workspace-size"} & set(keys)
    tracker = read_config("new/deepstream_app.txt")["tracker"]
    assert tracker["ll-lib-file"] == f"{HOME}/lib/libnvds_nvmultiobjecttracker.so"
    assert "enable-batch-process" not in tracker
    assert keys["clasifier-type"] == "paint"
    assert any("`classifier-type`" in finding.help for finding in result.project.warnings)
    told = "\n".join((*result.changed, *result.not_carried, *result.to_do))
    for words in (
        "`is-classifier` is now `network-type`",
        "`workspace-size`: DeepStream 8.0 has dropped it",
        "[tracker] enable-batch-process: deepstream-app 8.0 does not read this key",
        "dropped libnvds_mot_klt.so",
        "compile files/yolo/libyolo.so again",
    ):
        assert words in told


def test_without_a_flag_the_release_is_the_one_that_the_paths_name(old, monkeypatch):
    monkeypatch.setattr("dsgen.deepstream.releases.installed_release", lambda: None)
    edit("old/app.txt", "deepstream/lib/", "deepstream-6.3/lib/")
    assert adopted(as_is=True).deepstream.value == "DeepStream 6.3"
    assert "deepstream-6.3" not in Path("new/deepstream_app.txt").read_text()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("model-file=net.caffemodel\nproto-file=net.prototxt", "cannot build Caffe; convert"),
        ("uff-file=net.uff\nuff-input-blob-name=x", "cannot build UFF; export"),
        ("tlt-encoded-model=net.etlt\ntlt-model-key=k\nuff-input-blob-name=x", "with TAO 5"),
    ],
)
def test_a_dropped_format_gets_its_way_out(old, keys, words):
    edit("old/sgie.txt", "onnx-file=colour.onnx", keys)
    for name in ("caffemodel", "prototxt", "uff", "etlt"):
        Path(f"old/net.{name}").write_text(name)
    assert not any("net" in task for task in adopted(deepstream="6.3", as_is=True).to_do)
    assert keys.partition("=")[0] in read_config("new/net/config_infer.txt")["property"]
    shutil.rmtree("new")
    result = adopted(deepstream="8.0", as_is=True)
    assert any(words in task and task.endswith("files/net/net.onnx") for task in result.to_do)
    assert not dsgen.validate("new").passed()
    shutil.copy("old/colour.onnx", "new/files/net/net.onnx")
    assert not [
        f
        for f in dsgen.validate("new").findings
        if f.file.parent.name == "net" and f.severity == "error"
    ]


def test_a_container_s_mount_is_found_as_validate_finds_it(cli, old):
    edit("old/app.txt", "config-file=pgie.txt", "config-file=/work/space/pgie.txt")
    edit("old/pgie.txt", "=yolo.onnx", "=/work/space/yolo.onnx")
    assert "--map /work/space=old" in cli("validate", "old").output
    result = cli("adopt", "old/app.txt", "-o", "new", "--as-is")
    assert "files under /work/space were taken from old" in result.stdout
    assert Path("new/files/yolo/yolo.onnx").read_bytes() == Path("old/yolo.onnx").read_bytes()
    shutil.copytree("old", "other")
    Path("other/labels.txt").write_text("a\nb\nc\n")
    cli("adopt", "old/app.txt", "-o", "mapped", "--as-is", "--map", "/work/space=other")
    assert Path("mapped/files/yolo/labels.txt").read_text() == "a\nb\nc\n"


def test_one_file_here_does_not_stand_for_two_on_the_target(old):
    edit("old/pgie.txt", "=labels.txt", "=/people/labels.txt")
    edit("old/sgie.txt", "=colours.txt", "=/colours/labels.txt")
    adopted(as_is=True)
    keys = read_config("new/colour/config_infer.txt")["property"]
    assert keys["labelfile-path"] == "/colours/labels.txt"


def test_an_nvinfer_config_that_only_the_target_has_is_named_as_it_was(old):
    sample = "samples/configs/deepstream-app/config_infer_primary.txt"
    keys = f"config-file=../../../{sample}\nmodel-engine-file=/engines/b4.engine\nbatch-size=4"
    edit("old/app.txt", "config-file=pgie.txt", keys)
    edit("old/app.txt", "config-file=sgie.txt", "config-file=/srv/paint.txt")
    result = adopted()
    was, now = read_config("old/app.txt"), read_config("new/deepstream_app.txt")
    was["primary-gie"]["config-file"] = f"{HOME}/{sample}"
    for group in ("primary-gie", "secondary-gie0"):
        assert was[group].items() <= now[group].items()
    assert "[secondary-gie0] now sets batch-size, over its nvinfer config" in result.changed
    assert not list(Path("new").rglob("config_infer*"))
    assert dsgen.generate(result.project.recipe, engine="skip").written == ()
    edit("new/dsgen.ini", "id = 7", "id = 7\nthreshold = 0.5")
    with pytest.raises(dsgen.DsgenError, match="threshold: beside `config`, set this in that"):
        dsgen.generate(result.project.recipe, engine="skip")


@pytest.mark.parametrize("as_is", [False, True])
def test_groups_and_keys_of_the_user_s_own_program_are_kept(old, as_is):
    Path("old/faces.db").write_text("a gallery")
    own = "[face-search]\nenable=1\ngallery=faces.db\npassword=hunter2\n[a b]\nc=1\n"
    edit("old/app.txt", "[osd]", f"{own}[osd]\nblur-faces=1")
    edit("old/app.txt", "drop-frame-interval=2", "site=gate")
    edit("old/pgie.txt", "[property]", "[my-parser]\nanchors=1;2\n[property]\nmy-key=3")
    result = adopted(as_is=as_is)
    assert ("kept" in result.models["yolo"]) == as_is
    app, model = read_config("new/deepstream_app.txt"), read_config("new/yolo/config_infer.txt")
    assert (app["osd"]["blur-faces"], app["source1"]["site"]) == ("1", "gate")
    assert Path("new", app["face-search"]["gallery"]).read_text() == "a gallery"
    assert (model["my-parser"], model["property"]["my-key"]) == ({"anchors": "1;2"}, "3")
    assert app["face-search"]["password"] == "hunter2"
    assert "hunter2" not in Path("new/dsgen.ini").read_text()
    assert "[a b] c: a recipe cannot hold it" in result.not_carried
    assert dsgen.generate(result.project.recipe, engine="skip").written == ()


def test_without_a_flag_a_kept_model_says_what_it_said(old, monkeypatch):
    """With `cluster-mode=0` nvinfer uses an overlap of its own, and 8.0 has dropped UFF."""
    monkeypatch.setattr("dsgen.deepstream.releases.installed_release", lambda: None)
    Path("old/pgie.txt").write_text(
        "[property]\nuff-file=/m/net.uff\nuff-input-blob-name=x\nnum-detected-classes=3\n"
        "[class-attrs-all]\nnms-iou-threshold=0.2\n"
    )
    assert adopted().deepstream.value == "DeepStream 7.0"
    now = read_config("new/net/config_infer.txt")
    for group, keys in read_config("old/pgie.txt").items():
        assert keys.items() <= now[group].items()


def test_an_application_with_a_stray_property_group_is_still_one(old):
    edit("old/app.txt", "[osd]", "[property]\nnetwork-mode=1\n[osd]")
    assert list(adopted("old/app.txt", as_is=True).models) == ["yolo", "colour"]


def test_the_configs_of_a_program_are_adopted_without_an_application(old):
    Path("old/app.txt").unlink()
    edit("old/sgie.txt", "process-mode=2", "process-mode=2\ngie-unique-id=2\noperate-on-gie-id=1")
    result = adopted("old", as_is=True)
    assert (list(result.models), "sources, tracker" in result.not_carried[0]) == (
        ["yolo", "colour"],
        True,
    )


@pytest.mark.parametrize(
    ("change", "arguments", "words"),
    [
        (lambda: shutil.copy("old/app.txt", "old/b.txt"), ("old", "-o", "new"), "2 applications"),
        (lambda: None, ("old", "-o", "old", "--force"), "the set-up itself is in this folder"),
        (lambda: None, ("lost.txt", "-o", "new"), "lost.txt: cannot read the file"),
        (lambda: None, ("old/yolo.onnx", "-o", "new"), "a binary file"),
        (lambda: None, ("old/yolo_parser", "-o", "new"), "there is no config"),
        (lambda: edit("old/pgie.txt", "mode=2", "mode=fp16"), ("old", "-o", "new"), "line 6"),
        (
            lambda: edit("old/app.txt", "interval=1", "plugin-type=1"),
            ("old/app.txt", "-o", "new"),
            "does not run in nvinfer",
        ),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(cli, old, change, arguments, words):
    change()
    before = contents(".")
    result = cli("adopt", *arguments, *SKIP)
    assert (result.exit_code, contents(".")) == (1, before)
    assert words in result.stderr


def test_a_config_as_windows_saves_it(old):
    adopted(as_is=True)
    expected = contents(Path("new").rename("first"))
    for path in old.glob("*gie.txt"), old.glob("app.txt"):
        for file in path:
            file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    adopted(as_is=True)
    assert contents("new") == expected


@needs_shared
def test_every_vendor_application_adopts(tmp_path, no_tensorrt):
    files = sorted(p for p in (SHARED / "configs").rglob("*") if p.suffix in (".txt", ".yml"))
    apps = [p for p in files if {"[primary-gie]", "primary-gie:"} & set(p.read_text().split("\n"))]
    for number, app in enumerate(apps):
        result = adopt(app, tmp_path / str(number), engine="skip")
        assert dsgen.generate(result.project.recipe, engine="skip").written == (), app
    assert len(apps) == 20


def test_a_yaml_application_with_its_csv_file(old):
    groups = read_config("old/app.txt")
    rows = (
        "enable,type,uri,latency\n1,4,rtsp://cam/1,250\n0,4,rtsp://cam/2,0\n1,4,rtsp://cam/3,90\n"
    )
    Path("old/cameras.csv").write_text(rows)
    groups = {name: keys for name, keys in groups.items() if not name.startswith("source")}
    Path("old/app.yml").write_text(
        yaml.dump({"source": {"csv-file-path": "cameras.csv"}, **groups})
    )
    adopted("old/app.yml", as_is=True)
    table = csv.DictReader(Path("new/sources.csv").read_text().splitlines())
    assert [(row["uri"], row["latency"]) for row in table] == [
        ("rtsp://cam/1", "250"),
        ("rtsp://cam/3", "90"),
    ]
    assert plain("new/deepstream_app.yml") == seen("old/app.yml")


def test_odd_names_stay_text(old):
    Path("old/labels.txt").write_text("2\n[a] #b\n0\n")
    Path("old/my modèle #1.onnx").write_bytes(Path("old/yolo.onnx").read_bytes())
    edit("old/pgie.txt", "=yolo.onnx", "=my modèle #1.onnx")
    edit("old/app.txt", "ids=0;2", "ids=0;1")
    edit("old/app.txt", "night.mp4", "take #2; 'b'.mp4")
    for as_is in (False, True):
        adopted(as_is=as_is, force=True)
        app = read_config("new/deepstream_app.txt")
        assert app["secondary-gie0"]["operate-on-class-ids"] == "0;1"
        assert app["sink0"]["output-file"] == "take #2; 'b'.mp4"
        assert plain("new/deepstream_app.txt") == seen("old/app.txt")


@settings(max_examples=30)
@given(data=st.data())
def test_a_damaged_set_up_is_adopted_or_refused_and_never_changed(old, data):
    lines = APP.split("\n")
    for _ in range(3):
        at = data.draw(st.integers(0, len(lines) - 1))
        key = lines[at].partition("=")[0]
        lines[at] = data.draw(st.sampled_from(["", *(f"{key}={v}" for v in (0, -1, 5, 99999, ""))]))
    Path("old/app.txt").write_text("\n".join(lines))
    before = contents(old)
    try:
        recipe = adopted(as_is=True).project.recipe
    except dsgen.DsgenError:
        assert not Path("new").exists()
    else:
        assert dsgen.generate(recipe, engine="skip").written == ()
        shutil.rmtree("new")
    assert contents(old) == before


def test_a_kept_model_is_told_of_its_preprocessing(old):
    edit("old/sgie.txt", "offsets=120;115;100", "offsets=0.4;0.4;0.4")
    assert "DS711" in [finding.code for finding in adopted(as_is=True).project.warnings]


def test_the_project_is_for_the_release_of_the_dockerfile(old):
    Path("old/Dockerfile").write_text("FROM nvidia/deepstream:7.0-triton-multiarch\n")
    assert adopted(as_is=True).deepstream.value == "DeepStream 7.0"
