import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings, strategies as st
from PIL import Image

from dsgen import DsgenError
from dsgen.evaluation.label_formats import read_collection
from dsgen.evaluation.truth import truth_for
from tests.evaluation.toys import blob_pictures, write_coco, write_yolo

NAMES = ["red", "green", "blue"]


def boxes_of(folder, names=NAMES):
    truth = truth_for(read_collection(Path(folder)), "map50", names)
    found = {}
    for path, marks in truth.labels.items():
        sides = [side / unit for side, unit in zip((320, 192), marks.unit, strict=True)] * 2
        found[path.name] = [
            (truth.class_ids[m.name], *(round(v * s) for v, s in zip(m.box, sides, strict=True)))
            for m in marks.objects
        ]
    return found


@pytest.mark.parametrize(
    ("pictures", "labels", "given"),
    [
        ("set", "set", "set"),
        ("set/images", "set/labels", "set"),
        ("set/images", "set/labels", "set/images"),
        ("set/images/val", "set/labels/val", "set/images/val"),
        ("set/valid/Images", "set/valid/Labels", "set"),
    ],
)
def test_yolo_labels_are_found_where_people_keep_them(pictures, labels, given):
    write_yolo(labels, truth := blob_pictures(pictures))
    assert boxes_of(given) == truth


@pytest.mark.parametrize(
    ("pictures", "file", "given"),
    [
        ("set", "set/_annotations.coco.json", "set"),
        ("set/val2017", "set/annotations/instances_val2017.json", "set"),
        ("set/val2017", "set/annotations/instances_val2017.json", "set/val2017"),
        ("set/images/val", "set/annotations/instances_val.json", "set/images/val"),
        ("set/images", "set/annotations/instances_default.json", "set/images"),
        ("set/images", "set/result.json", "set/images"),
    ],
)
def test_coco_classes_are_matched_by_name_and_not_by_id(pictures, file, given):
    write_coco(file, truth := blob_pictures(pictures))
    assert boxes_of(given) == truth


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("set/data.yaml", "names: [Blue, Red, Green]"),
        ("set/labels/classes.txt", "blue\r\nred\r\ngreen"),
    ],
)
def test_yolo_classes_are_matched_by_their_names(file, text):
    truth = blob_pictures("set/images")
    moved = {k: [((n + 1) % 3, *box) for n, *box in boxes] for k, boxes in truth.items()}
    write_yolo("set/labels", moved)
    Path(file).write_bytes(text.encode())
    assert boxes_of("set/images") == truth


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff1 0.5 0.5 0.25 0.5\r\n\r\n",
        "1\t0.5\t0.5\t0.25\t0.5",
        "1,0.5,0.5,0.25,0.5,",
        "1, 0.5, 0.5, 0.25, 0.5",
        "1;0,5;0,5;0,25;0,5",
        "1 0,5 0,5 0,25 0,5",
        "1.0 .5 .5 .25 .5 0.93",
        "Green 0.5 0.5 0.25 0.5",
        "1 0.375 0.25 0.625 0.25 0.625 0.75 0.375 0.75",
        "1 0.375 0.5 0.5 0.25 0.625 0.75",
        "1 0.5 0.5 0.25 0.5 0.4 0.4 0.6 0.4 0.5 0.5 0.45 0.6 -1 -1",
    ],
)
def test_a_yolo_line_as_people_save_it(text):
    blob_pictures("set", count=1)
    Path("set/0.TXT").write_bytes(text.encode())
    assert boxes_of("set") == {"0.png": [(1, 120, 48, 200, 144)]}


def test_a_broken_label_is_named_and_skipped_and_a_missing_one_is_an_empty_picture():
    write_yolo("set", blob_pictures("set"))
    Path("set/1.txt").write_text("0 100 80 40 40")
    Path("set/2.txt").write_text("0 0.5 0.5")
    Path("set/3.txt").unlink()
    found = read_collection(Path("set"))
    assert [path.stem for path in sorted(found.marks)] == list("034567")
    assert found.marks[Path("set/3.png")].objects == ()
    assert found.notes[0].startswith("skipped 1.txt: line 1 is not in shares")
    assert found.notes[1].startswith("skipped 2.txt: line 1 is not `class")


@pytest.mark.parametrize("given", ["set", "set/two/obj_Validation_data"])
def test_each_export_has_its_own_class_numbers(given):
    write_yolo("set/one", first := blob_pictures("set/one", count=1))
    Path("set/one/classes.txt").write_text("red\ngreen\nblue")
    truth = blob_pictures("set/two/obj_Validation_data", count=2)
    Path("set/two/obj_Validation_data/0.png").unlink()
    moved = [((n + 1) % 3, *box) for n, *box in truth["1.png"]]
    write_yolo("set/two/obj_Validation_data", {"1.png": moved})
    Path("set/two/obj.names").write_text("blue\nred\ngreen")
    assert boxes_of(given) == {"1.png": truth["1.png"]} | (first if given == "set" else {})


@pytest.mark.parametrize(("written", "meant"), [(0, False), ("0", False), (1, True), ("1", True)])
def test_a_crowd_as_a_number_or_as_text(written, meant):
    write_coco("set/a.json", blob_pictures("set", count=1))
    text = Path("set/a.json").read_text()
    Path("set/a.json").write_text(text.replace('"bbox', f'"iscrowd": {json.dumps(written)}, "bbox'))
    assert read_collection(Path("set")).marks[Path("set/0.png")].objects[0].is_crowd is meant


def test_an_accent_matches_as_macos_stores_it():
    boxes = blob_pictures("set", count=1)["0.png"]
    Path("set/0.png").rename("set/cafe\u0301.png")
    write_coco("set/a.json", {"caf\u00e9.png": boxes})
    assert list(boxes_of("set").values()) == [boxes]


def test_where_few_pictures_have_labels_the_others_are_left_out():
    truth = blob_pictures("set")
    write_yolo("set", {"0.png": truth["0.png"]})
    assert list(boxes_of("set")) == ["0.png"]


def test_other_names_on_both_sides_are_not_matched_by_number():
    write_coco("set/a.json", blob_pictures("set"))
    with pytest.raises(DsgenError, match=r"no class of the labels \(Blue, Green, Red\)"):
        boxes_of("set", ["cat", "dog", "bird"])


@pytest.mark.parametrize(
    ("folders", "names", "ids"),
    [
        (["val/Sea_Lion/day", "val/CAT"], ["cat", "dog", "sea lion"], [2, 0]),
        (["n01440764", "02_goldfish"], ["n01443537 goldfish", "n01440764 tench, Tinca"], [1, 0]),
        (["2", "0"], ["cat", "dog", "bird"], [2, 0]),
        (["10", "2"], ["2", "5", "10"], [2, 0]),
        (["zebra", "ant"], ["class_0", "class_1"], [1, 0]),
    ],
)
def test_class_folders(folders, names, ids):
    for folder in folders:
        Path("set", folder).mkdir(parents=True)
        Image.new("RGB", (8, 8)).save(f"set/{folder}/a.JPG", "JPEG")
    truth = truth_for(read_collection(Path("set")), "top1", names)
    assert [truth.class_ids[truth.labels[Path("set", f, "a.JPG")]] for f in folders] == ids


_JSON = st.recursive(
    st.none() | st.integers(-2, 3) | st.floats() | st.sampled_from(["0.png", "x", ""]),
    lambda inner: (
        st.lists(inner, max_size=4)
        | st.dictionaries(
            st.sampled_from(
                ["id", "name", "file_name", "image_id", "category_id", "bbox", "width", "height"]
            ),
            inner,
        )
    ),
    max_leaves=12,
)


@settings(max_examples=80)
@given(st.text("01.,;- \t\neinf²٣", max_size=30), _JSON, _JSON, _JSON)
def test_any_label_is_read_or_skipped(line, images, annotations, categories):
    with TemporaryDirectory() as name:
        Path(name, "0.png").touch()
        Path(name, "0.txt").write_text(line, "utf-8")
        document = {"images": images, "annotations": annotations, "categories": categories}
        Path(name, "a.json").write_text(json.dumps(document))
        found = read_collection(Path(name))
    for marks in found.marks.values():
        assert all(mark.name in found.classes for mark in marks.objects)


def write_names(path, names):
    Path(path).write_text(f"names: {names}" if path.endswith("yaml") else "\n".join(names))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("set/data.yaml", "set/data - Copy.yaml"),
        ("set/data.yaml", "set/labels/classes.txt"),
        ("set/classes.txt", "set/classes (1).txt"),
    ],
)
def test_name_files_that_disagree_are_both_named(one, other):
    write_yolo("set/labels", truth := blob_pictures("set/images", count=2))
    write_names(one, NAMES)
    write_names(other, ["Red", "Green"])
    assert boxes_of("set") == truth
    write_names(other, NAMES[::-1])
    with pytest.raises(DsgenError, match="class names differ") as raised:
        read_collection(Path("set"))
    assert one in raised.value.cause and other in raised.value.cause


def test_labels_without_names_take_none_from_exports_that_disagree():
    for part, names in {"a": NAMES, "b": NAMES[::-1], "c": None}.items():
        write_yolo(f"set/{part}", blob_pictures(f"set/{part}", count=1))
        if names:
            write_names(f"set/{part}/classes.txt", names)
    with pytest.raises(DsgenError, match=r"a/classes.txt and set/b/classes.txt"):
        read_collection(Path("set"))


def write_labels(path, truth):
    write_coco(path, truth) if path.endswith("json") else write_yolo(Path(path).parent, truth)


@pytest.mark.parametrize("change", ["class", "box", "count"])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("set/instances.json", "set/instances - Copy.json"),
        ("set/images/0.txt", "set/labels/0.txt"),
        ("set/a.json", "set/labels/0.txt"),
    ],
)
def test_labels_that_disagree_are_both_named(one, other, change):
    truth = blob_pictures("set/images", count=1)
    (number, *box), second = truth["0.png"]
    write_names("set/data.yaml", NAMES)
    write_labels(one, truth)
    write_labels(other, {"0.png": [second, (number, *box)]})
    assert sorted(boxes_of("set")["0.png"]) == sorted(truth["0.png"])
    changed = {"class": [((number + 1) % 3, *box)], "box": [(number, 0, 0, 9, 9)], "count": []}
    write_labels(other, {"0.png": [second, *changed[change]]})
    with pytest.raises(DsgenError, match=r"labels of 0\.png differ") as raised:
        read_collection(Path("set"))
    assert one in raised.value.cause and other in raised.value.cause


def test_cocos_keypoints_are_no_rival_to_its_instances():
    write_coco("set/instances_val.json", truth := blob_pictures("set", count=1))
    write_coco("set/person_keypoints_val.json", {"0.png": []})
    assert boxes_of("set") == truth
