"""`--merge` makes one class of several, before NMS."""

from pathlib import Path

import pytest
from PIL import Image, ImageDraw

import dsgen
from samples.make_model import make
from tests.support import assert_builds, read_config

SKIP = ("--engine", "skip")


@pytest.fixture(autouse=True)
def model(cli, no_tensorrt):
    """A van that looks both red and blue, and something green."""
    make("m.onnx", "detector")
    picture = Image.new("RGB", (320, 192), "gray")
    for box, colour in (
        ((20, 20, 150, 150), "red"),
        ((26, 26, 144, 144), "blue"),
        ((200, 40, 280, 90), "lime"),
    ):
        ImageDraw.Draw(picture).rectangle(box, colour)
    picture.save("p.png")


def labels(config):
    return sorted(found.label for found in dsgen.preview(config, "p.png").objects)


def test_one_van_is_not_counted_twice(cli):
    cli("m.onnx", "-o", "b", *SKIP)
    assert labels("b") == ["blue", "green", "red"]
    cli("b", "--merge", "van=Red, 2", "--merge", "tree=green", *SKIP)
    assert (labels("b"), Path("b/labels.txt").read_text()) == (["tree", "van"], "van\ntree\n")
    assert dsgen.validate("b").passed(strict=True)
    assert_builds("b/m.onnx")
    cli("b", "--keep", "van", *SKIP)
    assert labels("b") == ["van"]


def test_a_recipe_uses_the_new_name_everywhere(cli):
    make("colours.onnx")
    merge = "--merge", "van=blue,green", "--set", "colours.classes=van"
    assert cli("init", "p", "m.onnx", "colours.onnx", *merge, *SKIP).exit_code == 0
    assert read_config("p/colours/config_infer.txt")["property"]["operate-on-class-ids"] == "1"
    recipe = Path("p/dsgen.ini")
    text = recipe.read_text().replace("[[[merge]]]", "[[[thresholds]]]\nvan = 0.7\n[[[merge]]]")
    recipe.write_text(text + "[analytics]\n[[0]]\nzone a = 0,0, 90,0, 90,90\nclasses = van\n")
    app = read_config(dsgen.generate(recipe, engine="skip").app_config)
    assert read_config("p/m/config_infer.txt")["class-attrs-1"] == {"pre-cluster-threshold": "0.7"}
    assert "class-id=1\n" in Path("p", app["nvds-analytics"]["config-file"]).read_text()
    recipe.write_text(text.replace("classes = van", "classes = blue"))
    assert "class `blue`" in cli(recipe, *SKIP).stderr


def test_evaluate_merges_the_labels_too(cli):
    make("photos", "pictures")
    cli("m.onnx", "-o", "b", "--merge", "van=red,blue", *SKIP)
    report = dsgen.evaluate("b", "photos")
    assert [each.label for each in report.classes] == ["van", "green"]
    assert report.value > 0.95


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--merge van", "NAME=CLASS,CLASS"),
        ("--merge van=bleu", "did you mean 'blue'"),
        ("--merge a=red --merge b=red", "merged into both"),
        ("--merge a=red,green --keep 1", "new numbers"),
        ("--merge a=red,green --keep green", "merged into `a`"),
        ("--merge a=red --task raw", "whose boxes dsgen decodes"),
    ],
)
def test_a_merge_that_cannot_be_made(cli, flags, words):
    assert words in cli("m.onnx", *flags.split(), *SKIP).stderr
