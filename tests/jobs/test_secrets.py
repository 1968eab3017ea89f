"""With no flag, no password reaches git, an image, a file that others can read, or the screen."""

import io
import json
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from dotenv import dotenv_values
from hypothesis import given, strategies as st

import dsgen
from dsgen.masking import masked
from dsgen.recipe import fill_secrets
from dsgen.recipe.secrets import Secrets
from tests.support import contents, read_config

SKIP = ("--engine", "skip")
CAMERA = "rtsp://admin:s3cret@192.0.2.1/a"
RECIPE = "[uris]\ngate = {}\n[models]\n[[det]]\nfile = ../blobs.onnx\n"
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


def git(folder, *words):
    who = "-c", "user.name=test", "-c", "user.email=test@example.org"
    command = ["git", "-C", folder, *who, *words]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def holders(folder):
    found = contents(folder).items()
    return {name for name, data in found if b"s3cret" in data and not name.startswith(".git/")}


def committed(folder):
    git(folder, "init")
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "all")
    return set(git(folder, "ls-files").splitlines())


def assert_is_private(folder):
    names = holders(folder)
    assert ".env" in names
    assert {Path(folder, name).stat().st_mode & 0o777 for name in names} == {0o600}
    assert names.isdisjoint(committed(folder))
    # In a .dockerignore, the last line that fits a file decides.
    last = Path(folder, ".dockerignore").read_text().rpartition("\n!")[2].splitlines()
    assert {f"/{name}" for name in names if ".orig" not in name} <= set(last)


def recipe(text):
    Path("p").mkdir(exist_ok=True)
    Path("p/dsgen.ini").write_text(text)
    return "p/dsgen.ini"


@needs_git
@pytest.mark.parametrize("syntax", ["txt", "yaml"])
@pytest.mark.parametrize(
    "command", [("init", "p", "blobs.onnx", "--python"), ("blobs.onnx", "-o", "p")]
)
def test_a_clone_with_its_env_gets_the_same_configs(cli, models, command, syntax):
    made = cli(*command, "--source", CAMERA, "--config-format", syntax, *SKIP)
    assert (made.exit_code, "s3cret" in made.output) == (0, False)
    config = "sources.csv" if syntax == "yaml" else "deepstream_app.txt"
    assert holders("p") == {".env", config}
    assert CAMERA in Path("p", config).read_text()
    assert_is_private("p")

    git(".", "clone", "p", "clone")
    step = Path("clone/README.md").read_text().partition("```sh\n")[2].split("\n")[0].split()
    without = subprocess.run(
        [sys.executable, *step[1:]], cwd="clone", capture_output=True, text=True
    )
    assert (without.returncode, "set STREAM0_PASSWORD in" in without.stderr) == (1, True)
    shutil.copy("p/.env", "clone")
    subprocess.run([sys.executable, "-I", "-S", *step[1:]], cwd="clone", check=True)
    assert Path("clone", config).read_bytes() == Path("p", config).read_bytes()
    is_closed = Path("clone", config).stat().st_mode & 0o777 == 0o600
    assert (is_closed, git("clone", "status", "--short")) == (True, "")
    assert cli("validate", "clone", "--strict").exit_code == 0
    assert cli("clone/dsgen.ini" if "init" in command else "clone", "--check").exit_code == 0


def test_a_container_fills_the_secrets_in_as_it_starts(cli, models):
    cli("init", "p", "blobs.onnx", "--source", CAMERA, *SKIP)
    assert "\nCMD python3 fill_secrets.py || exit;" in Path("p/Dockerfile").read_text()


def test_no_committed_file_depends_on_the_password(models):
    """Else a short one could be found from a hash."""
    for name, password in (("a", "s3cret"), ("b", "other")):
        dsgen.init(name, "blobs.onnx", uris=CAMERA.replace("s3cret", password), engine="skip")
    one, other = contents("a"), contents("b")
    different = {name for name in one if one[name] != other[name]}
    assert different == {".env", ".dsgen-filled", "deepstream_app.txt"}


@pytest.mark.parametrize("password", ["p@ss:w/rd#1", "50%41", "a b,c;d", "é$'\"\\"])
def test_a_variable_holds_the_password_as_it_is(models, monkeypatch, password):
    monkeypatch.setenv("PW", password)
    text = RECIPE.format("rtsp://admin:${PW}@cam/a") + "[broker]\nurl = mqtt://me:${PW}@hub/t"
    dsgen.generate(recipe(text), engine="skip")
    uri = urlsplit(read_config("p/deepstream_app.txt")["source0"]["uri"])
    assert (uri.hostname, unquote(uri.password), uri.path) == ("cam", password, "/a")
    written = read_config("p/config_broker.txt")["message-broker"]["password"]
    assert written == password.replace("\\", "\\\\")
    assert not Path("p/.env").exists()


def test_a_whole_url_may_be_a_variable_and_a_new_value_needs_no_force(cli, models):
    path = recipe(RECIPE.format("${GATE}") + "[broker]\nurl = ${HUB}")
    refusal = cli(path, *SKIP).stderr
    assert "[uris] gate: GATE is not set; add `GATE=...` to p/.env" in refusal
    for password in ("old", "s3cret"):
        lines = f"\ufeffexport GATE = 'rtsp://a:{password}@cam/1'\r\n"
        lines += f"HUB=amqp://me:{password}@hub/t # x\r\n"
        Path("p/.env").write_text(lines)
        assert dsgen.generate(path, engine="skip").saved == {}
    source = read_config("p/deepstream_app.txt")["source0"]
    assert (source["type"], source["uri"]) == ("4", "rtsp://a:s3cret@cam/1")
    assert read_config("p/config_broker.txt")["message-broker"]["password"] == "s3cret"
    assert holders("p") == {".env", "deepstream_app.txt", "config_broker.txt"}


@needs_git
def test_a_recipe_that_holds_a_password_works_and_stays_out_of_git(models):
    path = recipe(text := RECIPE.format(CAMERA))
    dsgen.generate(path, engine="skip")
    assert read_config("p/deepstream_app.txt")["source0"]["uri"] == CAMERA
    assert Path(path).read_text() == text
    assert holders("p").isdisjoint(committed("p"))


@needs_git
def test_a_password_that_comes_later_is_kept_from_tracked_files_and_own_ignore_files(models):
    dsgen.generate(recipe(RECIPE.format("rtsp://cam/1")), engine="skip")
    Path("p/.gitignore").write_text("mine")
    Path("p/.dockerignore").write_text("mine\n")
    assert "deepstream_app.txt" in committed("p")
    Path("p/.env").write_text("PW=s3cret")
    Path("p/.env").chmod(0o600)
    dsgen.generate(recipe(RECIPE.format("rtsp://me:${PW}@cam/1")), engine="skip")
    assert Path("p/.gitignore").read_text().startswith("mine\n")
    assert_is_private("p")


@needs_git
def test_an_edit_of_a_private_file_is_kept_and_its_copy_is_private(cli, models):
    cli("blobs.onnx", "-o", "p", "--source", "rtsp://cam/a?user=me&password=s3cret", *SKIP)
    app = Path("p/deepstream_app.txt")
    app.write_text(edited := app.read_text().replace("text-size=14", "text-size=20"))
    assert dsgen.generate("p", engine="skip").kept == (app.name,)
    fill_secrets.main(Path("p"))
    assert app.read_text() == edited
    assert cli("p", "--sink", "none", "--force", *SKIP).exit_code == 0
    assert Path(f"{app}.orig").read_text() == edited
    assert_is_private("p")


@needs_git
def test_adopt_moves_every_password(cli, models):
    cli("blobs.onnx", "-o", "old", *SKIP)
    app = Path("old/deepstream_app.txt")
    sink = "[sink1]\nenable=1\ntype=6\nmsg-broker-config=amqp.txt\nmsg-conv-payload-type=1\n"
    sink += (
        "msg-broker-conn-str=hub;5672;me;s3cret\nmsg-broker-proto-lib=/lib/libnvds_amqp_proto.so"
    )
    app.write_text(app.read_text().replace("uri=file://", f"uri={CAMERA}") + sink)
    Path("old/amqp.txt").write_text(adapter := "[message-broker]\npassword = s3cret\\\\2\n")
    made = cli("adopt", app, "-o", "p", "--as-is", *SKIP)
    assert (made.exit_code, "s3cret" in made.output) == (0, False)
    assert holders("p") == {".env", "deepstream_app.txt", "files/sink1/amqp.txt"}
    assert Path("p/files/sink1/amqp.txt").read_text() == adapter
    assert read_config("p/deepstream_app.txt")["sink1"]["msg-broker-conn-str"].endswith(";s3cret")
    assert_is_private("p")
    assert dsgen.generate("p/dsgen.ini", engine="skip").written == ()


@pytest.mark.parametrize(
    ("adapter", "settings"),
    [
        ("", {"security.protocol": "sasl_ssl"}),
        (
            "proto-cfg = security.protocol=SSL; ssl.ca.location=/ca.pem",
            {"security.protocol": "sasl_ssl", "ssl.ca.location": "/ca.pem"},
        ),
        ("proto-cfg = security.protocol=sasl_plaintext", {"security.protocol": "sasl_plaintext"}),
    ],
)
def test_kafka_logs_in_over_tls_unless_told_otherwise(models, adapter, settings):
    broker = f"[broker]\nurl = kafka://me:s3cret@hub/t\n[[adapter]]\n{adapter}"
    dsgen.generate(recipe(RECIPE.format("a.mp4") + broker), engine="skip")
    written = read_config("p/config_broker.txt")["message-broker"]["proto-cfg"]
    login = {"sasl.mechanisms": "PLAIN", "sasl.username": "me", "sasl.password": "s3cret"}
    assert dict(item.split("=") for item in written[1:-1].split(";")) == login | settings


@pytest.mark.parametrize(
    "line",
    [
        "uri=rtsp://admin:s3cret@cam/1",
        "uri=rtsp://me@corp.example:s3cret/@x@cam:554/1",
        "uri=rtsp://admin:my s3cret@cam/1",
        "uri=admin:s3cret@192.0.2.1/1",
        "uri=rtsp://cam/user=admin_password=s3cret_channel=1",
        "uri=https://cam/live?id=4&token=s3cret",
        "msg-broker-conn-str=hub;5672;guest;s3cret",
        "password = my s3cret",
        "  password: s3cret",
        'proto-cfg="sasl.username=me;sasl.password=s3cret"',
        "connection_str = HostName=hub;DeviceId=a;SharedAccessKey=s3cret",
        "tlt-model-key=s3cret",
        'source.set_property("user-pw", "s3cret")',
        "PASSWORD = 's3cret'",
    ],
)
def test_a_secret_is_masked_in_its_place(line):
    assert (len(masked(line)), "cret" in masked(line)) == (len(line), False)


@pytest.mark.parametrize(
    "line", ["rtsp://cam:554/a@b", "rtsp://me:${PW}@cam/1", "unexpected token: x", "bypass=1"]
)
def test_what_is_no_secret_stays(line):
    assert masked(line) == line


def test_no_report_prints_a_password(cli, models):
    cli("blobs.onnx", "-o", "p", "--deepstream", "7.1", *SKIP)
    app = Path("p/deepstream_app.txt")
    text = app.read_text().replace("type=2\nuri=file://", f"type=4;\nurl={CAMERA}\nuri={CAMERA}")
    app.write_text(text + "[sink1]\nenable=1\ntype=6\nconn-str=hub;1;me;s3cret\n")
    log = f"ERROR from src_elem0: Could not open resource for reading {CAMERA * 9}\nApp run failed"
    runs = [("validate", "p", "--format", style) for style in ("text", "json", "sarif", "github")]
    runs += [("validate", "p", "--diff"), ("explain", "-", "p"), ("explain", "-", "p", "--json")]
    outputs = [cli(*words, input=log).output for words in runs]
    assert ["cret" in output or not output for output in outputs] == [False] * len(runs)
    assert "+type=4\n" in outputs[4]
    assert json.loads(outputs[1])["findings"]


@given(st.text(st.characters(codec="utf-8", exclude_categories=["C", "Zl", "Zp"]), min_size=1))
def test_dsgen_the_script_and_python_dotenv_read_the_same_value(tmp_path_factory, value):
    folder = tmp_path_factory.mktemp("env")
    secrets = Secrets(folder)
    secrets.added["A_PASSWORD"] = value
    (folder / ".env").write_text(text := secrets.env_text(), encoding="utf-8")
    assert fill_secrets.environment(folder)["A_PASSWORD"] == value
    assert dotenv_values(stream=io.StringIO(text), interpolate=False)["A_PASSWORD"] == value
