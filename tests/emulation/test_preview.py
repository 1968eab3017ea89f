"""Classifiers, segmentation, the drawing and the command."""

import json

import numpy as np
import pytest
from PIL import Image

import dsgen

YOLO = "num-detected-classes=2", "custom-lib-path=x.so", "parse-bbox-func-name=NvDsInferParseYolo"


def drawn(path, *points):
    """Whether each point of the black picture has been coloured."""
    with Image.open(path) as picture:
        return [any(picture.getpixel(point)) for point in points]


def test_each_output_of_a_classifier_is_an_attribute(scene):
    scene.planted({"colour": [0.1, 0.7, 0.2], "make": [0.6, 0.4], "unsure": [0.5, 0.5]})
    config = scene.config("network-type=1", "classifier-threshold=0.5", labels="r;g;b\nvw;bmw\nx;y")
    results = dsgen.preview(config, scene.image).objects
    assert [(each.attribute, each.label) for each in results] == [(0, "g"), (1, "vw")]
    assert (results[0].confidence, results[0].box) == (0.7, (0, 0, 128, 64))


def test_a_classifier_with_one_label_a_line_reports_nothing(scene):
    scene.planted({"colour": [0.1, 0.7, 0.2]})
    result = dsgen.preview(scene.config("network-type=1", labels="r\ng\nb\n"), scene.image)
    assert result.objects == () and "on one line" in result.notes[0]


def halves(height, width):
    """Class 1 on the left, class 0 in the next quarter, and no class in the last."""
    scores = np.zeros((2, height, width), np.float32)
    scores[1, :, : width // 2] = scores[0, :, width // 2 : width * 3 // 4] = 1
    return scores


@pytest.mark.parametrize(
    ("outputs", "lines"),
    [
        ({"y": halves(32, 64)}, []),
        ({"y": halves(32, 64).transpose(1, 2, 0)}, ["segmentation-output-order=1"]),
        (
            {"argmax_1": np.tile(np.repeat([1, 1, 0, -1], 16)[:, None], (32, 1, 1))},
            [
                "custom-lib-path=x.so",
                "parse-segmentation-func-name=NvDsInferParseCustomPeopleSemSegNet",
            ],
        ),
    ],
)
def test_segmentation(scene, outputs, lines):
    scene.planted(outputs)
    config = scene.config("network-type=2", "num-detected-classes=2", *lines, labels="road\nsky")
    result = dsgen.preview(config, scene.image, scene.folder / "out.png")
    shares = [(part.class_id, part.label, part.share) for part in result.segments]
    assert shares == [(1, "sky", 0.5), (0, "road", 0.25), (-1, None, 0.25)]
    assert drawn(scene.folder / "out.png", (10, 10), (120, 10)) == [True, False]


def test_a_small_map_fits_only_the_older_releases(scene):
    scene.planted({"y": halves(8, 16)})
    config = scene.config("network-type=2", "num-detected-classes=2")
    assert dsgen.preview(config, scene.image, deepstream="6.3").segments[0].share == 0.5
    with pytest.raises(dsgen.DsgenError, match="input's size, 64x32"):
        dsgen.preview(config, scene.image, deepstream="8.0")


def test_an_instance_mask_is_drawn_within_its_box(scene):
    masks = np.zeros((1, 2, 2, 2), np.float32)
    masks[0, 1, :, 0] = 1
    scene.planted(
        {"generate_detections": [[8, 16, 30, 48, 1, 0.9]], "mask_fcn_logits/BiasAdd": masks}
    )
    config = scene.config(
        "network-type=3\ncluster-mode=4\nnum-detected-classes=2\noutput-instance-mask=1",
        "segmentation-threshold=0.5\ncustom-lib-path=x.so",
        "parse-bbox-instance-mask-func-name=NvDsInferParseCustomMrcnnTLTV2",
    )
    [only] = dsgen.preview(config, scene.image, scene.folder / "out.png").objects
    assert only.box == (32, 16, 96, 60)
    assert drawn(scene.folder / "out.png", (45, 40), (85, 40), (20, 40)) == [True, False, False]


def test_a_flattened_mask_has_the_inputs_proportions(scene):
    tensors = {"boxes": [[0.25, 0.25, 0.9, 0.75]], "scores": [0.9], "classes": [0]}
    tensors["masks"] = [[1, 1, 0, 0, 1, 1, 0, 0]]
    scene.planted({f"detection_{name}": values for name, values in tensors.items()})
    (scene.folder / "dsgen_parser.cpp").touch()
    config = scene.config(
        "network-type=3\ncluster-mode=4\nnum-detected-classes=1\noutput-instance-mask=1",
        "segmentation-threshold=0.5\ncustom-lib-path=x.so",
        "parse-bbox-instance-mask-func-name=NvDsInferParseDsgenMasks",
    )
    dsgen.preview(config, scene.image, scene.folder / "out.png")
    assert drawn(scene.folder / "out.png", (58, 22), (70, 22), (58, 50)) == [True, False, True]


@pytest.fixture
def config(scene):
    scene.planted({"output": [[16, 8, 32, 24, 0.75, 1]]})
    return scene.config(*YOLO, labels="dog\n猫\n")


def test_the_command_prints_and_draws(cli, scene, config):
    result = cli("preview", config, scene.image)
    assert "猫 (class 1)  0.75  at 32, 16, 64, 48" in result.stdout
    assert drawn("frame-preview.png", (48, 48), (48, 40)) == [True, False]
    assert cli("preview", config, scene.image).exit_code == 0  # its own drawing may be replaced


def test_json_for_an_applications_primary(cli, scene, config):
    (scene.folder / "app.txt").write_text(
        "[application]\n[secondary-gie0]\nenable=1\nconfig-file=infer.txt\n"
        "[primary-gie]\nenable=1\nconfig-file=infer.txt\n"
    )
    report = json.loads(cli("preview", "app.txt", scene.image, "--json").stdout)
    expected = {"class_id": 1, "label": "猫", "confidence": 0.75, "box": [32, 16, 64, 48]}
    assert expected.items() <= report["objects"][0].items() and report["notes"] == []
    assert not (scene.folder / "frame-preview.png").exists()


@pytest.mark.parametrize(("output", "flags"), [("frame.png", ["--force"]), ("labels.txt", [])])
def test_the_users_files_are_not_drawn_over(cli, scene, config, output, flags):
    before = (scene.folder / output).read_bytes()
    assert cli("preview", config, scene.image, "-o", output, *flags).exit_code == 1
    assert (scene.folder / output).read_bytes() == before


@pytest.mark.parametrize("keep", [None, 0, 20, 60])
def test_a_missing_or_cut_picture_is_one_error(cli, scene, config, keep):
    if keep is not None:
        (scene.folder / "bad.png").write_bytes(scene.image.read_bytes()[:keep])
    result = cli("preview", config, "bad.png")
    assert result.exit_code == 1 and result.stderr.startswith("error: bad.png: ")
    assert not (scene.folder / "bad-preview.png").exists()
