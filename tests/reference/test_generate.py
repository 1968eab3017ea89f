"""`--reference` runs a real script, and the bundle then gives what that script gives."""

import json
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

import dsgen
from dsgen.deepstream.releases import NEWEST_KNOWN
from dsgen.prepare.model import as_parent, prepare_model
from dsgen.prepare.read import read_model
from dsgen.progress import silent
from samples.make_model import make
from tests.reference.conftest import save_raw
from tests.support import assert_builds, contents, read_config, save_model

RAW = ("--task", "raw", "--engine", "skip")
INVENTED = "y = run((stretched()[..., ::-1] - (10, 20, 30)) / (1.1, 0.9, 1.3))[0]\n"
COUNTED = "open('runs', 'a').write('x')\nrun(stretched() - 5)"


def outputs_agree(command, config="b/config_infer.txt"):
    subprocess.run(command.format("photo.png"), shell=True, check=True)
    (tensor,) = dsgen.preview(config, "photo.png", tensors=True).tensors
    wanted = np.load("y.npy").ravel()
    return abs(np.array(tensor.values) - wanted).mean() < 0.03 * wanted.std()


def test_invented_numbers_come_out_and_regenerate_without_the_script(cli, script):
    command = script(INVENTED + "np.save('y', y)")
    report = json.loads(cli("m.onnx", "-o", "b", "--reference", command, "--json", *RAW).stdout)
    levels = report["bundles"][0]["decisions"]["scale, mean, std"]
    assert (levels["value"], levels["origin"]) == (
        "(pixel - [10, 20, 30]) / [1.1, 0.9, 1.3]",
        "measured",
    )
    assert outputs_agree(command)
    Path("demo.py").unlink()
    assert cli("b", "--check").exit_code == 0
    assert cli("b", "--sources", 2, "--deepstream", 7.1, "--engine", "skip").exit_code == 0
    keys = read_config("b/config_infer.txt")["property"]
    assert (keys["offsets"], keys["model-color-format"]) == ("10;20;30", "1")
    assert b"demo.py" not in b"".join(contents("b").values())
    assert "--reference" in cli("b", "--unset", "reference", "--engine", "skip").stdout


@pytest.mark.parametrize(
    ("channels", "tensor"),
    [
        (3, "padded((114, 114, 114), (0.5, 0.5)) / 255"),
        (3, "np.float32(ImageOps.fit(picture, (64, 48), Image.BILINEAR)) - 128"),
        (1, "stretched()[..., 0] / 255"),
        (4, "np.dstack([stretched(), np.ones((48, 64))])"),
    ],
)
def test_what_nvinfer_cannot_do_goes_into_the_graph(cli, script, channels, tensor):
    save_raw(channels=channels)
    command = script(f"np.save('y', run({tensor})[0])")
    result = cli("m.onnx", "-o", "b", "--reference", command, *RAW)
    assert "inside the graph" in result.stdout
    assert "cannot follow" not in result.stdout
    assert outputs_agree(command)
    assert dsgen.validate("b").passed(strict=True)
    assert_builds("b/m.onnx")


@pytest.mark.parametrize("divisor", ["x.std()", "np.ptp(x)"])
def test_what_no_graph_does_is_told_with_its_effect(cli, script, divisor):
    command = script(f"x = stretched()\nrun((x - x.min()) / {divisor})")
    told = " ".join(cli("m.onnx", "-o", "b", "--reference", command, *RAW).stdout.split())
    assert "nvinfer cannot follow the reference" in told
    assert "changes the outputs by" in told


def test_a_flag_wins_and_its_effect_is_told(cli, script):
    result = cli(
        "m.onnx", "-o", "b", "--reference", script(INVENTED), "--resize", "letterbox", *RAW
    )
    assert "prepares a picture differently" in result.stdout
    assert read_config("b/config_infer.txt")["property"]["maintain-aspect-ratio"] == "1"


def test_a_second_input_of_any_name_is_folded(cli, script):
    text = """g (float[N,3,48,64] x, float[N,2] hw) => (float[N,2] y) {
        m = ReduceMean<axes=[1,2,3]>(x) f = Flatten(m) y = Add(f, hw) }"""
    save_model("m.onnx", text)
    command = script("run(stretched() / 1e4, hw=np.float32([picture.size[::-1]]))")
    cli("m.onnx", "-o", "b", "--reference", command, *RAW)
    (tensor,) = dsgen.preview("b/config_infer.txt", "photo.png", tensors=True).tensors
    assert tensor.values == pytest.approx((48, 64), abs=0.03)


def test_a_model_class_of_opencv_that_prepares_the_picture_itself(cli, script):
    pytest.importorskip("cv2")
    command = script("""import cv2
model = cv2.dnn.ClassificationModel("m.onnx")
model.setInputParams(1 / 50, (64, 48), (1, 2, 3))
model.classify(cv2.imread(sys.argv[1]))""")
    told = cli("m.onnx", "-o", "b", "--reference", command, *RAW).stdout
    assert "bgr (measured" in told


def test_opencvs_dnn_with_a_warm_up_and_a_window(cli, script):
    pytest.importorskip("cv2")
    command = script("""import cv2
cv2.namedWindow("demo")
net = cv2.dnn.readNet("m.onnx")
for _ in range(6):
    net.setInput(np.random.rand(1, 3, 48, 64).astype("float32"))
    net.forward()
frame = cv2.imread(sys.argv[1])
net.setInput(cv2.dnn.blobFromImage(frame, 1 / 50, (64, 48), (1, 2, 3), swapRB=True))
np.save("y", net.forward())
while True:
    cv2.imshow("demo", frame)""")
    told = cli("m.onnx", "-o", "b", "--reference", command, *RAW).stdout
    assert "(pixel - [1, 2, 3]) / 50 (measured" in told
    assert "open a window" in told


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("print('last words')\n1 / 0", ("exit status 1", "last words", "ZeroDivisionError")),
        ("print('last words')", ("ran no model", "last words")),
        ("picture.show()", ("opened a window",)),
        ("run(np.zeros((48, 64, 3)))", ("does not find the picture",)),
        ("run(stretched()); run(stretched() / 2)", ("several ways",)),
        (
            "run(stretched())\nsession = ort.InferenceSession('n.onnx')\nrun(stretched())",
            ("several models",),
        ),
    ],
)
def test_a_script_that_cannot_be_measured_gets_one_message(cli, script, lines, words):
    shutil.copy("m.onnx", "n.onnx")
    result = cli("m.onnx", "-o", "b", "--reference", script(lines), *RAW)
    assert (result.exit_code, result.stderr.count("error:"), Path("b").exists()) == (1, 1, False)
    assert all(word in result.stderr for word in words)


def is_running(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and status.read_text().split()[2] != "Z"


def test_a_script_that_hangs_ends_with_all_that_it_started(cli, script):
    lines = (
        "import subprocess, time\nchild = subprocess.Popen(['sleep', '99'], start_new_session=True)"
    )
    command = script(
        lines + "\nopen('pid', 'w').write(str(child.pid))\nprint('waiting')\ntime.sleep(99)"
    )
    result = cli("m.onnx", "--reference", command, "--reference-timeout", 4, *RAW)
    assert "did not end within 4 seconds; its output ends:\n  | waiting" in result.stderr
    time.sleep(0.2)
    assert not is_running(Path("pid").read_text())


def test_a_recipes_command_runs_only_when_it_is_asked_for(cli, script):
    model = f"[models]\n[[m]]\nfile = m.onnx\ntask = raw\nreference = {script(COUNTED)}\n"
    Path("dsgen.ini").write_text(model)
    for words in (["dsgen.ini"], ["dsgen.ini", "--check"]):
        assert "add --measure" in cli(*words).stderr
    cli("validate", "dsgen.ini")
    assert not Path("runs").exists()
    assert cli("dsgen.ini", "--measure", "--engine", "skip").exit_code == 0
    Path("runs").unlink()
    Path("dsgen.ini").write_text("[pipeline]\nsources = 2\ndeepstream = 7.1\n" + model)
    for words in (["dsgen.ini", "--engine", "skip"], ["dsgen.ini", "--check"], ["validate", "."]):
        assert cli(*words).exit_code == 0
    assert read_config("m/config_infer.txt")["property"]["offsets"] == "5;5;5"
    save_raw(seed=1)
    assert "add --measure" in cli("dsgen.ini").stderr
    assert not Path("runs").exists()


def test_a_secret_in_the_command_stays_out_of_the_recipe(cli, script):
    command = (
        "HF_TOKEN=Zq1 " + script("assert sys.argv[3] == 'Zq2'\nrun(stretched())") + " --api-key Zq2"
    )
    assert cli("init", "p", "m.onnx", "--reference", command, *RAW).exit_code == 0
    assert "Zq" not in Path("p/dsgen.ini").read_text()
    assert cli("p/dsgen.ini", "--check", "--measure").exit_code == 0


def test_init_keeps_a_command_that_works_from_the_project(cli, script):
    assert cli("init", "deep/p", "m.onnx", "--reference", script(COUNTED), *RAW).exit_code == 0
    assert cli("deep/p/dsgen.ini", "--check").exit_code == 0
    assert cli("deep/p/dsgen.ini", "--check", "--measure").exit_code == 0
    assert Path("runs").read_text() == "x" * 6


def test_a_parent_that_runs_again_for_alignment_keeps_what_its_export_measured(tmp_path):
    make(path := tmp_path / "m.onnx", "detector")
    model, training = onnx.load(path), {"scale": 1, "mean": [10, 20, 30], "std": [2]}
    measured = {"size": [96, 160], "layout": "NHWC", "training": training}
    onnx.helper.set_model_props(model, {"dsgen.measured": json.dumps(measured)})
    onnx.save(model, path)
    options = dsgen.ModelOptions()
    first = prepare_model(read_model(path), options, NEWEST_KNOWN, silent)
    again, graph = as_parent("m", first, options, NEWEST_KNOWN).at_size(None)
    assert str(again.spec.levels) == "(pixel - [10, 20, 30]) / 2"
    assert "dsgen.measured" not in graph.metadata
