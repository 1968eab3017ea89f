import json
from pathlib import Path

import pytest
from PIL import Image

import dsgen
from tests.evaluation.toys import (
    blob_pictures,
    shade_classifier,
    shade_folders,
    write_coco,
    write_yolo,
)
from tests.support import save_model

CONFIG = """[property]
gie-unique-id=1
onnx-file=shades.onnx
labelfile-path=row.txt
network-type=1
net-scale-factor={}
"""


def hand_written(factor):
    shade_classifier("shades.onnx")
    Path("row.txt").write_text("brick;denim;moss;rust;sky;soot\n")
    Path("config.txt").write_text(CONFIG.format(factor))
    return "config.txt"


def detector():
    options = dsgen.ModelOptions(scale=1 / 255, color="rgb", resize="stretch")
    return dsgen.generate("blobs.onnx", "out", options=options, engine="skip").bundles[0].config


def test_a_wrong_scale_factor_shows_as_a_number(cli):
    shade_folders("set")
    right = json.loads(cli("evaluate", hand_written(1 / 255), "set", "--json").stdout)
    assert (right["metric"], right["value"], right["pictures"]) == ("top1", 1.0, 30)
    assert [(row["label"], row["count"]) for row in right["classes"]][:2] == [
        ("brick", 5),
        ("denim", 5),
    ]
    assert dsgen.evaluate(hand_written(1), "set").value < 0.5


def test_pictures_as_people_keep_them(cli):
    shade_folders("set", each=1)
    Image.new("L", (40, 40), 45).save("set/soot/gray.JPEG", "JPEG")
    Image.new("RGBA", (40, 40), (70, 150, 60, 255)).save("set/moss/alpha.PNG", "PNG")
    Path("set/moss/broken.jpg").write_bytes(b"not a picture")
    Path("set/moss/Thumbs.db").write_bytes(b"x")
    Path("set/rust/0.png").rename("set/sky/misplaced.png")
    result = cli("evaluate", hand_written(1 / 255), "set", "--worst", "bad")
    assert "top-1 0.875 on 8 pictures" in result.stdout
    assert "broken.jpg: not a picture" in result.stdout
    assert Path("bad/worst-01-misplaced.png").is_file()


def test_map_is_the_area_under_the_precision():
    """Blue is found in 2 of its 4 labelled places, so at 51 of COCO's 101 steps of recall."""
    truth = blob_pictures("set", count=12)
    with_blue = [name for name, boxes in truth.items() if any(box[0] == 2 for box in boxes)]
    for name in with_blue[2:]:
        Path("set", name).unlink()
        del truth[name]
    for name in with_blue[:2]:
        truth[name].append((2, 0, 180, 8, 190))
    write_coco("set/labels.json", truth)
    result = dsgen.evaluate(detector(), "set")
    assert [round(each.value, 3) for each in result.classes] == [1, 1, round(51 / 101, 3)]
    assert result.value == pytest.approx((2 + 51 / 101) / 3)
    assert {path.name for path in result.worst[:2]} == set(with_blue[:2])


def test_looser_boxes_lower_only_the_stricter_map():
    """Labels 1.6 times as wide overlap by 0.625, which passes 3 of the 10 bars."""
    truth = blob_pictures("set")
    wider = {k: [(n, a, b, a + 1.6 * (c - a), d) for n, a, b, c, d in v] for k, v in truth.items()}
    write_coco("set/labels.json", wider)
    result = dsgen.evaluate(detector(), "set")
    assert (result.value, result.map50_95) == pytest.approx((1, 0.3))


def test_labels_are_for_the_upright_picture():
    write_yolo("set", truth := blob_pictures("set", count=2))
    for name in truth:
        turned, exif = Image.open(f"set/{name}").rotate(90, expand=True), Image.Exif()
        exif[0x0112] = 6
        turned.save(f"set/{name}", exif=exif)
    assert dsgen.evaluate(detector(), "set").value == pytest.approx(1)
    for name in truth:
        Path("set", name).with_suffix(".txt").unlink()
    write_coco("set/labels.json", truth, size=(192, 320))
    with pytest.raises(dsgen.DsgenError, match="label is for 192x320 pixels"):
        dsgen.evaluate("out/config_infer.txt", "set")


def test_an_application_is_measured_through_its_muxer():
    write_yolo("set", blob_pictures("set", count=2))
    assert dsgen.evaluate(detector().with_name("deepstream_app.txt"), "set").value == pytest.approx(
        1
    )


@pytest.mark.parametrize(
    ("folder", "message"),
    [("absent", "absent"), ("empty", "holds no pictures"), ("plain", "boxes as YOLO, KITTI, COCO")],
)
def test_a_folder_with_nothing_usable_is_an_error(cli, folder, message):
    Path("empty").mkdir()
    blob_pictures("plain", count=1)
    result = cli("evaluate", detector(), folder)
    assert result.exit_code == 1
    assert message in result.stderr


def test_kitti_labels_are_corners_in_pixels():
    Path("set/label_2").mkdir(parents=True)
    for name, boxes in blob_pictures("set/image_2").items():
        rows = (
            f"{('red', 'green', 'blue')[n]} 0.00 0 0.00 {a} {b} {c} {d}{' 0' * 7}\n"
            for n, a, b, c, d in boxes
        )
        Path("set/label_2", name).with_suffix(".txt").write_text("".join(rows))
    assert dsgen.evaluate(detector(), "set").value == pytest.approx(1)


def test_what_bends_the_value_is_named():
    write_yolo("set/train", blob_pictures("set/train", count=1))
    write_yolo("set/valid", blob_pictures("set/valid", count=2))
    dsgen.generate("blobs.onnx", "set/out", engine="skip")
    result = dsgen.evaluate("set/out/deepstream_app.txt", "set")
    order, muxer, training = result.notes
    assert result.pictures == 3
    assert order.endswith("0 is red, 2 is blue")
    assert "muxer pads 3 of 3 pictures to 1920x1080" in muxer
    assert "training pictures count too" in training
    assert len(dsgen.evaluate("set/out", "set/valid").notes) == 1


def test_a_label_for_each_line_is_named_once_as_the_cause():
    shade_folders("set", each=1)
    config = hand_written(1 / 255)
    Path("row.txt").write_text(Path("shades.names").read_text())
    empty, cause = dsgen.evaluate(config, "set").notes
    assert empty == "5 of 6 pictures have a label and gave no result"
    assert "all its classes on one line" in cause


def test_each_folder_is_judged_by_the_output_that_has_its_class():
    """The second output is always surer than the first."""
    text = """g (float[1,3,8,8] image) => (float[1,3] colour, float[1,2] light) {
        pooled = GlobalAveragePool(image) colour = Flatten(pooled) light = MatMul(colour, sums) }"""
    config = hand_written(1 / 255)
    save_model("shades.onnx", text, sums=[[1.0, 0.0]] * 3)
    Path("row.txt").write_text("rust;moss;sky\nday;night\n")
    shade_folders("set", each=1)
    Path("set/brick").rename("set/day")
    result = dsgen.evaluate(config, "set")
    assert (result.value, result.pictures) == (1, 4)
