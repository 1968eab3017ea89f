"""Edits and settings follow what they were meant for, and a user's pictures stay at home."""

import shutil
import subprocess
from pathlib import Path

import pytest
from dotenv import dotenv_values

import dsgen
from dsgen.recipe.fill_secrets import environment
from samples.make_model import make
from tests.support import contents, noise, read_config, save_model

SKIP = ("--engine", "skip")
READER = """g (float[N,3,32,96] x) => (float[N,24,37] y) {
    c = Conv<strides=[32,4]>(x, w) s = Squeeze(c, axis) t = Transpose<perm=[0,2,1]>(s)
    y = Softmax(t) }"""


def test_an_edit_is_not_left_behind_by_another_format(cli, models):
    cli("blobs.onnx", "-o", "b", "--threshold", 0.4, *SKIP)
    config = Path("b/config_infer.txt")
    config.write_text(config.read_text().replace("threshold=0.4\n", "threshold=0.8\n"))
    before, refusal = contents("b"), cli("b", "--config-format", "yaml", *SKIP)
    assert (refusal.exit_code, contents("b")) == (1, before)
    assert "config_infer.txt" in refusal.stderr
    assert "--threshold 0.8" in refusal.stderr
    cli("b", "--config-format", "yaml", "--threshold", 0.8, "--force", *SKIP)
    assert Path("b/config_infer.txt.orig").read_bytes() == before["config_infer.txt"]
    assert read_config("b/config_infer.yml")["class-attrs-all"]["pre-cluster-threshold"] == "0.8"


@pytest.mark.parametrize("group", ["source1", "gate"])
def test_a_source_keeps_its_settings_when_it_moves(models, group):
    uris = "[uris]\nclip = file:///clip.mp4\ngate = rtsp://cam/1\n"
    more = f"[app]\n[[{group}]]\nlatency = 777\n[analytics]\n[[1]]\nzone a = 0,0, 90,0, 90,90\n"
    Path("dsgen.ini").write_text(f"{uris}[models]\n[[det]]\nfile = blobs.onnx\n{more}")
    app = read_config(dsgen.generate("dsgen.ini", engine="skip").app_config)
    (number,) = (n for n in (0, 1) if app[f"source{n}"]["uri"] == "rtsp://cam/1")
    assert [n for n in (0, 1) if app[f"source{n}"].get("latency") == "777"] == [number]
    assert f"roi-filtering-stream-{number}" in read_config(app["nvds-analytics"]["config-file"])


@pytest.mark.parametrize("second", ["plates", "other"])
def test_a_text_reader_runs_on_the_inner_detectors_objects(cli, models, second):
    shutil.copy("blobs.onnx", f"{second}.onnx")
    save_model("ocr.onnx", READER, w=noise(37, 3, 32, 4), axis=[2])
    result = cli("init", "p", "blobs.onnx", f"{second}.onnx", "ocr.onnx", *SKIP)
    inner, reader = (read_config(f"p/{n}/config_infer.txt")["property"] for n in (second, "ocr"))
    assert reader["operate-on-gie-id"] == inner["gie-unique-id"] != inner["operate-on-gie-id"]
    assert f"parent = {second}" in Path("p/dsgen.ini").read_text()
    assert "the parent: " in result.stdout


def test_starting_afresh_keeps_the_cameras_addresses_and_names_what_goes(cli, models):
    cli("blobs.onnx", "-o", "b", "--source", "rtsp://cam/1", "--deepstream", 7.1, *SKIP)
    assert "had --source, --deepstream" in cli("blobs.onnx", "-o", "b", "--force", *SKIP).stdout
    assert "rtsp://cam/1" in Path("b/deepstream_app.txt.orig").read_text()


@pytest.mark.parametrize(
    "uri", ["http://cam/v.cgi?loginuse=a&loginpas=Zq1", "rtsp://admin:12/Zq1@192.0.2.1/main"]
)
def test_a_password_that_is_typed_into_a_committed_recipe_leaves_git(cli, models, uri):
    def git(*words):
        return subprocess.run(["git", "-C", "p", *words], capture_output=True, text=True).stdout

    cli("init", "p", "blobs.onnx", "--source", "rtsp://cam/1", *SKIP)
    git("init")
    git("add", "-A")
    recipe = Path("p/dsgen.ini")
    recipe.write_text(recipe.read_text().replace("rtsp://cam/1", uri))
    assert cli(recipe, *SKIP).exit_code == 0
    git("add", "-A")
    assert ("config_infer.txt" in git("ls-files"), git("grep", "--cached", "Zq1")) == (True, "")
    assert recipe.stat().st_mode & 0o077 == 0


def test_the_script_on_the_target_reads_env_as_dotenv_does(tmp_path):
    (tmp_path / ".env").write_text(r'ZQ="a\tb \"c\" \\ \q"')
    assert environment(tmp_path)["ZQ"] == dotenv_values(tmp_path / ".env")["ZQ"]


def test_no_picture_of_the_users_is_copied(models):
    make("photos", "pictures")
    dsgen.generate("blobs.onnx", "plain", engine="skip")
    dsgen.generate("blobs.onnx", "b", engine="skip", options=dsgen.ModelOptions(pictures="photos"))
    own, plain = (
        {name: data for name, data in contents(folder).items() if data.startswith(b"\x89PNG")}
        for folder in ("b", "plain")
    )
    assert own == plain
