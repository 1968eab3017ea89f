"""Rules that need little more than the config: keys, values, files, engine names, scaling."""

import os

import pytest

from dsgen import validate
from dsgen.manifest import Manifest
from tests.validation.setups import DETECTOR, ELSEWHERE, ENGINE, STOCK, listed, told

ALL = "[class-attrs-all]\n"
INT8 = {"network_mode": 1, "model_engine_file": "m.onnx_b1_gpu0_int8.engine"}
BUILDER = {"custom_lib_path": ELSEWHERE, "engine_create_func_name": "Build"}

# fmt: off
CASES = [
    ({}, ""),
    ({"more": "maintain-aspect-ration=1"}, "W DS201 maintain-aspect-ration"),
    ({"more": "topk=5"}, "W DS202 topk"),
    ({"more": ALL + "interval=5"}, "W DS202 interval"),
    ({"more": "[notes]\ntopic=anything"}, ""),
    ({"warmup_engine": 1, "release": "8.0"}, "W DS203 warmup-engine"),
    ({"dump_input_tensor": 0, "release": "7.0"}, ""),
    ({"workspace_size": 100}, "W DS204 workspace-size"),
    ({"workspace_size": 100, "release": "6.3"}, ""),
    ({"more": ALL + "threshold=0.5"}, "W DS205 threshold"),
    ({"is_classifier": 0, "network_type": 0}, "W DS205 is-classifier"),
    ({"more": "batch-size=1"}, "W DS206 batch-size"),
    ({"onnx_file": "m.onnx "}, "E DS207 onnx-file"),
    ({"onnx_file": "=m.onnx"}, "E DS207 onnx-file"),
    ({"model_engine_file": "= " + ENGINE}, "W DS207 model-engine-file"),
    ({"labelfile_path": '"labels.txt"'}, "E DS207 labelfile-path"),
    ({"labelfile_path": "labels.txt # names"}, "E DS207 labelfile-path"),
    ({"model_engine_file": ENGINE + " "}, "W DS207 model-engine-file"),
    ({"batch_size": "1 # one"}, ""),
    ({"batch_size": "1 4"}, "W DS208 batch-size"),
    ({"gie_unique_id": -1}, "W DS208 gie-unique-id"),
    ({"filter_out_class_ids": "2; "}, "W DS208 filter-out-class-ids"),
    ({"disable_output_host_copy": "true"}, "W DS208 disable-output-host-copy"),
    ({"more": "[class-attr-all]\ntopk=5"}, "W DS209 class-attr-all"),
    ({"more": "[class-attrs-0,1]\ntopk=5"}, "W DS209 class-attrs-0,1"),
    ({"gie_unique_id": None}, "E DS210 gie-unique-id"),
    ({"symmetric_padding": 1}, "W DS211 symmetric-padding"),
    ({"symmetric_padding": 1, "maintain_aspect_ratio": 1}, ""),
    ({"classifier_async_mode": 1}, "W DS211 classifier-async-mode"),
    ({"operate_on_gie_id": 2}, "W DS211 operate-on-gie-id"),
    ({"operate_on_gie_id": 2, "process_mode": 2}, ""),
    ({"more": ALL + "topk=0"}, "E DS212 topk"),
    ({"more": ALL + "pre-cluster-threshold=25"}, "W DS212 pre-cluster-threshold"),
    ({"more": ALL + "pre-cluster-threshold=1\n[class-attrs-0]\npre-cluster-threshold=0.2"}, ""),
    ({"more": "[class-attrs-1]\ntopk=0"}, ""),
    ({"output_io_formats": "cov:float"}, "E DS213 output-io-formats"),
    ({"output_io_formats": "cov:fp32:chw"}, ""),
    ({"labelfile_path": "gone.txt"}, "E DS301 labelfile-path"),
    ({"labelfile_path": "gone.txt", "skip_files": True}, ""),
    ({"labelfile_path": "gone.txt", "network_type": 100, "output_tensor_meta": 1}, ""),
    ({"custom_lib_path": "libnvds_infercustomparser.so"}, "E DS301 custom-lib-path"),
    ({"onnx_file": "gone.onnx"}, "E DS301 onnx-file"),
    ({"custom_lib_path": STOCK}, ""),
    ({"custom_lib_path": "labels.txt"}, "E DS304 custom-lib-path"),
    ({"mean_file": "labels.txt"}, "E DS304 mean-file"),
    ({"labelfile_path": "."}, "E DS304 labelfile-path"),
    ({"custom_lib_path": STOCK.replace("m/lib", "m-6.3/lib")}, "W DS305 custom-lib-path"),
    ({"custom_lib_path": STOCK.replace("m/lib", "m-9.1/lib")}, ""),
    ({"labelfile_path": "m.onnx/labels.txt"}, "E DS108 labelfile-path"),
    ({"int8_calib_file": "/no/such", "release": "5.1"}, "E DS108 int8-calib-file"),
    ({"int8_calib_file": "/no/such", "release": "6.0"}, ""),
    ({"onnx_file": None}, "E DS401 model-engine-file"),
    ({"onnx_file": None, "skip_files": True}, ""),
    ({"onnx_file": None, "model_engine_file": None}, "E DS401 onnx-file"),
    ({"onnx_file": None, "uff_file": "m.onnx"}, "W DS204 uff-file, E DS401 uff-file"),
    ({"onnx_file": None, "uff_file": "m.onnx", "release": "6.3"}, ""),
    ({"model_engine_file": None}, "W DS501 model-engine-file"),
    ({"model_engine_file": "sub/" + ENGINE}, "W DS501 model-engine-file"),
    ({"model_engine_file": "./" + ENGINE}, ""),
    ({"batch_size": 2}, "W DS501 model-engine-file"),
    ({"gpu_id": 1}, "W DS501 model-engine-file"),
    ({"enable_dla": 1, "release": "7.1"}, "W DS501 model-engine-file"),
    ({"enable_dla": 1, "use_dla_core": -1}, ""),
    (BUILDER, "W DS501 model-engine-file"),
    ({**BUILDER, **INT8, "model_engine_file": "model_b1_gpu0_int8.engine"}, ""),
    (INT8, "W DS503 network-mode"),
    ({**INT8, "int8_calib_file": "gone"}, "W DS503 int8-calib-file"),
    ({**INT8, "int8_calib_file": "labels.txt"}, ""),
    ({"offsets": "1;2"}, "E DS710 offsets"),
    ({"offsets": "0.485;0.456;0.406"}, "W DS711 offsets"),
    ({"offsets": "0;0;0"}, ""),
    ({"net_scale_factor": 0}, "W DS712 net-scale-factor"),
    ({"net_scale_factor": 255}, "W DS712 net-scale-factor"),
    ({"offsets": "123.675;116.28;103.53", "model_color_format": 1}, "W DS714 offsets"),
    ({"offsets": "123.675;116.28;103.53"}, ""),
]
# fmt: on


@pytest.mark.parametrize(("changes", "expected"), CASES, ids=str)
def test_rule(folder, changes, expected):
    assert folder.check(**changes) == listed(expected)


def test_yaml_values_that_mislead(folder):
    keys = "".join(f"  {key.replace('_', '-')}: {value}\n" for key, value in DETECTOR.items())
    assert told(folder.write("c.yml", f"property:\n{keys}")) == []
    for line, expected in [
        ("  interval: 2.9", "W DS208 interval"),
        ("  is-classifier: 1", "W DS205 is-classifier"),
        ("  interval:2", "W DS201 interval"),
        ("property:", "W DS206 property"),
        ("class-attrs-all:\n  topk:5", "W DS209 class-attrs-all"),
    ]:
        assert told(folder.write("c.yml", f"property:\n{keys}{line}\n")) == [expected]


def test_an_odd_name_is_fine_where_the_file_has_it(folder):
    (folder.path / "m.onnx").rename(folder.path / "m.v2 #1.onnx")
    name = "m.v2 #1.onnx"
    assert folder.check(onnx_file=name, model_engine_file=ENGINE.replace("m.onnx", name)) == []


def test_the_engine_is_saved_beside_a_links_target(folder):
    (folder.path / "link.onnx").symlink_to("m.onnx")
    assert folder.check(onnx_file="link.onnx") == []
    misnamed = folder.config(onnx_file="link.onnx", model_engine_file="link" + ENGINE[1:])
    assert ENGINE in validate(misnamed).findings[0].help


def test_a_read_only_model_folder(folder, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # root may write anywhere
    assert folder.check() == ["W DS504 model-engine-file"]


def test_container_paths_are_mapped(folder):
    config = folder.config(onnx_file="/in/box/m.onnx", model_engine_file=f"/in/box/{ENGINE}")
    assert told(config) == ["E DS301 onnx-file"]
    assert told(config, path_map={"/in": "/nowhere", "/in/box": folder.path}) == []
    assert told(config, path_map={"/in/bo": folder.path}) == ["E DS301 onnx-file"]


def test_the_manifest_gives_the_release_and_what_is_to_be_compiled(folder):
    config = folder.config(custom_lib_path="parser/lib.so", warmup_engine=1)
    assert told(config) == ["E DS301 custom-lib-path"]
    folder.write("dsgen.json", Manifest(deepstream="7.1", to_compile=["parser/lib.so"]).to_json())
    assert told(config) == ["W DS203 warmup-engine"]
    assert told(config, deepstream="9.0") == []
    assert "DS303" in [finding.code for finding in validate(config).findings]


def test_the_mean_file_needs_the_inputs_size(folder):
    folder.write("mean.ppm", "P6\n32 32\n255\n")
    assert folder.check(mean_file="mean.ppm") == []
    folder.write("mean.ppm", "P6\n64 32\n255\n")
    assert folder.check(mean_file="mean.ppm") == ["E DS713 mean-file"]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("[class-attrs-all]\ndetected-min-w=9\ndetected-max-w=8", ["E DS212 detected-max-w"]),
        ("[class-attrs-all]\ndetected-min-w=9\ndetected-max-w=0", []),
        ("filter-out-class-ids=0;1;2", ["W DS212 filter-out-class-ids"]),
        ("filter-out-class-ids=0;1;3", []),
        ("process-mode=2\noperate-on-gie-id=1", ["W DS212 operate-on-gie-id"]),
        ("process-mode=2\noperate-on-gie-id=2", []),
    ],
)
def test_filters_that_pass_nothing(folder, lines, expected):
    assert folder.check(lines) == expected
