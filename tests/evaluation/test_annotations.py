"""Files as each tool's documentation has them, written from the pictures' own truth."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings, strategies as st

import dsgen
from dsgen import DsgenError
from dsgen.evaluation.label_formats import read_collection
from dsgen.evaluation.metrics import in_pixels
from dsgen.evaluation.truth import truth_for
from tests.evaluation.toys import blob_pictures, write_coco, write_yolo

NAMES = ["red", "green", "blue"]
OPEN_IMAGES = "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsGroupOf\n"


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(text.encode())


def each(boxes, form):
    return "".join(form(NAMES[number], *box) for number, *box in boxes)


def voc(folder, truth, difficult=0):
    def box(name, *corners):
        sides = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>".format(*corners)
        inner = f"<name>{name}</name><difficult>{difficult}</difficult><bndbox>{sides}</bndbox>"
        return f"<object>{inner}</object>"

    for name, boxes in truth.items():
        top = "<filename>stale.jpg</filename><size><width>0</width><height>0</height></size>"
        write(
            Path(folder, name).with_suffix(".xml"),
            f"<annotation>{top}{each(boxes, box)}</annotation>",
        )


def labelme(folder, truth, kind="rectangle"):
    for name, boxes in truth.items():
        shapes = [{"label": "red", "shape_type": "line", "points": [[0, 0], [5, 5]]}]
        for n, a, b, c, d in boxes:
            points = [[c, d], [a, b]] if kind == "rectangle" else [[a, b], [c, b], [a + 1, d]]
            shapes.append({"label": NAMES[n], "shape_type": kind, "points": points})
        document = {
            "shapes": shapes,
            "imagePath": f"..\\x\\{name}",
            "imageWidth": 320,
            "imageHeight": 192,
        }
        write(Path(folder, name).with_suffix(".json"), json.dumps(document))


CVAT_SHAPES = {
    "box": '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'.format,
    "polygon": '<polygon label="{0}" points="{1},{2};{3},{2};{3},{4}"/>'.format,
    "mask": lambda n, a, b, c, d: (
        f'<mask label="{n}" left="{a}" top="{b}" width="{c - a}" height="{d - b}"/>'
    ),
    "turned": lambda n, a, b, c, d: (
        f'<box label="{n}" rotation="90" xtl="{(a + c - d + b) / 2}" ytl="{(b + d - c + a) / 2}" '
        f'xbr="{(a + c + d - b) / 2}" ybr="{(b + d + c - a) / 2}"/>'
    ),
}


def cvat(folder, truth, kind="box"):
    images = "".join(
        f'<image name="{name}" width="320" height="192">{each(boxes, CVAT_SHAPES[kind])}</image>'
        for name, boxes in truth.items()
    )
    write(f"{folder}/annotations.xml", f"<annotations><version>1.1</version>{images}</annotations>")


def open_images(folder, truth):
    rows = "".join(
        f"{Path(name).stem},xclick,/m/{n},1,{a / 320},{c / 320},{b / 192},{d / 192},0\n"
        for name, boxes in truth.items()
        for n, a, b, c, d in boxes
    )
    write(f"{folder}/validation-annotations-bbox.csv", OPEN_IMAGES + rows)
    write(f"{folder}/class-descriptions-boxable.csv", "/m/0,Red\n/m/1,Green\n/m/2,Blue\n")


def table(folder, truth, top="", separator=","):
    rows = (
        each(boxes, f"{name},320,192,{{}},{{}},{{}},{{}},{{}}\r\n".format)
        for name, boxes in truth.items()
    )
    text = "filename,width,height,class,xmin,ymin,xmax,ymax\r\n" + "".join(rows)
    write(f"{folder}/_annotations.csv", top + text.replace(",", separator))


def boxes_of(path):
    truth = truth_for(read_collection(Path(path)), "map50", NAMES)
    return {
        picture.name: [
            (truth.class_ids[m.name], *map(round, m.box)) for m in in_pixels(marks, (320, 192))
        ]
        for picture, marks in truth.labels.items()
    }


@pytest.mark.parametrize(
    ("writer", "more", "pictures", "labels", "given"),
    [
        (voc, (), "set", "set", "set"),
        (voc, (), "set/JPEGImages", "set/Annotations", "set/JPEGImages"),
        (voc, (), "set/images/val", "set/annotations/val", "set/images/val"),
        (labelme, (), "set/photos", "set/json", "set"),
        (labelme, ("polygon",), "set", "set", "set"),
        *((cvat, (kind,), "set/images", "set", "set/images") for kind in CVAT_SHAPES),
        (open_images, (), "set/validation", "set", "set/validation"),
        (open_images, (), "set/data", "set/labels", "set/data"),
        (table, (), "set/valid", "set/valid", "set"),
        (table, ("\ufeffsep=;\r\nMy boxes;;\r\n", ";"), "set", "set", "set"),
    ],
)
def test_boxes_as_each_tool_saves_them(writer, more, pictures, labels, given):
    writer(labels, truth := blob_pictures(pictures, count=3), *more)
    assert boxes_of(given) == truth


def test_pictures_of_one_name_get_the_labels_of_their_own_split():
    voc("set/train/annotations", blob_pictures("set/train/images", count=2, seed=1))
    voc("set/val/annotations", truth := blob_pictures("set/val/images", count=2))
    for name in truth:
        Path("set/train/images", name).unlink()
    blob_pictures("set/val/masks", count=2)
    assert boxes_of("set") == truth


def test_a_difficult_object_is_not_demanded_and_a_converter_may_keep_it():
    voc("set", truth := blob_pictures("set", count=1), difficult=1)
    assert all(m.is_crowd for m in read_collection(Path("set")).marks[Path("set/0.png")].objects)
    write_coco("set/converted.json", truth)
    assert boxes_of("set") == truth


@pytest.mark.parametrize("other", [labelme, cvat, open_images, table, write_yolo])
def test_two_formats_that_disagree_are_both_named(other):
    voc("set", truth := blob_pictures("set", count=1))
    before = set(Path("set").iterdir())
    other("set", truth)
    assert boxes_of("set") == truth
    other("set", {"0.png": truth["0.png"][:1]})
    with pytest.raises(DsgenError, match=r"labels of 0\.png differ") as raised:
        read_collection(Path("set"))
    assert "set/0.xml" in raised.value.cause
    assert any(str(path) in raised.value.cause for path in set(Path("set").iterdir()) - before)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("set/data.yaml", "path: /content/set\ntrain: images/train\nval: images/val"),
        ("set/data.yaml", "train: ../images/train\nval: ../images/val"),
        ("set/data.yaml", "val: [val.txt]"),
        ("cfg/blobs.yml", "path: ../set\nval: images/val"),
    ],
)
def test_data_yaml_stands_for_its_validation_pictures(file, text):
    write_yolo("set/labels/train", blob_pictures("set/images/train", count=3, seed=1))
    truth = blob_pictures("set/images/val", count=2)
    write_yolo("set/labels/val", {k: [(2 - n, *box) for n, *box in v] for k, v in truth.items()})
    write("set/val.txt", "./images/val/0.png\r\n./images/val/1.png\r\n")
    write(file, f"{text}\nnames: {NAMES[::-1]}")
    assert boxes_of(file) == truth


def test_evaluate_gives_one_value_for_every_format():
    truth = blob_pictures("set/images", count=3)
    config = dsgen.generate("blobs.onnx", "out", engine="skip").bundles[0].config
    write_yolo("set/labels", truth)
    write("set/data.yaml", f"val: images\nnames: {NAMES}")
    first = dsgen.evaluate(config, "set/data.yaml", "worst")
    Path("set/labels").rename("moved")
    cvat("set", truth)
    second = dsgen.evaluate(config, "set")
    assert (first.value, first.pictures) == (second.value, second.pictures) == (1, 3)


def classes_of(names=NAMES):
    truth = truth_for(read_collection(Path("set")), "top1", names)
    return {path.name: truth.class_ids[name] for path, name in truth.labels.items()}


def test_roboflows_table_of_classes():
    blob_pictures("set/valid", count=2)
    write("set/valid/_classes.csv", "filename, Blue, Red\n0.png, 0, 1\n1.png, 1, 0\n")
    assert classes_of() == {"0.png": 0, "1.png": 2}
    Path("set/valid").rename("set/red")
    with pytest.raises(DsgenError, match=r"classes of 1\.png differ in set/red and set/red/_cl"):
        classes_of()
    Path("set/red").rename("set/valid")
    write("set/valid/_classes.csv", "filename, Blue, Red\n0.png, 1, 1\n")
    with pytest.raises(DsgenError, match="several classes"):
        classes_of()


def test_split_folders_are_no_classes():
    for split in ("train", "valid"):
        blob_pictures(f"set/{split}", count=1)
    write("set/truth.tsv", "train/0.png\t1\n")
    with pytest.raises(DsgenError, match=r"none were understood in truth\.tsv"):
        classes_of(["class_0", "class_1"])


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("_annotations.createml.json", '[{"image": "0.png"}]', "understood in _annotations.create"),
        ("a.xml", '<annotations><track label="red"/></annotations>', "a.xml: it is CVAT for video"),
        ("a.xml", '<annotations><image name="0.png"><ellipse/></image></annotations>', "<ellipse>"),
    ],
)
def test_a_layout_that_is_not_read_is_named(name, text, words):
    blob_pictures("set", count=1)
    write(f"set/{name}", text)
    with pytest.raises(DsgenError, match=words):
        boxes_of("set")


@settings(max_examples=120)
@given(st.sampled_from([voc, labelme, cvat, open_images, table]), st.data())
def test_a_damaged_file_is_read_or_skipped(writer, data):
    with TemporaryDirectory() as folder:
        Path(folder, "0.png").touch()
        writer(folder, {"0.png": [(0, 10, 20, 30, 40)]})
        file = max(Path(folder).iterdir(), key=lambda path: path.stat().st_size)
        text = file.read_text()
        at, length = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 8))
        new = data.draw(st.sampled_from(["", "nan", "1e999", "-", "\0", '"', ",", "null", "[]"]))
        file.write_text(text[:at] + new + text[at + length :])
        found = read_collection(Path(folder))
    for mark in (mark for marks in found.marks.values() for mark in marks.objects):
        assert mark.name in found.classes
        assert mark.box[0] <= mark.box[2] < float("inf")
