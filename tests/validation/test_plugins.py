"""The configs of the other plugins, alone and against what they serve."""

import pytest
from hypothesis import given, settings, strategies as st

from dsgen import validate
from dsgen.deepstream.syntax.document import Source
from dsgen.deepstream.syntax.prototext import parse_prototext
from tests.support import ROOT, save_model
from tests.validation.setups import ELSEWHERE, group, listed, told
from tests.validation.test_app_rules import AT_TWO, BROKER, TWO, write_app

PREPROCESS = {
    "target_unique_ids": 1,
    "network_input_order": 0,
    "network_input_shape": "1;3;32;32",
    "processing_width": 32,
    "processing_height": 32,
    "network_color_format": 0,
    "tensor_data_type": 0,
    "tensor_name": "x",
    "scaling_pool_memory_type": 0,
    "scaling_filter": 0,
    "custom_lib_path": ELSEWHERE,
    "custom_tensor_preparation_function": "CustomTensorPreparation",
}
REGION = {"src_ids": 0, "process_on_roi": 1, "roi_params_src_0": "0;0;640;360"}
LARGER = {"network_input_shape": "1;3;64;64", "processing_width": 64, "processing_height": 64}


def with_preprocess(folder, own=(), region=(), consumes=1):
    text = group("property", PREPROCESS | dict(own)) + group("group-0", REGION | dict(region))
    folder.write("pre.txt", text)
    pre = {"enable": 1, "config_file": "pre.txt"}
    return write_app(folder, pre_process=pre, primary_gie={"input_tensor_meta": consumes})


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ""),
        ({"consumes": None}, "W DS905 input-tensor-meta"),
        ({"consumes": None, "own": {"target_unique_ids": 7}}, "W DS905 target-unique-ids"),
        ({"own": {"target_unique_ids": 7}}, "E DS812 target-unique-ids"),
        ({"own": {"enable": 0}}, "E DS812 enable"),
        ({"own": {"tensor_name": "input_1"}}, "E DS903 tensor-name"),
        ({"own": LARGER}, "E DS903 network-input-shape"),
        ({"own": {"processing_width": 64}}, "E DS903 processing-width"),
        ({"own": {"network_color_format": 2}}, "E DS903 network-color-format"),
        ({"own": {"network_input_shape": "8;3;32;32"}}, "W DS806 network-input-shape"),
        ({"own": {"scaling_filter": None}}, "E DS901 scaling-filter"),
        ({"own": {"network_input_shape": "1,3,32,32"}}, "E DS104 network-input-shape"),
        ({"own": {"custom_lib_path": "gone.so"}}, "E DS301 custom-lib-path"),
        ({"own": {"gpu_id": 1}}, "E DS816 gpu-id"),
        ({"own": {"symetric_padding": 1}}, "W DS201 symetric-padding"),
        ({"region": {"roi_params_src_0": "0;0;640"}}, "E DS904 roi-params-src-0"),
        ({"region": {"roi_params_src_0": "900;0;640;360"}}, "W DS904 roi-params-src-0"),
        ({"region": {"roi_params_src_0": None}}, "E DS904 src-ids"),
        ({"region": {"process_on_roi": 0, "roi_params_src_0": "x"}}, ""),
        ({"region": {"src_ids": 1, "process_on_roi": 0}}, "W DS904 src-ids"),
        ({"region": {"src_ids": -1}}, ""),
    ],
    ids=str,
)
def test_preprocess(folder, changes, expected):
    assert told(with_preprocess(folder, **changes)) == listed(expected)


@pytest.mark.parametrize("number", range(8))
@pytest.mark.parametrize(
    ("dtype", "fitting"),
    [("float", {0}), ("uint8", {1, 2}), ("int32", {3, 4}), ("int64", {5, 6}), ("float16", {7})],
)
def test_the_tensors_type_has_the_number_of_nvds_roi_meta_h(folder, number, dtype, fitting):
    app = with_preprocess(folder, {"tensor_data_type": number})
    folder.model(image=f"{dtype}[N,3,32,32] x")
    assert told(app, deepstream="9.1") == ["E DS903 tensor-data-type"] * (number not in fitting)


def test_a_tensor_that_is_no_picture(folder):
    own = {"network_input_order": 2, "network_input_shape": "1;3;8;32;32"}
    app = with_preprocess(folder, own)
    folder.model(image="float[N,3,8,32,32] x")
    assert told(app) == told(folder.path / "pre.txt") == []
    folder.model(image="float[N,3,16,32,32] x")
    assert told(app) == ["E DS903 network-input-shape"]


REID = "%YAML:1.0\nBaseConfig:\n  minDetectorConfidence: 0.1  # low\nReID:\n  reidType: 1\n"
SHAPES = '  onnxFile: "reid.onnx"\n  inferDims: [3, 4, {}]\n  reidFeatureSize: {}\n'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (REID + SHAPES.format(2, 24), ""),
        (REID + SHAPES.format(4, 24), "E DS906 inferDims"),
        (REID + SHAPES.format(2, 256), "E DS906 reidFeatureSize"),
        (REID, "E DS906 reidType"),
        (REID + "  onnxFile: gone.onnx\n  modelEngineFile: gone.engine\n", "E DS301 onnxFile"),
        (REID + "  onnxFile: gone.onnx\n  modelEngineFile: labels.txt\n", ""),
        (REID.replace("Type: 1", "Type: 0") + "  onnxFile: gone.onnx\n", ""),
        ("%YAML:1.0\nNvDCF:\n  maxTargetsPerStream: 30\n", "W DS906 NvDCF"),
        ("BaseConfig:\n\ta: 1\n", "W DS102 a"),
    ],
)
def test_tracker(folder, text, expected):
    save_model(folder.path / "reid.onnx", "g (float[N,3,4,2] x) => (float[N,24] y) {y=Flatten(x)}")
    config = folder.write("tracker.yml", text)
    app = write_app(folder, tracker={"ll_config_file": "tracker.yml"})
    assert told(app) == told(config) == listed(expected)


def test_a_spare_config_does_not_fail_its_folder(folder):
    folder.write("tracker.yml", REID + "  onnxFile: gone.onnx\n")
    assert told(folder.path) == ["W DS301 onnxFile"]


def test_the_tracker_group_that_a_program_reads(folder):
    text = f"[tracker]\nll-lib-file={ELSEWHERE}\nll-config-file=gone.yml\nenable-past-frame=1\n"
    config = folder.write("tracker.txt", text)
    assert told(config, deepstream="7.0") == ["W DS301 ll-config-file", "W DS204 enable-past-frame"]


FRAME = {"enable": 1, "config_width": 1280, "config_height": 720}
LINE = {"enable": 1, "line_crossing_in": "0;0;0;9;0;5;99;5", "class_id": 2}


@pytest.mark.parametrize(
    ("name", "keys", "changes", "expected"),
    [
        ("line-crossing-stream-0", LINE, {}, ""),
        ("line-crossing-stream-1", LINE, {}, "W DS907 line-crossing-stream-1"),
        ("line-crossing-stream-0", {**LINE, "class_id": 3}, {}, "W DS811 class-id"),
        ("line-crossing-stream-0", {**LINE, "enable": None}, {}, "W DS801 enable"),
        ("line-crossing-stream-0", {"enable": 1}, {}, "E DS901 line-crossing-*"),
        (
            "line-crossing-stream-0",
            {**LINE, "line_crossing_in": "0;5;99;5"},
            {},
            "E DS105 line-crossing-in",
        ),
        (
            "line-crossing-stream-0",
            LINE,
            {"tracker": None, "secondary_gie0": None},
            "W DS808 nvds-analytics",
        ),
        ("roi-filtering-stream-0", {"enable": 1, "roi_a": "0;0;9;0;9;9"}, {}, ""),
        ("roi-filtering-stream-0", {"enable": 1, "roi_a": "0;0;9;0;9"}, {}, "E DS907 roi-a"),
        ("roi-filtering-stream-0", {"enable": 1, "roi_a": "0;0;9;0;9;900"}, {}, "W DS907 roi-a"),
        ("roi-filter-stream-0", {"enable": 1}, {}, "W DS209 roi-filter-stream-0"),
    ],
    ids=str,
)
def test_analytics(folder, name, keys, changes, expected):
    folder.write("areas.txt", group("property", FRAME) + group(name, keys))
    app = write_app(folder, nvds_analytics={"enable": 1, "config_file": "areas.txt"}, **changes)
    assert told(app) == listed(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[sensor1]\nenable=1\n", ""),
        ("[sensor1]\nenable=0\nlocation=1\n", "W DS908 msg-conv-config"),
        ("[sensor1]\nenable=1\nlocation=1;2\n", "E DS105 location"),
    ],
)
def test_converter(folder, text, expected):
    folder.write("sensors.txt", "[sensor0]\nenable=1\nid=gate\nlocation=1;2;3\n" + text)
    sink = {**BROKER, "msg_conv_payload_type": 0, "msg_conv_config": "sensors.txt"}
    assert told(write_app(folder, **TWO, primary_gie=AT_TWO, sink0=sink)) == listed(expected)


TRITON = """infer_config {
  unique_id: 1  # the detector
  gpu_ids: [0]
  max_batch_size: 1
  backend {
    inputs: [{ name: "x" }]
    triton { model_name: "cars" version: -1 model_repo { root: "repo" } }
  }
  preprocess { network_format: IMAGE_FORMAT_RGB normalize { scale_factor: 3.9e-3f } }
  postprocess {
    labelfile_path: "labels.txt"
    detection { num_detected_classes: 3 per_class_params { key: 0 value { pre_threshold: 0.4 } } }
  }
}
input_control { process_mode: PROCESS_MODE_FULL_FRAME }
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", ""),
        ("max_batch_size", "max_batchsize", "E DS110 max_batchsize"),
        ("unique_id: 1", "unique_id = 1", "E DS110 unique_id"),
        ("FULL_FRAME }", "FULL_FRAME", "E DS110 None"),
        ("FORMAT_RGB", "FORMAT_RBG", "E DS104 network_format"),
        ('"cars"', "cars", "E DS104 model_name"),
        ('"cars"', '"car"', "E DS909 model_name"),
        ('"repo"', '"gone"', "E DS301 root"),
        ('"labels.txt"', '"gone.txt"', "E DS301 labelfile_path"),
        ('name: "x"', 'name: "input"', "E DS909 name"),
        ("size: 1", "size: 8", "E DS909 max_batch_size"),
        ("[0]", "[1]", "E DS816 gpu_ids"),
        ("[0]", "[0, 1]", "E DS909 gpu_ids"),
        ("classes: 3", 'classes: 3 custom_parse_bbox_func: "F"', "E DS602 custom_parse_bbox_func"),
        ("classes: 3", "classes: 1", "E DS811 operate-on-class-ids"),
    ],
)
def test_inferserver(folder, old, new, expected):
    (folder.path / "repo").mkdir()
    folder.write("repo/cars/config.pbtxt", 'max_batch_size: 4\ninput [{ name: "x" dims: [3] }]')
    folder.write("triton.txt", TRITON.replace(old, new))
    primary = {"plugin_type": 1, "config_file": "triton.txt"}
    app = write_app(folder, primary_gie=primary, secondary_gie0={"operate_on_class_ids": 2})
    assert told(app) == listed(expected)


PBTXT = """name: "cars" backend: "onnxruntime" max_batch_size: 4
input [{ name: "x" dims: [3, 32, 32] }]
output [{ name: "cov" dims: [3, 2, 2] }, { name: "bbox" dims: [12, 2, 2] }]
"""


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("", "", ""),
        ('"cars" backend', '"vans" backend', "E DS909 name"),
        ('"bbox"', '"boxes"', "E DS909 name"),
        ("[3, 32, 32]", "[3, 64, 32]", "E DS909 dims"),
        ("[3, 32, 32]", "[3, -1, -1]", ""),
        ("max_batch_size: 4", 'default_model_filename: "a.onnx"', "W DS301 default_model_filename"),
        ("version: -1", "version: 2", "E DS909 version"),
        ("version: -1", "version: 1", ""),
        ('name: "x" }', 'name: "x" dims: [32, 32, 3] }', "E DS909 dims"),
        ('name: "x" }', 'name: "x" dims: [3, 32, 32] }', ""),
        ("preprocess {", "preprocess { tensor_order: TENSOR_ORDER_NHWC", "E DS909 tensor_order"),
        ("preprocess {", "preprocess { tensor_order: TENSOR_ORDER_LINEAR", ""),
    ],
)
def test_the_model_in_tritons_repository(folder, old, new, expected):
    (folder.path / "repo/cars/1").mkdir(parents=True)
    (folder.path / "m.onnx").rename(folder.path / "repo/cars/1/model.onnx")
    folder.write("repo/cars/config.pbtxt", PBTXT.replace(old, new))
    assert told(folder.write("triton.txt", TRITON.replace(old, new))) == listed(expected)


def test_tritons_config_under_nvinfer_is_one_error(folder):
    folder.write("triton.txt", TRITON)
    app = write_app(folder, primary_gie={"config_file": "triton.txt"})
    (fault,) = (f for f in validate(app).findings if f.severity != "note")
    assert fault.code == "DS902" and "plugin-type" in fault.help


@settings(max_examples=150, derandomize=True)
@given(st.lists(st.sampled_from([*"{}[]<>:,;\"'#\n", "a", "1", '"t"', "a {", "a: "]), max_size=25))
def test_any_protobuf_text_is_read_or_refused(words):
    document = parse_prototext(Source(ROOT / "x.txt", " ".join(words)))
    assert [finding.code for finding in document.findings] in ([], ["DS110"])
