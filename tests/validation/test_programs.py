"""Pipelines in Python, C and gst-launch lines, against the configs that they load."""

import pytest
from hypothesis import given, settings, strategies as st

from dsgen import validate
from tests.validation.setups import Folder, listed, told
from tests.validation.test_app_rules import TRACKER, write_app

PYTHON = f"""import sys
from gi.repository import Gst

SOURCES = ["a", "b"][:1]

def make(factory, name):
    element = Gst.ElementFactory.make(factory, name)
    if not element:
        sys.exit(1)
    return element

def main():
    mux, pgie = make("nvstreammux", "mux"), make("nvinfer", "pgie")
    tracker, sgie = make("nvtracker", "tracker"), make("nvinfer", "sgie")
    for index, uri in enumerate(SOURCES):
        make("uridecodebin", uri).get_static_pad("src").link(mux.get_request_pad(f"sink_{{index}}"))
    mux.set_property("batch-size", len(SOURCES))
    mux.set_property("width", 1280)
    mux.set_property("height", 720)
    pgie.set_property("config-file-path", "infer.txt")
    tracker.set_property("ll-lib-file", "{TRACKER}")
    sgie.set_property("config-file-path", "sub/second.txt")
    sgie.set_property("unique-id", 2)
    sgie.set_property("infer-on-gie-id", 1)
    sgie.set_property("process-mode", 2)
    # more
    chain = [mux, pgie, tracker, sgie, make("fakesink", "sink")]
    for first, second in zip(chain, chain[1:]):
        first.link(second)

if __name__ == "__main__":
    main()
"""
C = f"""#include <gst/gst.h>
#include "paths.h"
#define MAKE(element, factory) element = gst_element_factory_make (factory, NULL)

int main (int argc, char *argv[]) {{
  GstElement *mux = NULL, *pgie = NULL, *tracker, *sgie, *sink;
  guint batch = 1; /* one camera */
  MAKE (mux, "nvstreammux");
  MAKE (pgie, "nvinfer");
  tracker = gst_element_factory_make ("nvtracker", "tracker");
  sgie = gst_element_factory_make ("nvinfer", "sgie");
  sink = gst_element_factory_make ("fakesink", "sink");
  if (!mux || !pgie) {{ return -1; }}
  g_object_set (G_OBJECT (mux), "batch-size", batch, "width", 1280, "height", 720, NULL);
  g_object_set (G_OBJECT (pgie), "config-file-path", PRIMARY, NULL);
  g_object_set (G_OBJECT (tracker), "ll-lib-file", "{TRACKER}", NULL);
  g_object_set (sgie, "config-file-path", "sub/second.txt", "unique-id", 2,
      "infer-on-gie-id", 1, "process-mode", 2, NULL);
  // more
  gst_element_request_pad_simple (mux, "sink_0");
  gst_element_link_many (mux, pgie, tracker, sgie, sink, NULL);
  return 0;
}}
"""
SHELL = f"""#!/bin/sh
CONFIG=infer.txt
gst-launch-1.0 -e filesrc location=a.h264 ! h264parse ! nvv4l2decoder ! m.sink_0 \\
  nvstreammux name=m batch-size=1 width=1280 height=720 ! nvinfer config-file-path=$CONFIG ! \\
  nvtracker ll-lib-file={TRACKER} ! \\
  nvinfer config-file-path=sub/second.txt unique-id=2 infer-on-gie-id=1 process-mode=2 ! fakesink
"""
READS = 'source = make("uridecodebin", "b"); source.link(mux); source.set_property("uri", '
DECODER = "filesrc location=a.h264 ! h264parse ! nvv4l2decoder"
SENDS = "! nvmsgconv payload-type=1 msg2p-newapi=1 ! nvmsgbroker proto-lib=libnvds_kafka_proto.so"
PROGRAMS = {"py": PYTHON, "c": C, "sh": SHELL}


def program(folder, suffix, old="", new=""):
    write_app(folder).unlink()
    folder.write("paths.h", '#define PRIMARY "infer" ".txt"\n')
    assert old in PROGRAMS[suffix]
    return folder.write(f"main.{suffix}", PROGRAMS[suffix].replace(old, new, 1))


def sets(name, value):
    return "# more", f'pgie.set_property("{name}", {value})'


# fmt: off
CASES = [
    *((suffix, "", "", "") for suffix in PROGRAMS),
    ("py", "[:1]", "", "W DS806 batch-size"),
    ("py", "# more", 'assert pgie.set_property("unique-id", 5)', "E DS804 infer-on-gie-id"),
    ("py", "len(SOURCES))", "4)", "W DS805 batch-size"),
    ("py", "len(SOURCES))", "len(sys.argv))", ""),
    ("py", *sets("batch-size", 4), "W DS501 batch-size, W DS806 batch-size"),
    ("py", *sets("batch-size", "int(sys.argv[1])"), ""),
    ("py", *sets("unique-id", 5), "E DS804 infer-on-gie-id"),
    ("py", *sets("unique-id", "int(sys.argv[1])"), ""),
    ("py", *sets("gie-unique-id", 1), "E DS817 gie-unique-id"),
    ("py", *sets("gpu-id", 1), "W DS501 gpu-id, E DS816 gpu-id"),
    ("py", "# more", 'tracker.set_property("enable_batch_process", 1)',
     "E DS817 enable-batch-process"),
    ("py", "# more", 'if sys.argv[1]: tracker.set_property("enable_batch_process", 1)', ""),
    ("py", "# more", 'try: tracker.set_property("enable_past_frame", 1)\n    except TypeError: ...',
     ""),
    ("py", '"unique-id", 2', '"unique-id", 1', "W DS803 gie-unique-id"),
    ("py", '    sgie.set_property("unique-id", 2)\n', "", "E DS210 gie-unique-id"),
    ("py", 'sgie.set_property("unique-id", 2)', "helpers.configure(sgie)", ""),
    ("py", "pgie, tracker, sgie,", "pgie, sgie, tracker,", "E DS808 classifier-async-mode"),
    ("py", "pgie, tracker, sgie,", "tracker, pgie, sgie,", "E DS814 nvtracker"),
    ("py", "pgie, tracker, sgie,", "pgie, helpers.tracker(), sgie,", ""),
    ("py", '"infer.txt"', '"gone.txt"', "E DS301 config-file-path"),
    ("py", '"infer.txt"', '"second.txt"', "W DS301 config-file-path"),
    ("py", '"infer.txt"', "sys.argv[1]", ""),
    ("py", '"infer.txt"', 'str(Path(__file__).parent / "infer.txt")', ""),
    ("py", '"nvinfer", "pgie"', '"nvinferserver", "pgie"', "E DS902 config-file-path"),
    ("py", '"nvinfer", "pgie"', '"nvinferserver" if sys.argv[1] else "nvinfer", "pgie"', ""),
    ("py", '    mux.set_property("width", 1280)\n', "", "W DS813 width"),
    ("py", "# more", f'{READS}"file://a.mp4")', "W DS810 uri"),
    ("py", "# more", f'{READS}"file://" + os.path.abspath("a.mp4"))', ""),
    ("py", "def main():", "def main(:", "E DS001 None"),
    ("py", "# more", 'os.system("gst-launch-1.0 udpsrc ! nvtracker ll-lib-file=a.so ! fakesink")',
     "E DS813 nvtracker"),
    ("py", "# more", 'show("gst-launch-1.0 udpsrc ! nvtracker ll-lib-file=a.so ! fakesink")', ""),
    ("c", "batch = 1", "batch = 2", "W DS805 batch-size"),
    ("c", "batch = 1;", 'batch = 2; tiler.getProperty ("rows", batch);', ""),
    ("c", "// more", 'g_object_set (pgie, "unique-id", 5, NULL);', "E DS804 infer-on-gie-id"),
    ("c", "// more", 'g_object_set (pgie, "unique-id", atoi (argv[1]), NULL);', ""),
    ("c", "// more", '#if 0\ng_object_set (pgie, "unique-id", 5, NULL);\n#endif', ""),
    ("c", "// more", 'g_object_set (pgie, "batchsize", 1, NULL);', "W DS817 batchsize"),
    ("c", "pgie, tracker, sgie,", "pgie, sgie,", "E DS808 classifier-async-mode"),
    ("c", "PRIMARY, NULL", '"gone.txt", NULL', "E DS301 config-file-path"),
    ("sh", "batch-size=1", "batch-size=3", "W DS805 batch-size"),
    ("sh", "CONFIG=infer", "CONFIG=gone", "E DS301 config-file-path"),
    ("sh", "$CONFIG", "$1", ""),
    ("sh", "CONFIG=infer", 'CONFIG=$(dirname "$0")/gone', "E DS301 config-file-path"),
    ("sh", "$CONFIG", '$(cd "$(dirname "$0")" && pwd)/infer.txt', ""),
    ("sh", "$CONFIG", "$PWD/gone.txt", "E DS301 config-file-path"),
    ("sh", "batch-size=1 ", "", "W DS813 batch-size"),
    ("sh", "nvv4l2decoder", "nvv4l2decoder gpu-id=1", "W DS816 gpu-id"),
    ("sh", "! fakesink", "! nvdsosd gpu-id=1 ! fakesink", "W DS816 gpu-id"),
    ("sh", "! fakesink", "! nvdsxfer gpu-id=1 p2p-gpu-id=0 ! nvdsosd gpu-id=1 ! fakesink", ""),
    ("sh", "! fakesink", "! nvdsosd ! videoconvert ! x264enc ! fakesink", "E DS821 x264enc"),
    ("sh", "! fakesink", "! nvdsosd ! nvvideoconvert ! x264enc ! fakesink", ""),
    ("sh", "nvv4l2decoder", "avdec_h264 ! queue", "E DS821 nvstreammux"),
    ("sh", "nvv4l2decoder", "avdec_h264 ! nvvideoconvert", ""),
    ("sh", "! fakesink", "! nvv4l2h264enc ! qtmux ! fakesink", "E DS821 qtmux"),
    ("sh", "! fakesink", "! nvv4l2h264enc ! h264parse ! qtmux ! fakesink", ""),
    ("sh", "! fakesink", "! nvv4l2h265enc ! rtph264pay ! fakesink", "E DS821 rtph264pay"),
    ("sh", "filesrc location=a.h264", "rtspsrc", "E DS821 h264parse"),
    ("sh", "filesrc location=a.h264", "rtspsrc ! rtph264depay", ""),
    ("sh", "! fakesink", "! nvmsgconv payload-type=1 ! nvmsgbroker", "W DS908 nvmsgconv"),
    ("sh", "! fakesink", f"{SENDS} conn-str='a;9092'", ""),
    ("sh", "! fakesink", f"{SENDS} conn-str=a:9092", "E DS908 conn-str"),
    ("sh", DECODER, "uridecodebin uri=file://a.mp4", "W DS810 uri"),
    ("sh", DECODER, "uridecodebin uri=/v/a.mp4", "W DS810 uri"),
    ("sh", DECODER, "uridecodebin uri=file:///v/a.mp4", ""),
    ("sh", "a.h264", "a.MP4", "W DS821 location"),
    ("sh", "a.h264", "a.mp4 ! qtdemux", ""),
    ("sh", "infer-on-gie-id=1", "infer-on-gie-id=3", "E DS804 infer-on-gie-id"),
    ("sh", "m.sink_0 \\\n  nvstreammux name=m batch-size=1 width=1280 height=720 !", "",
     "E DS813 nvinfer"),
]
# fmt: on


@pytest.mark.parametrize(("suffix", "old", "new", "expected"), CASES, ids=lambda v: v[:40])
def test_program(folder, suffix, old, new, expected):
    assert told(program(folder, suffix, old, new), deepstream="9.1") == listed(expected)


@pytest.mark.parametrize("suffix", PROGRAMS)
def test_a_config_is_judged_through_the_program_that_loads_it(folder, suffix):
    program(folder, suffix)
    assert "E DS210 gie-unique-id" in told(folder.path / "sub/second.txt")
    assert told(folder.path) == []


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_a_baked_in_batch_is_told_at_the_scripts_line(folder, start, end):
    path = program(folder, "py", "# more", 'é = 0; pgie.set_property("batch-size", 2)')
    folder.write("main.py", start + path.read_text().replace("\n", end))
    folder.graph("(float[1,3,4,4] x) => (float[1,48] y) { y = Reshape(x, to) }", to=[1, 48])
    (fault,) = (f for f in validate(path).findings if f.code == "DS409")
    assert (fault.file, fault.line, fault.source[fault.column - 1 :]) == (path, 26, "2)")


def test_what_only_a_run_shows_is_a_note(folder):
    path = program(folder, "py", *sets("batch-size", "int(sys.argv[1])"))
    folder.graph("(float[1,3,4,4] x) => (float[1,48] y) { y = Reshape(x, to) }", to=[1, 48])
    folder.config(batch_size=4, network_type=100, output_tensor_meta=1)
    found = {f.code: f.severity for f in validate(path).findings}
    assert found["DS409"] == found["DS003"] == "note" and set(found.values()) == {"note"}


def test_a_file_that_holds_only_a_pipeline(folder):
    program(folder, "sh")
    text = SHELL.partition("-e ")[2].replace("$CONFIG", "infer.txt")
    assert told(folder.write("a.pipeline", text)) == []
    assert told(folder.write("a.txt", text.replace("size=1", "size=3"))) == ["W DS805 batch-size"]


@pytest.mark.parametrize("taker", ["nveglglessink", "nvdsosd"])
@pytest.mark.parametrize(("tiler", "expected"), [("queue", 1), ("nvmultistreamtiler", 0)])
def test_a_window_takes_no_batch(folder, tiler, taker, expected):
    ending = f'make("{tiler}", "tiles"), make("{taker}", "last")'
    path = program(folder, "py", 'make("fakesink", "sink")', ending)
    folder.write("main.py", path.read_text().replace("[:1]", ""))
    assert told(path).count(f"W DS821 {taker}") == expected


PROBE = """def work(buffer):
        pyds.{}
    def probe(pad, info, data):
        work(info.get_buffer())
    {}.get_static_pad("src").add_probe(Gst.PadProbeType.BUFFER, probe, 0)"""
PIXELS, OBJECT = "get_nvds_buf_surface(buffer, 0)", "nvds_add_obj_meta_to_frame(frame, box, None)"
CONVERTER = 'rgba = make("nvvideoconvert", "rgba"); sgie.link(rgba)\n    '
UNIFIED = 'rgba.set_property("nvbuf-memory-type", pyds.NVBUF_MEM_CUDA_UNIFIED)\n    '


@pytest.mark.parametrize(
    ("code", "platform", "says"),
    [
        (PROBE.format(PIXELS, "sgie"), "jetson", "warning: `get_nvds_buf_surface` reads only RGBA"),
        (CONVERTER + PROBE.format(PIXELS, "rgba"), "jetson", ""),
        (CONVERTER + PROBE.format(PIXELS, "rgba"), "dgpu", "warning: on a PC"),
        (CONVERTER + PROBE.format(PIXELS, "rgba"), None, "note: on a PC"),
        (CONVERTER + UNIFIED + PROBE.format(PIXELS, "rgba"), "dgpu", ""),
        (PROBE.format("get_string(0)", "sgie"), "dgpu", ""),
    ],
)
def test_a_probe_that_reads_pixels(folder, code, platform, says):
    findings = validate(program(folder, "py", "# more", code), platform=platform).findings
    found = [f"{f.severity}: {f.message}" for f in findings if f.code == "DS819"]
    assert [text[: len(says)] for text in found] == [says] * bool(says)


@pytest.mark.parametrize(
    ("more", "kind", "is_told"), [("", 100, 1), ("; frame.bInferDone = 1", 100, 0), ("", 0, 0)]
)
def test_a_probes_objects_before_a_tracker(folder, more, kind, is_told):
    path = program(folder, "py", "# more", PROBE.format(OBJECT + more, "pgie"))
    folder.config(network_type=kind, output_tensor_meta=1)
    assert told(path) == ["W DS820 nvds_add_obj_meta_to_frame"] * is_told


@pytest.mark.parametrize(("pad", "is_told"), [("src", 0), ("sink", 1)])
def test_objects_that_come_after_the_tracker(folder, pad, is_told):
    path = program(folder, "py", "# more", PROBE.format(OBJECT, "tracker"))
    folder.write("main.py", path.read_text().replace('"src").add', f'"{pad}").add'))
    folder.config(network_type=100, output_tensor_meta=1)
    assert len(told(path)) == is_told


BUILT = """import gi
def make(factory):
    return Gst.ElementFactory.make(factory)
source, queue = make("uridecodebin"), make("queue")
mux = make("nvstreammux")
os.environ["USE_NEW_NVSTREAMMUX"] = "yes"
for element in (source, queue, mux):
    pipeline.add(element)
source.connect("pad-added", lambda _, pad: None)
source.link(queue)
queue.link(mux)
"""


@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        ("", "", []),
        ("queue, mux)", "queue)", [5]),
        ("queue, mux)", 'queue, Gst.Bin.new("a"))', [5]),
        ("queue, mux)", "queue, others[0])", []),
        ('"pad-added"', '"drained"', [4]),
        ("queue, mux)", 'queue, mux, make("fakesink"))', [7]),
    ],
)
def test_a_link_that_fails_is_told_where_its_element_is_named(folder, old, new, lines):
    findings = validate(folder.write("main.py", BUILT.replace(old, new))).findings
    assert [(f.code, f.line) for f in findings] == [("DS822", line) for line in lines]


def test_the_new_muxer_has_no_gpu_of_its_own(folder):
    path = program(folder, "sh", " width=1280 height=720", "")
    text = path.read_text().replace("CONFIG=", "export USE_NEW_NVSTREAMMUX=yes\nCONFIG=")
    folder.write("main.sh", text.replace("$CONFIG", "$CONFIG gpu-id=1"))
    assert "DS81" not in str(told(path))


def test_a_config_under_a_containers_mount_is_checked_and_not_edited(folder):
    path = program(folder, "py", '"infer.txt"', '"/no-such-mount/infer.txt"')
    text = folder.config(onnx_file="/no-such-mount/m.onnx", num_detected_classes=0).read_text()
    findings = validate(path, fix=True).findings
    found = [(f.code, f.severity) for f in findings if f.severity != "note"]
    assert found == [("DS606", "warning"), ("DS301", "error")]
    assert (folder.path / "infer.txt").read_text() == text


def test_a_module_is_followed_from_its_script(folder):
    program(folder, "py").unlink()
    module = PYTHON.partition("if __name__")[0].replace("main()", "build(config)")
    folder.write("parts.py", module.replace('"infer.txt"', "config"))
    folder.write("run.py", 'import parts\nif __name__ == "__main__":\n    parts.build("gone.txt")')
    assert told(folder.path) == ["E DS301 config-file-path"]


def test_a_program_is_never_run_or_changed(folder):
    old = TRACKER.replace("nvmultiobjecttracker", "mot_klt")
    path = program(folder, "py", TRACKER, old)
    text = path.read_text() + f"open({str(folder.path / 'ran')!r}, 'x')\n"
    result = validate(folder.write("main.py", text), deepstream="7.1", fix=True)
    assert [f.code for f in result.findings if f.severity == "error"] == ["DS906"]
    assert path.read_text() == text and not (folder.path / "ran").exists()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("programs"))
    program(folder, "sh")
    return folder


@settings(max_examples=120, derandomize=True, deadline=None)
@given(st.sampled_from(list(PROGRAMS)), st.data())
def test_a_damaged_program_gives_findings_and_no_exception(project, suffix, data):
    text = PROGRAMS[suffix]
    start, moved = (data.draw(st.integers(0, len(text))) for _ in range(2))
    text = text[:start] + text[moved : moved + data.draw(st.integers(0, 40))] + text[start + 9 :]
    for finding in validate(project.write(f"cut.{suffix}", text), skip_files=True).findings:
        assert 1 <= finding.line <= finding.file.read_text().count("\n") + 1


def test_a_codec_that_the_program_chooses_is_not_held_against_it(folder):
    code = """enc = make("nvv4l2h264enc" if sys.argv[1] else "nvv4l2h265enc", "enc")
    enc.link(make("h264parse", "parser"))"""
    assert told(program(folder, "py", "# more", code)) == []
    fixed = code.replace("sys.argv[1]", "False")
    assert told(program(folder, "py", "# more", fixed)) == ["E DS821 h264parse"]


def test_progress_counts_the_programs(folder):
    program(folder, "py")
    steps = []
    validate(folder.path, skip_files=True, progress=steps.append)
    assert any(step.startswith("reading the programs") and "1 of 1" in step for step in steps)


def test_a_program_that_reaches_no_element_is_not_parsed(folder, monkeypatch):
    folder.write("script.py", "import os, helper\nif __name__ == '__main__': helper.run()\n")
    folder.write("helper.py", "from script import *\n")
    folder.write("plugin.c", "/* like nvinfer */ int run () { return 0; }")
    monkeypatch.delattr("dsgen.deepstream.programs.read.read_c")
    monkeypatch.delattr("dsgen.deepstream.programs.read._read_python")
    folder.write("other.py", "import helper  # no nvinfer_config here\n")
    assert told([folder.path, folder.path / "other.py", folder.config()]) == []
