import html
import json
import re
import textwrap
from io import BytesIO
from pathlib import Path

import pytest

from dsgen import explain
from dsgen.logs.causes import causes_in
from dsgen.logs.signs import SIGNS
from dsgen.validation.manual import MANUALS
from tests.support import SHARED, needs_shared

NO_ENGINE = "WARNING: Deserialize engine failed because file path: /m/a.engine open error\n"
NO_MODEL = "ERROR: failed to build network since there is no model file matched.\n"
OPENCV = "Warning, OpenCV has been deprecated. Using NMS for clustering\n"


def codes(log):
    return [cause.code for cause in causes_in(log)]


def test_a_manual(cli):
    output = cli("explain", "ds711").stdout
    assert output.startswith("DS711: The offsets are in the range 0 to 1\n")
    assert "Good:\n  offsets=123.675;116.28;103.53" in output
    assert len(cli("explain").stdout.splitlines()) == len(MANUALS)
    assert cli("explain", "DS999").exit_code == 1


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (OPENCV + NO_ENGINE + "[TRT]: reshape would change volume", ["DS409", "DS607", "DS501"]),
        (
            "Backend has maxBatchSize 1 whereas 4 has been requested\n" + NO_MODEL,
            ["DS505", "DS401"],
        ),
        ("Version tag does not match\nDeserialize engine failed from file: a", ["DS507"]),
        ("Deserialize engine failed from file: a\n" + NO_MODEL, ["DS508", "DS401"]),
        ("Plugin not found\nFailed to parse onnx file\nCUDA initialization failure", [None]),
        ("\x1b[33mUnique \x1b[0mID not set\r\n", ["DS210"]),
        (
            "Backend has maxBatchSize 1\ndeserialized backend context :/m/a failed to match\n"
            "serialize cuda engine to file: /m/b successfully",
            ["DS505", "DS501"],
        ),
        ("**PERF: 30.0 (29.9)\nApp run successful", []),
    ],
)
def test_the_root_cause_comes_first(log, expected):
    assert codes(log) == expected


def test_a_missing_engine_is_harmless_only_if_it_gets_built_under_its_name():
    saved = "serialize cuda engine to file: {} successfully\n"
    assert causes_in(NO_ENGINE + saved.format("/m/a.engine"))[0].harmless
    (renamed,) = causes_in(NO_ENGINE + saved.format("/m/a.onnx_b4_gpu0_fp16.engine"))
    assert not renamed.harmless and renamed.fix.endswith("/m/a.onnx_b4_gpu0_fp16.engine")
    assert "does not exist" in causes_in(NO_ENGINE + NO_MODEL)[0].cause


def test_every_sign_is_found_and_names_a_real_code():
    for sign in SIGNS:
        assert sign.code in (None, *MANUALS)
        for fragment in sign.fragments:
            lines = ["é", f"ERROR {fragment.upper()} here", *(any_of[0] for any_of in sign.needs)]
            found = causes_in("\n".join(lines).replace("*", "x"))
            said = [(cause.cause, cause.line) for cause in found]
            assert (sign.cause.replace("{}", "x" if "*" in fragment else "it"), 2) in said, fragment


def test_a_log_from_a_file_or_standard_input(cli, tmp_path):
    log = b"caf\xe9\nERROR: Could not find output coverage layer for parsing objects\n"
    (tmp_path / "run.log").write_bytes(log)
    assert explain(tmp_path / "run.log").causes[0].line == 2
    assert cli("explain", "-", input=log).stdout == cli("explain", "run.log").stdout
    assert json.loads(cli("explain", "run.log", "--json").stdout)["causes"][0]["code"] == "DS601"
    assert "gone.log" in cli("explain", "gone.log").stderr
    assert "DS210" in cli("explain", "-", input="Unique ID not set".encode("utf-16")).stdout
    assert "binary" in cli("explain", "-", input=b"\x7fELF\0\0\0").stderr


def test_a_bare_failure_is_told_only_where_nothing_explains_it():
    failed = "Failed to create NvDsInferContext instance\nFailed to set pipeline to PAUSED\n"
    assert [(c.line, c.harmless) for c in causes_in(OPENCV + failed)] == [(2, False), (1, True)]
    assert [cause.line for cause in causes_in(failed + "Output width not set")] == [3]


def of(log, **options):
    return explain(BytesIO(log.encode()), **options)


LAYERS = "INFO: [Implicit Engine Info]: layers num: 2\n0 INPUT kFLOAT x 3x32x32\n"
ODD = "ERROR from tiler: the flux is out of phase\nERROR from sink: stopped\nApp run failed\n"


def test_a_failure_of_no_known_cause_is_said_to_be_one(cli):
    log = "GStreamer-WARNING: Failed to load plugin 'udp'\n" + NO_ENGINE + LAYERS + ODD
    result = of(log)
    first = result.causes[0]
    assert result.failed and not first.known and not first.harmless
    assert (first.line, [echo.line for echo in first.echoes]) == (5, [6, 7])
    output = cli("explain", "-", input=log).stdout
    assert output.startswith("failed: ") and "harmless" not in output and "Implicit" not in output
    assert not of(NO_ENGINE + LAYERS + "App run successful").failed


def test_an_engine_that_was_built_again_does_not_explain_a_later_failure():
    log = "ERROR: Version tag does not match\nLoad new model:a.txt sucessfully\n" + ODD
    assert [(c.known, c.harmless, c.line) for c in of(log).causes] == [
        (False, False, 3),
        (True, True, 1),
    ]


def test_a_plugin_that_was_found_is_no_cause():
    log = "No importer registered for op: NMS_TRT. Attempting to import as plugin.\n"
    assert "NMS_TRT" in causes_in(log)[0].cause
    assert causes_in(log + "Successfully created plugin: NMS_TRT") == ()


@pytest.mark.parametrize(
    ("hint", "release"),
    [
        ("/opt/nvidia/deepstream/deepstream-6.0/lib", "6.0"),
        ("&&&& RUNNING TensorRT.trtexec [TensorRT v8502]", "6.2"),
        ("&&&& RUNNING TensorRT.trtexec [TensorRT v100300]", "7.1"),
        ("TensorRT version: 8.6.1", "6.4"),
    ],
)
def test_advice_names_an_old_release(hint, release):
    fault = "reshape would change volume\n"
    assert f"OUT.onnx --deepstream {release}`" in of(f"{hint}\n{fault}").causes[0].fix
    assert "--deepstream" not in of(fault).causes[0].fix
    assert "--deepstream 6.1`" in of(fault, deepstream="6.1").causes[0].fix


def test_the_config_chooses_between_causes(folder, cli):
    log = "ERROR: RGB/BGR input format specified but network input channels is not 3\n"
    folder.model(image="float[N,1,32,32] x")
    assert of(log, config=folder.config()).causes[0].fix == "set it to 2 (gray)"
    folder.model(image="float[N,32,32,3] x")
    folder.write("run.log", log)
    (cause,) = json.loads(cli("explain", "run.log", "infer.txt", "--json").stdout)["causes"]
    assert "NHWC" in cause["cause"] and cause["findings"][0]["file"] == "infer.txt"
    (unknown,) = of(ODD, config=folder.config()).causes
    assert not unknown.known and [finding.code for finding in unknown.findings] == ["DS402"]
    assert cli("explain", "run.log", "gone.txt").exit_code == 1


def test_a_cameras_password_is_not_repeated():
    assert "s3cret" not in str(of("ERROR from src: rtsp://me:s3cret@camera/1 is odd"))


@needs_shared
def test_the_logs_from_the_field():
    folder = SHARED / "field/logs"
    rows = (folder / "expect.tsv").read_text(encoding="utf-8").splitlines()[1:]
    assert len(rows) >= 8
    for name, _, says in (row.split("\t") for row in rows):
        first = explain(folder / name).causes[0]
        assert first.known and not first.harmless, name
        assert re.search(says, f"{first.cause} {first.fix}"), name


ASSERTION = 'app: lib.cpp:9: void load(): Assertion `n > 0 && "\\n{}"\' failed.\nAborted'


@pytest.mark.parametrize(
    ("log", "says"),
    [
        ("ImportError: libpython3.9.so.1.0: cannot open shared object file", "version of Python"),
        ("ImportError: libnvds_meta.so: cannot open shared object file", "LD_LIBRARY_PATH"),
        ("ImportError: libcudart.so.11.0: cannot open shared object file", "installed CUDA"),
        ("ImportError: cannot import name 'cuda' from 'cuda' (unknown location)", "cuda-python<13"),
        ("app: net.cpp:5: Assertion `b->platformHasFastInt8()' failed.", "has no INT8"),
        ("File /m/net.wts is not supported\nAssertion `0' failed.", "dropped .wts"),
        (ASSERTION.format("Invalid .wts file."), "convert them again"),
        (ASSERTION.format("Anchors are missing."), "has failed: Anchors are missing."),
        ("NOTE: letter_box is set\nCUDA failure: no error in file a.cpp", "maintain-aspect-ratio"),
        ("Trying to create engine from model files\nApp run successful", "at every start"),
        ("$ deepstream-app -c site.cfg\nERROR from mux: Output width not set", "rename"),
        ("$ deepstream-app -c site.txt\nERROR from mux: Output width not set", "no frame size"),
    ],
)
def test_a_fault_of_the_surroundings_is_told_from_its_neighbours(log, says):
    first = of(log).causes[0]
    assert first.known and says in f"{first.cause} {first.fix}"


def test_an_application_config_is_read_only_under_its_usual_names(folder):
    text = "[source0]\nenable=1\ntype=2\nuri=rtsp://camera/1\n"
    text += "[streammux]\nbatch-size=1\nwidth=64\nheight=64\n"
    log = "ERROR from mux: Output width not set"
    assert of(log, config=folder.write("site.ini", text)).causes[0].code == "DS111"
    assert not of(log, config=folder.write("site.txt", text)).causes[0].findings
    assert not of(log, config=folder.path / "site.ini", deepstream="6.0").causes[0].findings


LOADER = "app: error while loading shared libraries: {}: cannot open shared object file"


@pytest.mark.parametrize(
    ("log", "says"),
    [
        (LOADER.format("libjansson.so.4"), "libjansson.so.4: a package"),
        (LOADER.format("libnvinfer.so.8"), "libnvinfer.so.8: the installed TensorRT"),
        ("Building the TensorRT Engine\nrun.sh: line 3: 4711 Killed", "memory ran out"),
        ("AttributeError: 'pyds.NvDsFrameMeta' object has no attribute 'x'", "pyds wheel"),
        ("net.cpp:3:1: error: 'createPlugin' was not declared in this scope", "another TensorRT"),
        ("Error: Could not open device '/dev/nvhost-msenc' for reading", "enc-type=1"),
        ("Error: Could not open device '/dev/nvidia0' for reading", "/dev/nvidia0"),
        ("CUDA failure: too many resources requested for launch", "more threads"),
        ("cuInit failed : 804", "driver does not fit"),
        ("Number of offsets(1) not equal to number of input channels(3)", "each channel"),
        ("Could not find group property\nFailed to parse config file 'a'", "no group"),
    ],
)
def test_a_fault_of_the_machine_or_the_build_is_told(log, says):
    first = of(log).causes[0]
    assert first.known and says in f"{first.cause} {first.fix}"


@pytest.mark.parametrize(
    "line",
    ["Killed", "KeyError: 'gate'", "CUDA failure: something new", "a.c:1:1: fatal error: b.h"],
)
def test_a_run_that_ends_without_a_farewell_has_failed_too(line):
    result = of(f"Now playing\n{line}\n")
    assert result.failed and (result.causes[0].known, result.causes[0].line) == (False, 2)


def test_each_sign_is_the_answer_to_a_message_as_it_is_printed():
    rows = Path(__file__).with_name("messages.txt").read_text(encoding="utf-8").splitlines()
    wrong, told = [], []
    for says, log in (row.split(" => ", 1) for row in rows if not row.startswith("# ")):
        first, *_ = *of(log.replace(" // ", "\n")).causes, None
        words = says.removeprefix("note: ")
        told.append(f"{first.cause} {first.fix}" if first else "")
        if words not in told[-1] or first.harmless != (words != says):
            wrong.append((says, told[-1]))
    assert wrong == []
    texts = {sign.cause: re.escape(f"{sign.cause} {sign.fix}") for sign in SIGNS}
    untold = [
        cause
        for cause, text in texts.items()
        if not any(map(re.compile(text.replace(r"\{\}", ".*")).fullmatch, told))
    ]
    assert untold == []


def test_a_refused_engine_does_not_hide_why_the_new_one_was_not_built():
    log = "Version tag does not match\nTrying to create engine\nCould not parse the ONNX model\n"
    assert [cause.line for cause in causes_in(log) if not cause.harmless] == [1, 3]


def test_an_error_that_the_run_goes_on_after_is_no_failure():
    assert of("ERROR: something odd\n").failed
    assert not of("ERROR: something odd\nPipeline running\n").failed


SOUND_STARTS = """\
~~ CLOG[loadTRTEngine() @line 280]: Engine file does not exist
[NvMultiObjectTracker] Load engine failed. Create engine again.
[I] [TRT] No checker registered for op: EfficientNMS_TRT. Attempting to check as plugin.
ERROR: [TRT]: 2: Error Code 2: OutOfMemory // WARNING: [TRT]: Skipping tactic 3
ERROR: [TRT]: 3: API Usage Error (Destroying a runtime before destroying deserialized engines
ERROR: [TRT]: 3: Cannot find binding of given name: output_cov/Sigmoid
/bin/bash: line 1: lsmod: command not found
libEGL warning: MESA-LOADER: failed to open swrast: swrast_dri.so: cannot open shared object file
Warning: gst-stream-error-quark: No decoder available for type 'audio/mpeg, mpegversion=(int)4'.
Warning: gst-library-error-quark: Rounding muxer output width to the next multiple of 8: 304
Warning: gst-resource-error-quark: Could not receive any UDP packets. Retrying using a tcp
Failed to load plugin 'libgstx.so': undefined symbol: g_once_init_leave // [UID = 1]: deserialized
"""


@pytest.mark.parametrize("lines", SOUND_STARTS.splitlines())
def test_a_line_of_a_sound_start_is_no_cause(lines):
    log = lines.replace(" // ", "\n") + "\n"
    assert not of(log).failed and all(cause.harmless for cause in of(log).causes)
    first = of(log + ODD).causes[0]
    assert (first.known, first.line) == (False, log.count("\n") + 1)


def each_line(form):
    return lambda log: "\n".join(form.replace("LINE", line) for line in log.split("\n"))


def wrapped(cut):
    return lambda log: "\n".join(part for line in log.split("\n") for part in cut(line))


DISGUISES = {
    "colour": each_line("\x1b[1;31mLINE\x1b[0m\x1b[K"),
    "colour without its escape": each_line("[31mLINE[0m"),
    "docker": each_line("2025-01-31T10:00:00.123456789Z LINE"),
    "docker's file": wrapped(lambda line: [json.dumps({"log": line + "\n", "stream": "stderr"})]),
    "docker build": each_line("#12 3.456 LINE"),
    "compose": each_line("\x1b[36merror-cam-1  |\x1b[0m LINE"),
    "kubectl": each_line("[pod/info-7d4b9/app] 2025-01-31T10:00:00.123456789+01:00 LINE"),
    "journalctl": each_line("Jan  3 10:00:00 orin deepstream-app[4711]: LINE"),
    "journalctl, ISO": each_line("2025-01-31T10:00:00+0100 orin run.sh[4711]: LINE"),
    "journalctl, full": each_line("Fri 2025-01-31 10:00:00 CET orin cam.service[4711]: LINE"),
    "journalctl, French, no host": each_line("févr. 03 10:00:00 run.sh[4711]: LINE"),
    "journalctl, Unix": each_line("1738317600.123456 orin run.sh[4711]: LINE"),
    "journalctl, JSON": wrapped(lambda line: [json.dumps({"_PID": "4711", "MESSAGE": line})]),
    "swarm": each_line("site_app.1.k3j2h4g5f6d7@orin    | LINE"),
    "HTML": lambda log: f"<pre>{html.escape(log)}</pre>".replace("\n", "<br>"),
    "fixed spaces": lambda log: log.replace(" ", "\u00a0"),
    "typography": lambda log: log.translate(str.maketrans("'\"-", "\u2019\u201d\u2011")),
    "quoted": each_line("> > LINE"),
    "wrapped": wrapped(lambda line: textwrap.wrap(line, 72, break_on_hyphens=False)),
    "cut": wrapped(lambda line: re.findall(".{1,80}", line)),
}
PLACE = "0:00:02.1 4100 0x55d0 ERROR nvinfer gstnvinfer.cpp:640:gst_nvinfer_logger:<primary_gie> "


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize(
    "log",
    [
        f"{PLACE}RGB/BGR input format specified but network input channels is not 3\n{ODD}",
        f"{PLACE}[UID = 1]: deserialized trt engine from :/m/a.engine\nKilled",
        f"{PLACE}x\nTypeError: object of type `GstNvTracker' does not have property `past-frame'",
        "Now playing\nKeyError: 'gate'",
    ],
)
def test_a_pasted_log_gets_the_answer_of_the_clean_one(log, disguise):
    clean, pasted = (of(text) for text in (log, DISGUISES[disguise](log)))
    assert clean.failed and pasted.failed
    assert [(c.cause, c.harmless) for c in pasted.causes] == [
        (c.cause, c.harmless) for c in clean.causes
    ]


def test_a_line_is_counted_as_the_file_has_it():
    log = DISGUISES["cut"](f"{PLACE * 2}\nERROR: Unique ID not set")
    assert of(log).causes[0].line == log.count("\n") + 1 == 4
