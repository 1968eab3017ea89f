"""The command's output and flags, the search in folders, and bad input."""

import json
import os
import re
import subprocess
import sys

import pytest
import yaml

from dsgen import validate
from dsgen.validation.manual import MANUALS
from dsgen.validation.reference import PAGES
from tests.support import ROOT, SHARED, needs_shared
from tests.validation.setups import told


def test_text_marks_the_span(folder, cli):
    folder.config("\tinterval = soon")
    result = cli("validate", "infer.txt", "--deepstream", "7.1")
    assert result.exit_code == 1
    assert result.stdout.splitlines()[:4] == [
        "error[DS104]: `interval` needs a whole number, not `soon`",
        "  --> infer.txt:10:13",
        "10 |     interval = soon",
        "   |                ^^^^",
    ]
    assert result.stdout.endswith("checked 1 file for DeepStream 7.1: 1 error\n")


def test_machine_formats(folder, cli):
    folder.config("100%=1", name="a,b.txt")
    reports = {
        f: cli("validate", "a,b.txt", "--format", f).stdout for f in ("json", "github", "sarif")
    }
    finding = json.loads(reports["json"])["findings"][-1]
    assert [finding[name] for name in ("code", "severity", "file", "line", "key")] == [
        *("DS201", "warning", "a,b.txt", 10, "100%")
    ]
    assert re.match(
        r"::warning file=a%2Cb.txt,line=10,.*100%25.*%0Ahelp", reports["github"].splitlines()[-1]
    )
    (run,) = json.loads(reports["sarif"])["runs"]
    place = run["results"][-1]["locations"][0]["physicalLocation"]
    assert place["artifactLocation"]["uri"] == "a%2Cb.txt"
    assert place["region"] == {"startLine": 10, "startColumn": 1, "endColumn": 5}
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == ["DS201", "DS502"]


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("", 0),
        ("--strict", 1),
        ("--strict --ignore ds5,DS201", 0),
        ("--ignore DS999", 2),
        ("--map models", 2),
        ("--deepstream 3", 2),
        ("--diff --format json", 2),
    ],
)
def test_exit_status(folder, cli, flags, status):
    folder.config("typo=1")
    assert cli("validate", "infer.txt", *flags.split()).exit_code == status


def test_a_comment_waives_a_finding_on_the_next_line(folder):
    assert folder.check("# dsgen: ignore DS201\nmine=1\nyours=1") == ["W DS201 yours"]


def test_a_folder_is_searched_for_configs_alone(folder):
    folder.write("train.py", "print('nothing of DeepStream')")
    folder.write("mux.txt", "[property]\nalgorithm-type=1\nbatch-size=4\n")
    folder.write("test1.yml", "streammux:\n  batch-size: 1\nprimary-gie:\n  config-file-path: x\n")
    folder.write("update.txt", "[primary-gie]\nenable=1\nconfig-file=infer.txt\n")
    folder.write("parallel.yml", "source:\n  csv-file-path: x\nprimary-gie0:\n  enable: 1\n")
    folder.write("map.yaml", "apiVersion: v1\nname: {{ x }}\n  [property]\n  onnx-file=m.onnx\n")
    folder.write("own.ini", "[streammux]\nwidth = 64\n[primary-gie]\nconfig-file = infer.txt\n")
    folder.write("noise.txt", bytes(range(256)))
    folder.write(".git/old.txt", "[property]\nbatch-size=0")
    (folder.path / "circle").symlink_to(".")
    os.mkfifo(folder.path / "pipe.txt")
    configs = folder.config(), folder.write("sub/bad.cfg", "\ufeff[Property]\nonnx-file=m.onnx")
    result = validate(folder.path)
    assert result.files == configs
    assert [f.code for f in result.findings if f.severity != "note"] == ["DS101"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("labels.txt", "a\nb\nc\n", "DS101"),
        ("other.yml", "Settings:\n  a: 1\n", "DS103"),
        ("empty.txt", "", "DS103"),
        ("binary.txt", bytes(range(256)) * 9, "DS101"),
        ("binary.yml", bytes(range(256)) * 9, "DS1"),
        ("wide.txt", "[property]\n".encode("utf-16"), "DS101"),
        ("wide.yml", "property:\n".encode("utf-16"), "DS001"),
        ("huge.txt", "[property]\n" + "#" * (1 << 20), "DS001"),
        ("bomb.yml", BOMB + "property:\n  offsets: *a59\n", "DS104"),
        ("deep.yml", "property: " + "[" * 100_000, "DS001"),
    ],
    ids=lambda value: value if "." in str(value[:12]) else "",
)
def test_a_bad_file_is_one_finding_and_the_others_are_checked(folder, name, content, code):
    findings = told([folder.write(name, content), folder.config("typo=1")])
    findings.remove("W DS201 typo")
    assert [finding[: 2 + len(code)] for finding in findings] == [f"E {code}"]


def test_paths_that_cannot_be_read(folder):
    (folder.path / "loop.txt").symlink_to("loop.txt")
    os.mkfifo(folder.path / "pipe.txt")
    for name in ("loop.txt", "pipe.txt", "gone.txt", "x" * 300):
        assert told(folder.path / name) == ["E DS100 None"]
    assert told(folder.path) == ["E DS005 None", "W DS002 None"]
    for key in ("onnx_file", "labelfile_path", "custom_lib_path", "mean_file"):
        assert folder.check(**{key: "loop.txt"})[0].startswith("E DS108")
        assert any(line.startswith("E DS304") for line in folder.check(**{key: "pipe.txt"}))


def test_skip_files_imports_nothing_heavy(folder):
    code = (
        "import sys; from dsgen.cli import main\n"
        "main(['validate', '--skip-files', sys.argv[1]], standalone_mode=False)\n"
        "print(*sys.modules)"
    )
    command = [sys.executable, "-c", code, folder.config()]
    loaded = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "onnx", "google", "jinja2", "rich", "elftools", "yaml"} & set(
        loaded.split()
    )


def test_the_work_grows_with_the_number_of_configs(folder):
    def calls(count):
        for number in range(count):
            folder.config(name=f"c{number}.txt")
        counted = []
        sys.setprofile(lambda *_: counted.append(None))
        try:
            assert len(validate(folder.path).files) == count
        finally:
            sys.setprofile(None)
        return len(counted)

    calls(1)
    assert calls(10) * 11 > calls(100)


def test_the_pre_commit_hook_runs(folder, cli):
    hook, _ = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    command = [*hook["entry"].split()[1:], *hook["args"]]
    assert re.search(hook["files"], folder.config().name)
    assert cli(*command).exit_code == 0
    folder.config(batch_size=0)
    assert cli(*command).exit_code == 1


def test_every_code_has_a_manual_and_every_manual_a_rule():
    sources = (path for path in (ROOT / "dsgen").rglob("*.py") if path.name != "log_signs.py")
    used = {
        code for path in sources for code in re.findall(r'"(DS\d{3})"', path.read_text("utf-8"))
    }
    assert used == set(MANUALS)


@pytest.mark.parametrize("name", PAGES)
def test_the_reference_pages_are_current(name):
    page = (ROOT / "docs" / name).read_text(encoding="utf-8")
    assert page == PAGES[name](), "run `python -m dsgen.validation.reference docs`"


@needs_shared
@pytest.mark.parametrize(("name", "count"), [("cases", 21), ("field/cases", 9)])
def test_the_reference_cases(name, count):
    cases = sorted((SHARED / name).glob("*/expect.json"))
    assert len(cases) >= count
    for path in cases:
        case = json.loads(path.read_text())
        found = told(path.parent / case["entry"], deepstream=case["deepstream"])
        verdict = {"E": "error", "W": "warning", "c": "clean"}[min(found, default="clean")[0]]
        assert verdict == case["verdict"], path
        assert {line.split()[2] for line in found} <= set(case["keys"]), path


@needs_shared
@pytest.mark.parametrize(
    ("vendor", "release"),
    [
        ("DeepStream", "9.1"),
        ("deepstream_tao_apps", "8.0"),
        ("deepstream_python_apps", "7.1"),
        ("DeepStream-Yolo", "7.1"),
    ],
)
def test_published_configs_have_no_error(vendor, release):
    together = validate(SHARED / "configs" / vendor, deepstream=release, skip_files=True)
    assert together.passed() and len(together.files) >= 14
    for file in (file for file in together.files if file.suffix != ".csv"):
        assert validate(file, deepstream=release, skip_files=True).passed(), file


def test_the_config_of_a_plugin_that_is_not_known_is_a_note(folder):
    for text in "[property]\nalgorithm-type=1\nbatch-size=4\n", "[message-broker]\na=1\n":
        findings = validate(folder.write("x.txt", text), ignore="DS005").findings
        assert [finding.severity for finding in findings] == ["note"]


def test_a_fresh_clone_has_one_finding_for_each_reason(folder, cli):
    for n in range(5):
        keys = {"onnx_file": f"weights/{n}.onnx", "labelfile_path": "/srv/demo/labels.txt"}
        keys |= {"model_engine_file": f"weights/{n}.onnx_b1_gpu0_fp16.engine"}
        folder.config(name=f"configs/{n}.txt", custom_lib_path=f"/srv/demo/lib/{n}.so", **keys)
    folder.config("typo=1", name="z.txt")
    mount, models, typo = (f for f in validate(folder.path).findings if f.severity != "note")
    models, mount = sorted((mount, models), key=lambda finding: finding.key, reverse=True)
    assert (models.code, models.severity, typo.code) == ("DS301", "error", "DS201")
    assert "4 more are missing" in models.message and "5 more" in mount.message
    output = cli("validate", ".").stdout
    assert output.startswith("warning[DS201]") and "`--map /srv/demo=.`" in output
    mapped = validate(folder.path, path_map={"/srv/demo": folder.path}).findings
    assert sorted(f.key for f in mapped if f.code == "DS301") == ["custom-lib-path", "onnx-file"]


def test_a_clone_that_has_its_mounts_name_is_mapped_itself(folder, cli):
    folder.config(labelfile_path=f"/srv/{folder.path.name}/labels.txt")
    assert f"`--map /srv/{folder.path.name}=.`" in cli("validate", ".").stdout


def test_a_library_beside_a_makefile_is_to_be_compiled(folder):
    folder.write("parser/Makefile", "all:\n")
    findings = validate(folder.config(custom_lib_path="parser/lib.so")).findings
    assert [f.severity for f in findings if "run `make` in" in f.help] == ["error"]


def test_a_template_is_judged_only_when_it_is_named(folder):
    template = folder.write("triton.txt", "infer_config {\n  unique_id: ${ID}\n}\n")
    assert [finding.severity for finding in validate(folder.path).findings] == ["error", "note"]
    assert not validate(template).passed()


@pytest.mark.parametrize(
    ("files", "release"),
    [
        ({"Dockerfile": "# x\r\nFROM r.example/nvidia/deepstream:6.1.1-devel AS a\r\n"}, "6.1.1"),
        ({"docker/x.dockerfile": "from r.example/nvidia/deepstream-l4t:5.1-21.02-base"}, "5.1"),
        ({"Dockerfile": "FROM nvidia/deepstream:7.1-a\nFROM nvidia/deepstream:7.0-a"}, "9.1"),
        ({"Dockerfile": "FROM nvidia/deepstream:${TAG}"}, "9.1"),
        ({"Dockerfile": "ARG TAG=7.1-triton\nFROM nvidia/deepstream:${TAG}"}, "7.1"),
        ({"Dockerfile": "FROM ${BASE}", "Dockerfile.nano": "FROM nvidia/deepstream:6.0"}, "9.1"),
        ({"Dockerfile.old": "FROM nvidia/deepstream:6.0"}, "9.1"),
        ({"Dockerfile": "# FROM nvidia/deepstream:7.1\nFROM ubuntu:22.04"}, "9.1"),
    ],
)
def test_a_dockerfile_names_the_release(folder, files, release):
    folder.config(name="configs/infer.txt")
    for name, text in files.items():
        folder.write(name, text)
    assert [found.value for found in validate(folder.path).releases] == [release]
    assert [found.value for found in validate(folder.path, deepstream="8").releases] == ["8.0"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("Dockerfile.x86", "FROM ubuntu\nRUN make\n"),
        ("Makefile", "CUDA_VER ?= 12.6\n"),
        ("main.rs", 'let infer = ElementFactory::make("nvinfer");\n'),
        ("module.yml", "name: people\npipeline:\n  elements: []\n"),
        ("CMakeLists.txt", "project(parser)\n"),
        ("sound.txt", "[source0]\nenable=1\n[streammux]\nbatch-size=1\n[audio-classifier]\n"),
    ],
)
def test_another_programs_file_is_not_judged(folder, name, text):
    named = validate(folder.write(name, text))
    assert [f.code for f in named.findings] == ["DS003", "DS005"]
    assert named.passed() and not named.passed(strict=True)
    assert validate([folder.path / name, folder.config()]).passed(strict=True)
    assert validate(folder.path).files == (folder.config(),)


def test_a_folder_with_nothing_to_check_fails(folder, cli):
    folder.write("train.py", "print('nothing of DeepStream')")
    folder.write("notes.txt", "no config".encode("utf-16"))
    result = cli("validate", ".")
    assert result.exit_code == 1 and result.stdout.startswith("error[DS005]")
    assert cli("validate", ".", "--ignore", "DS005").exit_code == 0
    assert not validate([]).passed()


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("infer.txt", "[property]\r\nonnx-file=m.onnx\r\n"),
        ("infer.yml", "property:\n  onnx-file: m.onnx\n"),
        ("triton.txt", "infer_config {\n}\n"),
        ("run.sh", "gst-launch-1.0 nvstreammux ! nvinfer\n"),
    ],
)
def test_a_wide_encoding_is_found_in_a_folder(folder, name, text, encoding):
    path = folder.write(name, text.encode(encoding))
    (finding,) = validate(folder.path).findings
    assert (finding.file, finding.severity) == (path, "error")
    assert encoding[:6].upper() in finding.message
