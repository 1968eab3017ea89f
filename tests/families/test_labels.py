"""Class names: their files, their count, and the label file that nvinfer gets."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, strategies as st

from dsgen.errors import DsgenError
from dsgen.options import ModelOptions
from dsgen.render.infer_config import render_labels
from dsgen.sidecars.default_names import COCO, COCO_BY_ID
from dsgen.sidecars.side_files import read_side_files
from tests.families.detectors import DETECTORS
from tests.families.planted import Planted
from tests.support import noise

NAMES = ("no", "007", "traffic light", "猫")
DETECTOR = DETECTORS["yolov8"][1]


def read(folder, model=DETECTOR, labels=None):
    options = {"labels": folder / labels} if labels else {}
    side_files = read_side_files(folder / "model.onnx", ModelOptions(**options))
    return replace(model, side_files=side_files).read(engine=True, **options)


FILES = {
    "sheet.csv": "sep=;\nName;Remark;ID;\nno;a,b;0;\n007;;1;\n猫;;3;\ntraffic light;;2;\n;;;\n",
    "lines.txt": "no\n007\n\n traffic light \n猫",
    "joined.txt": "no;007; traffic light;猫;\n",
    "commas.csv": "no, 007, traffic light, 猫\n",
    "numbered.txt": "0: no\n1: 007\n2: traffic light\n3: 猫\n",
    "list.json": json.dumps(NAMES),
    "list.txt": json.dumps(NAMES),
    "ids.json": json.dumps({"id2label": dict(reversed(list(enumerate(NAMES))))}),
    "names.json": json.dumps({name: number for number, name in enumerate(NAMES)}),
    "wordnet.json": json.dumps({number: ["n01", name] for number, name in enumerate(NAMES)}),
    "coco.json": json.dumps(
        {"categories": [{"id": n + 1, "name": s} for n, s in enumerate(NAMES)]}
    ),
    "map.yaml": "path: x\nnames:\n  0: no\n  1: 007\n  2: traffic light\n  3: 猫\n",
    "shuffled.txt": "2 traffic light\n0 no\n3 猫\n1 007\n",
    "from_one.txt": "1. no\n2. 007\n3. traffic light\n4. 猫\n",
    "semicolons.txt": "0;no\n1;007\n2;traffic light\n3;猫\n",
    "ids_last.csv": "name,id\nno,0\n007,1\ntraffic light,2\n猫,3\n",
    "pasted.txt": "'no',\n'007',\n\"traffic light\",\n'猫',\n",
    "dict.txt": f"names = {dict(enumerate(NAMES))}\n",
    "tuple.py": f"CLASSES = {NAMES}\n",
    "map.pbtxt": "".join(f"item {{\n id: {n}\n name: '{s}'\n}}\n" for n, s in enumerate(NAMES, 1)),
    "list.YML": "nc: 4\nnames: [no, 007, 'traffic light', 猫]\n",
}


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_names(name, encoding, newline, tmp_path):
    (tmp_path / name).write_text(FILES[name], encoding, newline=newline)
    assert render_labels(read(tmp_path, labels=name)) == "no\n007\ntraffic light\n猫\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.txt", b"a\nb\nc\n", "has 3 names, but the model has 4 classes"),
        ("a.txt", b" \n", "no class names"),
        ("a.txt", "a\nb".encode("utf-16"), "not UTF-8"),
        ("a.txt", None, "no such file"),
        ("a.json", b'["a",', "not valid JSON"),
        ("a.json", b'{"0": "a", "1": "b", "2": "c", "7": "d"}', "gap"),
        ("a.txt", b"0 a\n1 b\n3 c\n4 d", "no name has the id 2"),
        ("a.txt", b"0 a\n1 b\n1 c\n2 d", "two names have the id 1"),
        ("a.txt", b"0 a\n1 b\nc\n3 d", "'c' has none"),
        ("a.yaml", b"names: [a", "not valid YAML"),
    ],
)
def test_a_faulty_file_is_refused_by_name(name, content, cause, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(DsgenError, match=cause) as refusal:
        read(tmp_path, labels=name)
    assert refusal.value.path == tmp_path / name


@pytest.mark.parametrize(
    "names",
    [
        ("20 km/h", "30 km/h", "50 km/h", "stop"),
        ("0 degrees", "90 degrees", "180 degrees", "270 degrees"),
        ("digit 0", "digit 1", "digit 2", "digit 3"),
        ("0", "1", "2", "3"),
        ("0-2", "4-6", "8-12", "15-20"),
        ("1 euro", "2 euro", "5 euro", "10 euro"),
        ("1.5 litre", "2.0 litre", "3.5 litre", "4.2 litre"),
        ("tench, Tinca tinca", "goldfish, Carassius", "shark", "hen"),
    ],
)
def test_numbers_and_commas_that_belong_to_names_stay(names, tmp_path):
    (tmp_path / "a.txt").write_text("\n".join(names))
    assert read(tmp_path, labels="a.txt").labels.value == (names,)


LINES = ("{n} {s}", "{n}: {s}", "{n};{s}", "{n},{s}", "{n}\t{s}", "{n}. {s}", "{n}) {s}")
LINES += ("{s},{n}", "{s}: {n}", "{s} {n}", '{n}: "{s}",', "'{s}': {n},", "{n} = {s}", "[{n}] {s}")
WORDS = st.from_regex(r"[a-zé猫]{2,6}([ _-][a-z]{1,4})?", fullmatch=True)


@given(
    st.lists(WORDS, min_size=4, max_size=4, unique=True),
    st.sampled_from(LINES),
    st.sampled_from([0, 1]),
    st.permutations(range(4)),
)
def test_ids_decide_the_order_in_every_form(tmp_path, names, line, first, order):
    text = "\n".join(line.format(n=n + first, s=names[n]) for n in order)
    (tmp_path / "a.txt").write_text(text, "utf-8")
    assert read(tmp_path, labels="a.txt").labels.value == (tuple(names),)


@given(st.text("01 ab\n,;:'\"[]{}()=-.\t", max_size=30), st.sampled_from(["a.txt", "a.yaml"]))
def test_any_text_gives_four_names_or_a_refusal(tmp_path, text, name):
    (tmp_path / name).write_text(text)
    try:
        assert len(render_labels(read(tmp_path, labels=name)).splitlines()) == 4
    except DsgenError as refusal:
        assert refusal.help and refusal.path == tmp_path / name


def test_a_file_beside_the_model_is_used_if_it_fits(tmp_path):
    (tmp_path / "model.names").write_text("one\ntwo")
    (tmp_path / "config.json").write_text("{broken")
    (tmp_path / "labels.txt").write_text(FILES["lines.txt"], "utf-8")
    reading = read(tmp_path)
    assert (reading.labels.value, reading.labels.origin) == ((NAMES,), "side file")
    assert "model.names has 2 names, but the model has 4" in reading.notes[0]
    assert "ignored config.json" in reading.notes[1]


def test_a_stray_file_does_not_set_an_unknown_class_count(tmp_path):
    (tmp_path / "model.txt").write_text("some notes")
    assert read(tmp_path, DETECTORS["deepstream-yolo"][1]).classes == 80
    (tmp_path / "labels.txt").write_text("a\nb\nc")
    assert read(tmp_path, DETECTORS["deepstream-yolo"][1]).classes == 3


def test_the_flag_outranks_metadata_which_outranks_a_file(tmp_path):
    model = DETECTORS["yolov8 with metadata"][1]
    (tmp_path / "labels.txt").write_text(FILES["lines.txt"], "utf-8")
    assert read(tmp_path, model).labels.value[0][0] == "name 0"
    assert read(tmp_path, model, "labels.txt").labels.value == (NAMES,)


def test_metadata_is_not_evaluated(tmp_path):
    code = f"open({str(tmp_path / 'made')!r}, 'w')"
    assert read(tmp_path, replace(DETECTOR, metadata={"names": code})).labels.origin == "assumed"
    assert not (tmp_path / "made").exists()


def test_coco_is_assumed_for_80_classes(tmp_path):
    labels = read(tmp_path, Planted({"output0": noise(84, 315)})).labels
    assert (labels.origin, labels.value[0][15], len(COCO)) == ("assumed", "cat", 80)
    assert (COCO_BY_ID[17], COCO_BY_ID[90]) == ("cat", "toothbrush")


def test_the_background_may_be_left_out(tmp_path):
    (tmp_path / "a.txt").write_text("cat\ndog\n")
    labels = read(tmp_path, DETECTORS["ssd"][1], "a.txt").labels
    assert labels.value == (("background", "cat", "dog"),)


def test_heads_are_counted_one_by_one(tmp_path):
    model = Planted({"a": noise(2), "b": noise(3)})
    (tmp_path / "a.txt").write_text("a;b\nc;d;e\n")
    assert render_labels(read(tmp_path, model, "a.txt")) == "a;b\nc;d;e\n"
    (tmp_path / "a.txt").write_text("a;b;c\nd;e\n")
    with pytest.raises(DsgenError, match=r"3 \+ 2 names, but the model has 2 \+ 3"):
        read(tmp_path, model, "a.txt")


@given(st.lists(st.text(max_size=5), min_size=4, max_size=4))
def test_no_name_can_shift_the_others(names):
    model = replace(DETECTOR, metadata={"names": json.dumps(names)})
    lines = render_labels(model.read(engine=True)).splitlines()
    assert len(lines) == 4
    assert all(line.strip() and ";" not in line for line in lines)
    assert all(line == name for line, name in zip(lines, names, strict=True) if name.isalnum())
