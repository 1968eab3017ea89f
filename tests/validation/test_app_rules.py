"""deepstream-app configs, judged with the nvinfer configs that they name."""

import pytest

from dsgen import validate
from tests.support import save_model
from tests.validation.setups import ELSEWHERE, group, listed, told

VIDEO = "file:///opt/nvidia/deepstream/deepstream/samples/streams/sample_720p.mp4"
TRACKER = "/opt/nvidia/deepstream/deepstream/lib/libnvds_nvmultiobjecttracker.so"
APP = {
    "source0": {"enable": 1, "type": 3, "uri": VIDEO, "num_sources": 1},
    "streammux": {"batch_size": 1, "width": 1280, "height": 720},
    "primary_gie": {"enable": 1, "gie_unique_id": 1, "config_file": "infer.txt"},
    "tracker": {"enable": 1, "ll_lib_file": TRACKER},
    "secondary_gie0": {
        "enable": 1,
        "gie_unique_id": 2,
        "operate_on_gie_id": 1,
        "config_file": "sub/second.txt",
    },
}
TWO = {"source0": {"num_sources": 2}, "streammux": {"batch_size": 2}}
AT_TWO = {"batch_size": 2, "model_engine_file": "m.onnx_b2_gpu0_fp16.engine"}
LISTED = {"source0": None, "source_list": {"list": f"{VIDEO};{VIDEO}"}, "source_attr_all": {}}
ON_GPU_1 = {"model_engine_file": "m.onnx_b1_gpu1_fp16.engine"}
KLT = TRACKER.replace("nvmultiobjecttracker", "mot_klt")
BROKER = {
    "enable": 1,
    "type": 6,
    "msg_conv_payload_type": 1,
    "msg_broker_proto_lib": TRACKER.replace("nvmultiobjecttracker", "kafka_proto"),
    "msg_broker_conn_str": "host;9092",
}
STREAM = {"enable": 1, "type": 4}
THIRD = {**APP["secondary_gie0"], "gie_unique_id": 3}


def write_app(folder, second=(), first=(), **groups):
    text = "g (float[N,3,1,1] x) => (float[N,3] y) { f = Flatten(x) y = Softmax(f) }"
    folder.write("sub/labels.txt", "a;b;c")
    save_model(folder.path / "sub/m.onnx", text)
    classifier = {"network_type": 1, "gie_unique_id": None, "classifier_async_mode": 1}
    folder.config(name="sub/second.txt", **classifier | dict(second))
    folder.config(**dict(first))
    merged = {
        name.replace("_", "-"): APP.get(name, {}) | groups.get(name, {})
        for name in APP | groups
        if groups.get(name, {}) is not None
    }
    return folder.write("app.txt", "".join(group(name, keys) for name, keys in merged.items()))


# fmt: off
CASES = [
    ({}, ""),
    ({"tracker": {"enable": "true"}}, "E DS104 enable"),
    ({"primary_gie": {"bbox_border_color0": "1;0;0"}}, "E DS105 bbox-border-color0"),
    ({"primary_gie": {"enable": "true"}}, "E DS801 enable"),
    ({"source0": {"enable": "true"}}, "E DS801 enable"),
    ({"secondary_gie0": {"enable": None}}, "E DS801 enable"),
    ({"secondary_gie0": {"enable": 0, "batch_size": "x", "config_file": "gone.txt"}}, ""),
    ({"secondary_gie0": {"config_file": None}}, "E DS802 config-file"),
    ({"secondary_gie0": {"config_file": "second.txt"}}, "E DS301 config-file"),
    ({"secondary_gie0": {"config_file": "sub/second.txt "}}, "E DS207 config-file"),
    ({"secondary_gie0": {"config_file": "labels.txt", "plugin_type": 1}}, "E DS110 a"),
    ({"secondary_gie0": {"plugin_type": 1}}, "E DS902 config-file"),
    ({"source0": {"uri": "file://gone.mp4"}}, "E DS301 uri"),
    ({"tracker": {"ll_lib_file": "gone.so"}}, "E DS301 ll-lib-file"),
    ({"secondary_gie0": {"gie_unique_id": 1}}, "E DS803 gie-unique-id"),
    ({"primary_gie": {"gie_unique_id": None}, "secondary_gie0": {"gie_unique_id": None},
      "second": {"gie_unique_id": 2}}, "E DS803 gie-unique-id"),
    ({"secondary_gie0": {"operate_on_gie_id": 5}}, "E DS804 operate-on-gie-id"),
    ({"secondary_gie0": {"operate_on_gie_id": None}, "second": {"operate_on_gie_id": 1}},
     "E DS804 operate-on-gie-id"),
    ({"primary_gie": {"gie_unique_id": None}}, "E DS804 operate-on-gie-id"),
    ({"primary_gie": {"gie_unique_id": None}, "secondary_gie0": {"operate_on_gie_id": None}}, ""),
    ({"primary_gie": {"enable": 0}}, "E DS804 enable"),
    ({"secondary_gie1": THIRD}, ""),
    ({"secondary_gie1": {**THIRD, "operate_on_gie_id": 2}}, "E DS804 operate-on-gie-id"),
    ({"streammux": {"batch_size": 4}}, "W DS805 batch-size"),
    (TWO, "W DS806 batch-size"),
    ({**TWO, "primary_gie": AT_TWO}, ""),
    ({**TWO, "primary_gie": {"batch_size": 2}}, "W DS501 model-engine-file"),
    ({"application": {"global_gpu_id": 1}, "secondary_gie0": {"gpu_id": 0}},
     "E DS816 gpu-id, W DS501 model-engine-file"),
    ({"primary_gie": {"gpu_id": 1, **ON_GPU_1}}, "E DS816 gpu-id"),
    ({"primary_gie": {"gpu_id": 1, **ON_GPU_1}, "streammux": {"nvbuf_memory_type": 3}}, ""),
    ({"tracker": {"gpu_id": 1}}, "E DS816 gpu-id"),
    ({"osd": {"enable": 1, "gpu_id": 1}}, "W DS816 gpu-id"),
    ({"source0": {"type": 2, "num_sources": 4}}, ""),
    (LISTED, "W DS806 batch-size"),
    ({**LISTED, "primary_gie": {**AT_TWO, "batch_size": 9}}, ""),
    ({**LISTED, "source_list": {"use_nvmultiurisrcbin": 1, "max_batch_size": 2},
      "primary_gie": {**AT_TWO, "batch_size": 9}}, ""),
    ({**LISTED, "source_attr_all": None}, "E DS807 source-list"),
    ({**LISTED, "source_list": {"list": VIDEO, "num_source_bins": 2}}, "E DS807 num-source-bins"),
    ({**LISTED, "source_list": {"list": "http://camera"}}, "E DS807 list"),
    ({"tracker": {"enable": 0}}, "E DS808 classifier-async-mode"),
    ({"tracker": None, "second": {"classifier_async_mode": 0}}, ""),
    ({"primary_gie": {"network_mode": 1}}, "W DS809 network-mode"),
    ({"primary_gie": {"batchsize": 1}}, "W DS201 batchsize"),
    ({"primary_gie": {"labelfile_path": "labels.txt"}, "first": {"labelfile_path": None}},
     "W DS809 labelfile-path"),
    ({"first": {"input_tensor_from_meta": 1}}, "W DS809 input-tensor-from-meta"),
    ({"source0": {"enable": 0}}, "E DS810 source0"),
    ({"secondary_gie0": {"operate_on_class_ids": "3"}}, "E DS811 operate-on-class-ids"),
    ({"secondary_gie0": {"operate_on_class_ids": "0;3;"}}, "W DS811 operate-on-class-ids"),
    ({"primary_gie": {"input_tensor_meta": 1}}, "E DS812 input-tensor-meta"),
    ({"primary_gie": {"input_tensor_meta": 1}, "pre_process": {"enable": 1}},
     "E DS802 config-file"),
    ({"source0": {"type": 1, "camera_fps_n": 30, "camera_fps_d": 1}}, "E DS810 type"),
    ({"source0": {"type": 1, "camera_width": 640, "camera_height": 480}}, "W DS810 type"),
    ({"source0": {"type": 1, "camera_width": 640, "camera_height": 480, "camera_fps_d": 1}},
     "E DS810 type"),
    ({"source0": {"type": 1, "camera_width": 640, "camera_height": 480, "camera_fps_n": 30,
                  "camera_fps_d": 1}}, ""),
    ({"source0": {"type": 4}}, "E DS810 type"),
    ({"sink0": {"enable": 0, "type": 4}}, "W DS818 enable"),
    ({"sink0": {"enable": 0, "type": 4}, "sink1": {"enable": 1, "type": 2}}, ""),
    ({"sink0": {"enable": 1, "type": 3}}, "E DS818 type"),
    ({"sink0": {"enable": 1, "type": 3, "output_file": "out.mp4"}}, ""),
    ({"sink0": {"enable": 1, "type": 2, "source_id": 1}, "tiled_display": {"enable": 1}},
     "W DS818 source-id"),
    ({"sink0": {"enable": 1, "type": 2, "source_id": 1}}, "W DS818 source-id"),
    ({"sink0": {"enable": 1, "type": 2, "source_id": 1}, **TWO, "primary_gie": AT_TWO}, ""),
    ({"sink0": {"enable": 1, "type": 2, "source_id": 1}, **TWO, "primary_gie": AT_TWO,
      "tiled_display": {"enable": 0}}, ""),
    ({"sink0": {**STREAM, "udp_port": 5400}, "sink1": {**STREAM, "udp_port": 5400}},
     "W DS818 udp-port"),
    ({"sink0": {**STREAM, "udp_port": 5400}, "sink1": {**STREAM, "udp_port": 5401}}, ""),
    ({"source0": {"uri": "/videos/a.mp4"}}, "E DS810 uri"),
    ({"source0": {"uri": "rtsp://me:p%40ss@camera/1"}}, "E DS810 uri"),
    ({"source0": {"uri": "rtsp://me:p%40ss@camera/1", "type": 2}}, ""),
    ({"source0": {"uri": "rtsp://me:p%%40ss@camera/%02d"}}, ""),
    ({"second": {"interval": 2}}, "W DS211 interval"),
    ({"secondary_gie0": {"operate_on_class_ids": "0;" * 63}}, ""),
    ({"secondary_gie0": {"operate_on_class_ids": "0;" * 64}}, "E DS809 operate-on-class-ids"),
    ({"traker": {"enable": 1}}, "W DS209 traker"),
    ({"tracker": {"tracker_widht": 640}}, "W DS201 tracker-widht"),
    ({"tracker": {"enable_batch_process": 1}}, "W DS204 enable-batch-process"),
    ({"streammux": {"config_file": "mux.txt"}}, "W DS205 config-file"),
    ({"osd": {"enable": 0, "text_sise": 3}}, ""),
    ({"tracker": {"ll_lib_file": None}}, "E DS906 ll-lib-file"),
    ({"tracker": {"ll_lib_file": KLT}}, "E DS906 ll-lib-file"),
    ({"streammux": {"width": None}}, "W DS813 width"),
    ({"streammux": {"width": 512, "height": 512}, "first": {"scaling_compute_hw": 2},
      "second": {"scaling_compute_hw": 1}}, ""),
    ({"first": {"scaling_compute_hw": 2}, "second": {"scaling_compute_hw": 1}},
     "E DS214 scaling-compute-hw"),
    ({"primary_gie": {"interval": 2}}, ""),
    ({"primary_gie": {"interval": 2}, "tracker": None, "secondary_gie0": None}, "W DS808 interval"),
    ({"nvds_analytics": {"enable": 1, "config_file": "gone.txt"}}, "E DS301 config-file"),
    ({"sink0": BROKER}, ""),
    ({"sink0": {**BROKER, "msg_broker_config": "gone.txt"}}, "E DS301 msg-broker-config"),
    ({"sink0": {**BROKER, "msg_conv_payload_type": 0}}, "E DS908 msg-conv-config"),
    ({"sink0": {**BROKER, "msg_broker_proto_lib": None}}, "E DS908 msg-broker-proto-lib"),
    ({"sink0": {**BROKER, "msg_broker_conn_str": "host:9092"}}, "E DS908 msg-broker-conn-str"),
    ({"sink0": {**BROKER, "type": 1, "msg_broker_config": "gone.txt"}}, ""),
    ({"secondary_gie0": {"operate_on_gie_id": 3}, "secondary_gie1": {**THIRD,
      "config_file": "infer.txt"}}, ""),
]
# fmt: on


@pytest.mark.parametrize(("changes", "expected"), CASES, ids=str)
def test_app(folder, changes, expected):
    assert told(write_app(folder, **changes), deepstream="9.1") == listed(expected)


def test_the_global_gpu_names_the_engine_where_the_release_reads_it(folder):
    app = write_app(folder, ON_GPU_1, ON_GPU_1, application={"global_gpu_id": 1})
    assert told(app, deepstream="8.0") == []
    assert {"W DS203 global-gpu-id", "W DS501 model-engine-file"} <= {*told(app, deepstream="6.2")}


def test_a_config_that_an_app_names_is_judged_only_through_it(folder):
    app = write_app(folder)
    second = folder.path / "sub/second.txt"
    assert "E DS210 gie-unique-id" in told(second)
    assert told([second, app]) == told(folder.path) == []


def test_a_yaml_app_counts_the_sources_in_its_csv(folder):
    folder.config()
    app = folder.write(
        "app.yml",
        "source:\n  csv-file-path: s.csv\nstreammux:\n  batch-size: 1\n"
        "  width: 640\n  height: 360\n"
        "primary-gie:\n  enable: 1\n  config-file: infer.txt\n",
    )
    assert told(app) == ["E DS301 csv-file-path"]
    folder.write("s.csv", f"# cameras\nenable,type,uri,num-sources\n1,3,{VIDEO},1\n0,3,x,5\n")
    assert told(app) == []
    folder.write("s.csv", f"enable,type,uri,num-sources\n1,3,{VIDEO},3\n")
    assert told(app) == ["W DS805 batch-size", "W DS806 batch-size"]
    folder.write("s.csv", f"enable,type,uri,num-sources\n1,3,{VIDEO},1\n\n")
    assert told(app) == ["E DS104 csv-file-path"]
    folder.write("s.csv", f"# cameras\nenable,type,uri\n1,2,{VIDEO}\n")
    assert told(app, deepstream="6.3") == ["E DS104 csv-file-path"]
    video = folder.write("cam 1/a b.mp4", "")
    folder.write("s.csv", f"enable,type,uri\n1,2,{video.as_uri()}\n")
    assert told(app) == ["E DS810 uri"]
    folder.write("s.csv", f"enable,type,uri\n1,2,file://{video.parent}/a%20b.mp4\n")
    assert told(app) == []


@pytest.mark.parametrize(
    ("kind", "uri", "name"),
    [(3, "file://%02d.mp4", "00.mp4"), (2, "file://%d0%b0.mp4", "\u0430.mp4")],
)
def test_only_type_3_numbers_its_files(folder, kind, uri, name):
    folder.write(name, "")
    assert told(write_app(folder, source0={"type": kind, "uri": uri})) == []


def test_one_note_for_all_of_deepstreams_files(folder):
    app = write_app(folder, source1=APP["source0"], tracker={"ll_lib_file": VIDEO[7:]})
    assert [finding.code for finding in validate(app).findings].count("DS302") == 1


def test_a_cameras_password_is_not_shown(folder):
    app = write_app(folder, **LISTED | {"source_list": {"list": "http://me:s3cr@t@camera/1"}})
    (finding,) = [f for f in validate(app).findings if f.code == "DS807"]
    assert finding.source == "list=http://me:******@camera/1"
    assert "s3cr" not in finding.message


def test_an_upgrade_is_mended(folder):
    old = KLT.replace("deepstream/lib", "deepstream-5.1/lib")
    tracker = {"ll_lib_file": old, "enable_batch_process": 1, "tracker_widht": 640}
    app = write_app(folder, tracker=tracker, first={"workspace_size": 1000})
    assert len(told(app, deepstream="8.0")) == 5
    assert validate(app, deepstream="8.0", fix=True).passed(strict=True)
    assert f"enable=1\nll-lib-file={TRACKER}\ntracker-width=640\n[" in app.read_text()


@pytest.mark.parametrize(
    ("parser", "shown", "expected"),
    [("Masks", 0, "W DS815 display-mask"), ("Masks", 1, ""), ("MyPose", 0, "")],
)
def test_masks_that_are_not_drawn(folder, parser, shown, expected):
    first = {"network_type": 3, "cluster_mode": 4, "output_instance_mask": 1}
    first |= {"custom_lib_path": TRACKER, "parse_bbox_instance_mask_func_name": parser}
    app = write_app(folder, first=first, osd={"enable": 1, "display_mask": shown})
    assert told(app) == listed(expected)


@pytest.mark.parametrize(
    ("changes", "platform", "expected"),
    [
        ({"sink0": {"enable": 1, "type": 5}}, "dgpu", "E DS107 type"),
        ({"sink0": {"enable": 1, "type": 5}}, "jetson", ""),
        ({"streammux": {"nvbuf_memory_type": 4}}, "dgpu", "E DS107 nvbuf-memory-type"),
        ({"streammux": {"nvbuf_memory_type": 4}}, None, ""),
        ({"source0": {"gpu_id": 1}}, None, "W DS816 gpu-id"),
        ({"source0": {"gpu_id": 1, "cudadec_memtype": 2}}, None, ""),
    ],
    ids=str,
)
def test_the_targets_hardware(folder, changes, platform, expected):
    found = told(write_app(folder, **changes), platform=platform)
    assert [f for f in found if "DS214" not in f] == listed(expected)


def test_a_jetson_has_one_gpu(folder):
    app = write_app(folder, application={"global_gpu_id": 1})
    assert [f for f in told(app, platform="jetson") if "DS107" in f] == ["E DS107 global-gpu-id"]


@pytest.mark.parametrize(("count", "expected"), [(1, "W DS606 custom-lib-path"), (3, "")])
def test_two_darknet_models_on_one_library(folder, count, expected):
    darknet = {"onnx_file": None, "custom_network_config": "a.cfg", "custom_lib_path": ELSEWHERE}
    darknet |= {"engine_create_func_name": "NvDsInferYoloCudaEngineGet"}
    second = {"network_type": 0, "classifier_async_mode": 0, "num_detected_classes": count}
    found = told(write_app(folder, darknet | second, darknet), skip_files=True, ignore="DS5")
    assert found == listed(expected)


@pytest.mark.parametrize(
    ("changes", "is_told"),
    [
        ({}, True),
        ({"source0": {}}, False),
        ({"tiled_display": {"enable": 0}}, False),
        ({"osd": {"enable": 1, "display_text": 0}}, False),
        ({"sink0": {"enable": 1, "type": 1}}, False),
    ],
)
def test_tiles_hide_the_labels(folder, changes, is_told):
    shown = {"tiled_display": {"enable": 1}, "osd": {"enable": 1}, "sink0": STREAM}
    findings = validate(write_app(folder, **TWO | shown | changes)).findings
    assert [f.severity for f in findings if f.code == "DS823"] == ["note"] * is_told
