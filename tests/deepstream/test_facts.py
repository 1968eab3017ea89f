"""dsgen's tables, whole, against NVIDIA's headers and the notes that were taken from its source."""

import csv
import re

import pytest

from dsgen.deepstream import vocabulary
from dsgen.deepstream.app.keys import MAX_SECONDARIES, MAX_SOURCES
from dsgen.deepstream.infer.keys import KEYS
from dsgen.deepstream.plugins.keys import MESSAGES
from dsgen.deepstream.releases import NEWEST_KNOWN, RELEASES, dotted, release_named
from tests.support import SHARED, needs_shared


def key_rows():
    with (SHARED / "nvinfer/keys.tsv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


@needs_shared
def test_every_key_has_nvidias_group_and_syntax():
    table = {row["key"]: (row["group"].removesuffix("-*"), row["yaml"]) for row in key_rows()}
    in_yaml = {key.name: key.known_in(NEWEST_KNOWN, yaml=True) for key in KEYS.values()}
    assert {name: (KEYS[name].group, "yes" if y else "no") for name, y in in_yaml.items()} == table


@needs_shared
def test_every_key_has_nvidias_default():
    compared = 0
    for row in key_rows():
        key, stated = KEYS[row["key"]], re.match(r"-?[0-9][0-9.;]*(?= \(|$)", row["default"])
        if stated and not key.replaced_by:
            own = key.default if isinstance(key.default, tuple) else (key.default,)
            assert own == tuple(map(float, stated[0].split(";"))), key.name
            compared += 1
    assert compared > 50


@needs_shared
def test_every_key_is_known_in_the_releases_whose_source_has_it():
    for row in key_rows():
        key, first, last_without = KEYS[row["key"]], row["first_seen"], row["last_release_without"]
        if first in ("4.0.1", "5.0"):
            assert all(map(key.known_in, RELEASES)), key.name
        else:
            assert key.known_in(release_named(first)), key.name
            assert dotted(key.absent_until) == last_without, key.name
            assert key.since > key.absent_until, key.name


@needs_shared
def test_every_release_has_its_tensorrt_cuda_and_python():
    notes = (SHARED / "nvinfer/behaviour.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| ([0-9.]+) \| (.*) \| (.*) \| (.*) \|$", notes.split("## (g)")[1])
    assert [row[0] for row in rows] == list(map(str, RELEASES))
    for release, (_, dgpu, jetson, system) in zip(RELEASES, rows, strict=True):
        stated = [*dgpu.split(" / "), *jetson.split(" / ")[1:], system.split(" / ")[-1]]
        own = release.dgpu_tensorrt, release.dgpu_cuda, release.jetson_tensorrt, release.jetson_cuda
        for version, text in zip((*own, release.python), stated, strict=True):
            numbers = tuple(map(int, re.findall("[0-9]+", text)))
            assert version == numbers[:3], (str(release), text)


@pytest.mark.parametrize(
    ("name", "members"),
    [
        # nvdsinfer_context.h
        ("NetworkType", "DETECTOR=0 CLASSIFIER=1 SEGMENTATION=2 INSTANCE_SEGMENTATION=3 OTHER=100"),
        ("NetworkMode", "FP32=0 INT8=1 FP16=2 BEST=3"),
        ("ColorFormat", "RGB=0 BGR=1 GRAY=2"),
        ("ClusterMode", "GROUP_RECTANGLES=0 DBSCAN=1 NMS=2 DBSCAN_THEN_NMS=3 NONE=4"),
        # deepstream_sources.h and deepstream_sinks.h
        ("SourceType", "USB=1 URI=2 MULTI_URI=3 RTSP=4 CSI=5"),
        ("SinkType", "FAKE=1 WINDOW=2 FILE=3 RTSP=4 OVERLAY=5 BROKER=6"),
    ],
)
def test_the_enums_have_the_numbers_of_the_headers(name, members):
    assert {f"{m.name}={m.value}" for m in getattr(vocabulary, name)} >= set(members.split())


def test_the_limits_of_deepstream_config_h():
    assert (MAX_SECONDARIES, MAX_SOURCES) == (16, 1024)


PROTO = """
    infer_config input_control output_control

    unique_id gpu_ids max_batch_size backend preprocess input_tensor_from_meta postprocess
    custom_lib extra lstm clip_object_outside_roi

    inputs outputs trt_is triton output_mem_type disable_warmup

    name dims data_type | name max_buffer_bytes | model_name version class_params model_repo grpc

    root log_level strict_model_config tf_gpu_memory_fraction tf_disable_soft_placement
    min_compute_capacity backend_dir model_control_mode cuda_device_memory
    pinned_memory_pool_byte_size backend_configs

    backend setting value | device memory_pool_byte_size | url enable_cuda_buffer_sharing

    network_format tensor_order tensor_name maintain_aspect_ratio frame_scaling_hw
    frame_scaling_filter normalize symmetric_padding | scale_factor channel_offsets mean_file

    labelfile_path detection classification segmentation other trtis_classification
    triton_classification | topk threshold tensor_name | type_name | is_first_dim_batch | path

    num_detected_classes per_class_params custom_parse_bbox_func nms dbscan group_rectangle
    simple_cluster | key value | pre_threshold | confidence_threshold iou_threshold topk

    pre_threshold eps min_boxes min_score | confidence_threshold group_threshold eps | threshold

    threshold custom_parse_classifier_func | loops | input output init_const keep_output | value

    threshold num_segmentation_classes custom_parse_segmentation_func

    copy_input_to_host_buffers output_buffer_pool_size custom_process_funcion

    process_mode operate_on_gie_id operate_on_class_ids interval secondary_reinfer_interval
    async_mode object_control | bbox_filter | min_width min_height max_width max_height

    output_tensor_meta detect_control classifier_type | r g b a

    default_filter specific_class_filters filter_out_class_ids

    bbox_filter roi_top_offset roi_bottom_offset border_color bg_color
"""
"""The fields of each message in nvdsinferserver_{common,config,plugin}.proto."""


def test_nvinferservers_messages_have_the_fields_of_its_proto_files():
    theirs = {frozenset(fields.split()) for fields in re.split(r"\||\n\n", PROTO)}
    assert set(map(frozenset, MESSAGES.values())) == theirs
