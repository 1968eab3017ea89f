import json
import math

import pytest
from hypothesis import given, strategies as st

from dsgen import DsgenError, validate
from dsgen.deepstream.infer.keys import KEYS
from dsgen.deepstream.infer.labels import label_rows
from dsgen.deepstream.infer.read import infer_config
from dsgen.deepstream.paths import as_logged
from dsgen.deepstream.reader import parse, read_configs
from dsgen.deepstream.releases import NEWEST_KNOWN, release_named
from dsgen.deepstream.syntax.document import Source, has_error
from dsgen.deepstream.syntax.settings import Setting
from tests.support import ROOT, SHARED, needs_shared

ON_A_PC = {"deepstream": "9.1", "platform": "dgpu"}


def read(text, name="c.txt", release=NEWEST_KNOWN):
    return infer_config(parse(Source(ROOT / name, text), release), release, {})


def refusals(config):
    return [(f.code, f.line) for f in config.findings if f.severity == "error"]


def effective(config, name):
    group, _, key = name.rpartition(".")
    if group:  # as parsed, before start-up forces its own NMS values on `cluster-mode=0`
        parsed = config.overridden({"cluster-mode": Setting(2, config.header)})
        return parsed.class_value(int(group.rpartition("-")[2]), key)
    if KEYS[key].kind == "path":
        return str(as_logged(config.file(key)) if config[key][:1] == "/" else config.file(key))
    return sorted(config[key]) if key == "operate-on-class-ids" else config[key]


@needs_shared
def test_the_verdicts_and_values_of_nvidias_parser(tmp_path):
    cases = (SHARED / "nvinfer/syntax-cases.jsonl").read_text(encoding="utf-8").splitlines()
    assert len(cases) == 162
    for case in map(json.loads, cases):
        path = tmp_path / ("c.txt" if case["format"] == "txt" else "c.yml")
        path.write_bytes(case["text"].encode())
        codes = {finding.code for finding in validate(path, **ON_A_PC).findings}
        assert any(code.startswith("DS1") for code in codes) != case["accepted"], case["name"]
        if case.get("warnings"):
            assert codes & {"DS201", "DS202", "DS205"}, case["name"]
        for name, wanted in case.get("values", {}).items():
            value = effective(read_configs(path, NEWEST_KNOWN)[0].config, name)
            if wanted == "nan":
                assert math.isnan(value)
            elif isinstance(wanted, str):
                assert value == wanted.replace("{dir}", str(tmp_path)), case["name"]
            else:
                value = list(value) if isinstance(value, tuple) else value
                assert value == wanted or value == pytest.approx(wanted, rel=1e-5), case["name"]


@pytest.mark.parametrize(
    ("line", "key", "value"),
    [
        ("  batch-size = +010 # ten", "batch-size", 10),
        ("net-scale-factor=0x1p-2", "net-scale-factor", 0.25),
        ("maintain-aspect-ratio=true  ", "maintain-aspect-ratio", 1),
        ("offsets=1; 2;3;", "offsets", (1, 2, 3)),
        ("operate-on-class-ids=2; ", "operate-on-class-ids", (2, 0)),
        (r"output-blob-names=a\;b; c\s", "output-blob-names", ("a;b", " c ")),
        ("infer-dims=3;-1;4", "infer-dims", (3, 2**32 - 1, 4)),
        ("input-dims=3;8;9;1", "infer-dims", (3, 8, 9)),
        ("is-classifier=1", "network-type", 1),
        ("batch-size=x\nbatch-size=4", "batch-size", 4),
        ("batch-size[de]=4", "batch-size", 1),
        ("disable-output-host-copy=true\ninterval=2", "interval", 2),
    ],
)
def test_key_file_values(line, key, value):
    config = read(f"[property]\r\n{line}\r\n")
    assert (refusals(config), config[key]) == ([], value)


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("; remark", "DS101"),
        ("[a] b", "DS101"),
        ("[]", "DS101"),
        ("a [de]=1", "DS101"),
        ("Encoding=latin1", "DS101"),
        ("net-scale-factor=0.5 ", "DS104"),
        ("batch-size=2;", "DS104"),
        ("interval=" + "9" * 5000, "DS104"),
        ("enable-dla=True", "DS104"),
        ("onnx-file=a\\", "DS104"),
        ("onnx-file=\udce9.onnx", "DS104"),
        ("disable-output-host-copy=true\nbatch-size=2", "DS104"),
        ("batch-size=1025", "DS105"),
        ("infer-dims=1;3;8;8", "DS105"),
        ("num-detected-classes=-1", "DS105"),
        ("[class-attrs-0]", "DS106"),
        ("[class-attrs-car]", "DS106"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_key_file_refusals(line, code):
    assert refusals(read(f"[property]\n{line}\n")) == [(code, 2)]


@pytest.mark.parametrize(
    ("line", "key", "value"),
    [
        ("batch-size:\t010 # \udce9", "batch-size", 8),
        ("interval: 2.9", "interval", 2),
        ("offsets: 1,2,3", "offsets", (1,)),
        ("onnx-file:", "onnx-file", "null"),
        ("gpu-id: &n '3'\n  interval: *n", "interval", 3),
        ("gpu-id: 1\n  batch-size:4", "batch-size", 1),
        ("batch-size: 2\nproperty:\n  batch-size: 4", "batch-size", 2),
        ("batch-size: 2\n---\n[", "batch-size", 2),
        ('classifier-type: "a\n  batch-size: 2', "batch-size", 1),
    ],
    ids=ascii,
)
def test_yaml_values(line, key, value):
    config = read(f"\ufeffproperty:\n  {line}\n", "c.yml")
    assert (refusals(config), config[key]) == ([], value)


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("enable-dla: true", "DS104"),
        ("gpu-id: -1", "DS104"),
        ("batch-size: x\n  batch-size: 4", "DS104"),
        ("unknown: [1]", "DS104"),
        ("offsets: 1;2;3;", "DS104"),
        ("gpu-id: 0\n\t# remark", "DS102"),
        ("gpu-id: *nowhere", "DS102"),
        ("gpu-id:0\n  interval: 1", "DS102"),
    ],
)
def test_yaml_refusals(line, code):
    assert [code for code, _ in refusals(read(f"property:\n  {line}\n", "c.yml"))] == [code]


def test_what_depends_on_the_release():
    old = release_named("5.1")
    assert refusals(read("property:\n", "c.yml", old)) == [("DS109", 1)]
    assert refusals(read("[property]\nnetwork-mode=3", release=old)) == [("DS105", 2)]
    assert refusals(read("[property]\nsymmetric-padding=oops", release=old)) == []
    assert refusals(read("[property]\nscaling-compute-hw=2")) == []


def test_class_values_come_from_the_class_then_all_then_the_default():
    text = (
        "[property]\nnum-detected-classes=2\n{}\n[class-attrs-1]\ntopk=5\n[class-attrs-all]\ntopk=9"
    )
    config = read(text.format("cluster-mode=2"))
    assert [config.class_value(n, "topk") for n in (0, 1)] == [9, 5]
    assert config.class_value(1, "pre-cluster-threshold") == 0.2
    assert read(text.format("")).class_value(1, "topk") == 20


def test_paths_start_at_the_real_config_and_follow_links(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real/v2.onnx").touch()
    (tmp_path / "real/m.onnx").symlink_to("v2.onnx")
    (tmp_path / "real/c.txt").write_text("[property]\nonnx-file=m.onnx\nnetwork-mode=1\ngpu-id=1")
    (tmp_path / "link.txt").symlink_to("real/c.txt")
    (instance,) = read_configs(tmp_path / "link.txt", NEWEST_KNOWN)
    assert instance.config.generated_engine() == tmp_path / "real/v2.onnx_b1_gpu1_fp16.engine"


def test_reading_for_other_commands_refuses_what_deepstream_would(tmp_path):
    (tmp_path / "app.txt").write_text("[primary-gie]\nenable=1\nconfig-file=c.txt\nbatch-size=4")
    with pytest.raises(DsgenError, match="config-file"):
        read_configs(tmp_path / "app.txt", NEWEST_KNOWN)
    (tmp_path / "c.txt").write_text("[property]\nbatch-size=0")
    with pytest.raises(DsgenError, match=r"c\.txt: line 2"):
        read_configs(tmp_path / "app.txt", NEWEST_KNOWN)
    (tmp_path / "c.txt").write_text("[property]\nbatch-size=2")
    (instance,) = read_configs(tmp_path / "app.txt", NEWEST_KNOWN)
    assert (instance.own.batch_size, instance.config.batch_size) == (2, 4)


def test_labels_are_split_and_never_trimmed():
    assert label_rows("a;b \r\n\nc") == (("a", "b \r"), ("c",))


@given(
    st.text("[]=:#;-\\ \t\r\n\0\ufeff\"'&*{}!|01ab.", max_size=40), st.sampled_from(sorted(KEYS))
)
def test_any_text_gives_spans_that_lie_in_it(text, key):
    for name, head in ("c.txt", f"[property]\n{key}="), ("c.yml", f"property:\n  {key}: "):
        config = read(head + text, name)
        lines = (head + text).split("\n")
        for finding in config.findings:
            assert lines[finding.line - 1].startswith(finding.source)
            assert 1 <= finding.column <= finding.end_column


@given(st.integers(1, 1024), st.floats(0, 1e6), st.text(st.characters(categories="LN"), min_size=1))
def test_what_is_written_is_read_back_in_both_syntaxes(batch, scale, name):
    pairs = {"batch-size": batch, "net-scale-factor": scale, "classifier-type": f"x{name}"}
    for file, head, form in ("c.txt", "[property]", "\n{}={}"), ("c.yml", "property:", "\n {}: {}"):
        config = read(head + "".join(form.format(*pair) for pair in pairs.items()), file)
        assert not has_error(config.findings)
        assert {key: config[key] for key in pairs} == pairs
