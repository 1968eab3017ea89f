"""`--fix` and `--diff`: what is changed, what is kept, and what a failure leaves."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from dsgen import validate
from tests.support import ROOT
from tests.validation.setups import ENGINE, Folder, told
from tests.validation.test_app_rules import TWO, write_app

# fmt: off
EDITS = [
    ("; remark", "# remark"),
    (";interval=1", "#interval=1"),
    ("  net-scale-factor = 0.5 # half", "  # half\r\n  net-scale-factor = 0.5"),
    ("net-scale-factor=1/4", "net-scale-factor=0.25"),
    ("maintain-aspect-ration=1", "maintain-aspect-ratio=1"),
    ("Maintain_Aspect_Ratio=1", "maintain-aspect-ratio=1"),
    ("maintain-aspect-ratio=True", "maintain-aspect-ratio=1"),
    ("infer-dims=3x32x32", "infer-dims=3;32;32"),
    ("offsets=100, 110, 120", "offsets=100;110;120"),
    ("classifier-type=a  # remark", "# remark\r\nclassifier-type=a"),
    ('classifier-type="a" ', "classifier-type=a"),
    ("[class-attrs-all] # all\r\nthreshold=0.5",
     "# all\r\n[class-attrs-all]\r\npre-cluster-threshold=0.5"),
    ("interval=1\r\ninterval=1", "interval=1"),
    ("uff-input-dims=3;32;32;0", "infer-dims=3;32;32"),
    ("infer-dims=32;32;3", "infer-dims=3;32;32"),
    ("symetric-padding=0", "symmetric-padding=0"),
    ("interval=0\r\nforce-implicit-batch-dim=1\r\noutput-blob-names=gone", "interval=0"),
    # Where the meaning is in doubt, nothing is touched.
    ("interval=1\r\ninterval=2", None),
    ("net-scale-factor=0,5", None),
    ("offsets=0.485;0.456;0.406", None),
    ("input-object-mix-width=x", None),
    ("batch_size=4", None),
]
# fmt: on


@pytest.mark.parametrize(("before", "after"), EDITS, ids=ascii)
def test_an_edit_keeps_every_other_byte(folder, before, after):
    head = folder.config().read_text().replace("\n", "\r\n") + "\r\n# caf\udce9\r\n"
    config = folder.write("infer.txt", f"{head}{before}\r\n\t# end")
    result = validate(config, fix=True)
    assert (
        config.read_bytes().decode(errors="surrogateescape")
        == f"{head}{after or before}\r\n\t# end"
    )
    assert result.passed(strict=True) == bool(after) == bool(result.fixed)
    assert validate(config, fix=True).diff == ""


def test_one_fix_uncovers_the_next(folder):
    good = folder.config().read_text()
    bad = good.replace("[property]", "\ufeff[Property]").replace(ENGINE, "fast.engine")
    config = folder.write("infer.txt", bad)
    assert validate(config, fix=True).passed(strict=True)
    assert config.read_text() == good


def test_yaml(folder):
    text = "property:\n  onnx-file: m.onnx  # mine\n  enable-dla: {}\n  infer-dims: {}  # size\n"
    config = folder.write("c.yml", text.format("false", "[3, 32, 32]"))
    validate(config, fix=True)
    named = "property:\n  num-detected-classes: 3\n"
    named += "  model-engine-file: m.onnx_b1_gpu0_fp32.engine\n"
    assert config.read_text() == text.format(0, "3;32;32").replace("property:\n", named)


def test_an_overridden_batch_is_named_in_the_app(folder):
    app = write_app(folder, **TWO, primary_gie={"batch_size": 2, "enable": "true"})
    infer = (folder.path / "infer.txt").read_text()
    assert validate(app, fix=True).fixed == (app,)
    assert "model-engine-file=m.onnx_b2_gpu0_fp16.engine\nconfig-file=infer.txt" in app.read_text()
    assert (told(app), (folder.path / "infer.txt").read_text()) == ([], infer)


def test_an_engine_that_may_exist_keeps_its_name(folder):
    config = folder.config(model_engine_file="fast.engine")
    assert validate(config, fix=True, skip_files=True).fixed == ()


def test_diff_only_shows(folder, cli):
    config = folder.config("intervall=1")
    before = config.read_bytes()
    result = cli("validate", "infer.txt", "--diff", "--fix")
    assert "-intervall=1\n\\ No newline at end of file\n+interval=1\n" in result.stdout
    assert result.stdout.startswith("--- infer.txt\n+++ infer.txt\n")
    assert config.read_bytes() == before


def test_a_link_and_the_permissions_stay(folder):
    config = folder.config("intervall=1")
    config.chmod(0o640)
    (folder.path / "link.txt").symlink_to(config)
    validate(folder.path / "link.txt", fix=True)
    assert (folder.path / "link.txt").is_symlink()
    assert (config.read_text()[-10:], config.stat().st_mode & 0o777) == ("interval=1", 0o640)


@settings(max_examples=40)
@given(st.lists(st.sampled_from([before for before, _ in EDITS]), max_size=6))
def test_a_second_run_changes_nothing(tmp_path_factory, lines):
    config = Folder(tmp_path_factory.mktemp("fix")).config("\n".join(lines))
    validate(config, fix=True, skip_files=True)
    assert validate(config, fix=True, skip_files=True).diff == ""


OLD = "[property]\nintervall=1\n" + "# filler\n" * 1000
NEW = OLD.replace("intervall", "interval")


def start(path, prelude=""):
    """`validate --fix` in a process of its own, which first runs `prelude`."""
    code = f"""
import os, resource, signal, sys
from dsgen.cli import main, validate
import dsgen.validation.fixing
{prelude}
main(["validate", "--fix", "--skip-files", "c.txt"])
"""
    env = {"PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"}
    command = [sys.executable, "-c", code]
    return subprocess.Popen(command, cwd=path.parent, env=env, stdout=subprocess.PIPE, text=True)


def finish(process):
    return process.communicate(timeout=60)[0]


def test_a_kill_at_any_step_leaves_the_old_or_the_new_file(folder):
    killer = """
steps = iter(range({}))
def hook(event, args):
    if ".part" in str(args[:1]) and next(steps, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)
"""
    left = []
    for step in range(20):
        config = folder.write("c.txt", OLD)
        finish(process := start(config, killer.format(step)))
        if process.returncode != -9:
            break
        left.append(config.read_text())
    assert set(left) == {OLD, NEW}
    assert config.read_text() == NEW


FULL_DISK = "resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))"
READ_ONLY = """
os.chmod('c.txt', 0o666); os.chmod('.', 0o555)
if os.getuid() == 0:  # root may write anywhere
    os.setuid(65534)
"""


@pytest.mark.parametrize("prelude", [FULL_DISK, READ_ONLY], ids=["full disk", "read-only folder"])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(prelude):
    # pytest's own folders are closed to other users.
    with tempfile.TemporaryDirectory() as name:
        config = Path(name, "c.txt")
        config.write_text(OLD)
        output = finish(process := start(config, prelude))
        config.parent.chmod(0o755)
        assert (process.returncode, config.read_text()) == (1, OLD)
        assert "DS004" in output and "DS201" in output
        assert list(config.parent.iterdir()) == [config]


def test_two_runs_at_once(folder):
    config = folder.write("c.txt", OLD)
    # Each waits with its draft written until the other has one too.
    meet = """
import glob, time
def hook(event, args):
    if event == "os.rename":
        open(f"ready{os.getpid()}", "w").close()
        while len(glob.glob("ready*")) < 2:
            time.sleep(0.01)
sys.addaudithook(hook)
"""
    outputs = [finish(process) for process in [start(config, meet), start(config, meet)]]
    assert all("fixed c.txt" in output for output in outputs)
    assert config.read_text() == NEW


def test_an_edit_by_someone_else_meanwhile_is_not_lost(folder):
    config = folder.write("c.txt", OLD)
    editor = """
def hook(event, args):
    if event == "open" and str(args[0]).endswith(".part") and args[1] == "w":
        open("c.txt", "w").write("theirs")
sys.addaudithook(hook)
"""
    assert "changed while it was checked" in finish(start(config, editor))
    assert config.read_text() == "theirs"
