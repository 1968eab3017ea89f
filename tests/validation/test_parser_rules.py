"""Parsers, libraries, class counts and labels against the outputs."""

import numpy as np
import pytest

from dsgen import validate
from tests.validation.setups import DETECTNET, ELSEWHERE, STOCK, listed

CLASSIFIER = {"network_type": 1, "labelfile_path": "row.txt"}
SEGMENTER = {"network_type": 2}
SSD = {"detection_boxes": "9,4", "detection_scores": "9", "detection_classes": "9"}
NMS = {"count": "int32 1", "boxes": "9,4", "scores": "9", "classes": "9"}
DETR = {"pred_boxes": "9,4", "pred_logits": "9,3"}
MRCNN = {"generate_detections": "9,6", "mask_fcn_logits/BiasAdd": "9,3,4,4"}
YOLO = {"custom_lib_path": ELSEWHERE, "parse_bbox_func_name": "NvDsInferParseYolo"}
MASKS = {
    "network_type": 3,
    "cluster_mode": 4,
    "output_instance_mask": 1,
    "custom_lib_path": STOCK,
    "parse_bbox_instance_mask_func_name": "NvDsInferParseCustomMrcnnTLTV2",
}
POINTS = {**SSD, "detection_keypoints": "9,5,3"}
PEOPLE = {
    **SEGMENTER,
    "custom_lib_path": STOCK,
    "parse_segmentation_func_name": "NvDsInferParseCustomPeopleSemSegNet",
}
BAD_MASKS = "E DS604 parse-bbox-instance-mask-func-name"
MISFIT = "E DS604 parse-bbox-func-name"


def stock(name, **more):
    return {"custom_lib_path": STOCK, "parse_bbox_func_name": f"NvDsInferParseCustom{name}", **more}


def own(name):
    return {**YOLO, "parse_bbox_func_name": name}


def masks(name):
    parser = {"parse_bbox_instance_mask_func_name": f"NvDsInferParse{name}"}
    return {**MASKS, "custom_lib_path": ELSEWHERE, **parser}


# fmt: off
CASES = [
    ({"out": "21,6"}, {}, "E DS601 parse-bbox-func-name"),
    ({"probs": "3"}, {"num_detected_classes": None}, "E DS601 network-type"),
    ({"cov": "float16 3,2,2", "bbox": "12,2,2"}, {}, "E DS601 parse-bbox-func-name"),
    ({"out": "21,6"}, {**YOLO, "custom_lib_path": None}, "E DS602 parse-bbox-func-name"),
    (DETECTNET, {**YOLO, "custom_lib_path": None}, "W DS602 parse-bbox-func-name"),
    ({"out": "21,6"}, {**YOLO, "custom_lib_path": STOCK}, "E DS603 parse-bbox-func-name"),
    ({"out": "21,6"}, YOLO, ""),
    ({"boxes": "21,4", "scores": "21,1", "classes": "21,1"}, YOLO, ""),
    ({"out": "7,21"}, YOLO, MISFIT),
    ({"out": "7,21"}, {**YOLO, "parse_bbox_func_name": "Mine"}, ""),
    ({"out": "21,6"}, {**YOLO, "cluster_mode": 4}, "W DS607 cluster-mode"),
    ({"out": "10,6"}, {**YOLO, "cluster_mode": 4}, ""),
    (SSD, stock("TfSSD"), ""),
    ({**SSD, "detection_classes": "int32 9"}, stock("TfSSD"), MISFIT),
    ({**SSD, "detection_scores": "9,3"}, stock("TfSSD"), MISFIT),
    (NMS, stock("TfSSD"), MISFIT),
    (NMS, stock("BatchedNMSTLT"), ""),
    ({**NMS, "classes": "int32 9"}, stock("EfficientDetTAO"), MISFIT),
    ({**NMS, "classes": "int32 9"},
     stock("BatchedNMSTLT", num_detected_classes=1, labelfile_path=None), ""),
    (NMS, stock("NMSTLT"), MISFIT),
    ({"rows": "1,9,7", "count": "1,1,1"}, stock("NMSTLT"), ""),
    (DETR, stock("RTDETRTAO"), ""),
    (DETR, stock("RTDETRTAO", release="8.0"), "E DS603 parse-bbox-func-name"),
    (DETR, stock("RTDETRTAO", num_detected_classes=2), "E DS606 num-detected-classes"),
    (DETR, stock("DDETRTAO"), "E DS609 parse-bbox-func-name"),
    ({**DETR, "pred_logits": "9,4"}, stock("DDETRTAO"), ""),
    ({"out": "8,21"}, stock("YoloV11OBB"), ""),
    ({"conv2d_cov/Sigmoid": "3,2,2", "conv2d_bbox": "12,2,2"}, stock("Resnet", release="6.3"), ""),
    ({"conv2d_cov/Sigmoid": "3,2,2", "conv2d_bbox": "12,2,2"}, stock("Resnet"),
     "E DS609 parse-bbox-func-name"),
    (MRCNN, stock("MrcnnTLTV2"), "E DS605 parse-bbox-func-name"),
    (MRCNN, MASKS, ""),
    (MRCNN, {**MASKS, "cluster_mode": 2}, "E DS608 cluster-mode"),
    (MRCNN, {**MASKS, "custom_lib_path": None}, "E DS608 custom-lib-path"),
    (MRCNN, {**MASKS, "output_instance_mask": 0}, "W DS608 output-instance-mask"),
    (DETECTNET, {"output_instance_mask": 1}, "E DS608 cluster-mode"),
    (DETECTNET, {"num_detected_classes": None}, "E DS606 num-detected-classes"),
    (DETECTNET, {"num_detected_classes": 2}, "W DS606 num-detected-classes"),
    (DETECTNET, {"cluster_mode": None}, "W DS607 cluster-mode"),
    (DETECTNET, {"cluster_mode": None, "release": "5.1"}, ""),
    (DETECTNET, {"cluster_mode": 1}, "W DS607 cluster-mode"),
    (DETECTNET, {"cluster_mode": 1, "more": "[class-attrs-all]\nminBoxes=2"}, ""),
    (DETECTNET, {"disable_output_host_copy": 1}, "E DS611 disable-output-host-copy"),
    (DETECTNET, {"network_type": 100}, "W DS612 output-tensor-meta"),
    ({"probs": "3"}, CLASSIFIER, ""),
    ({"probs": "3,1,1"}, CLASSIFIER, ""),
    ({"probs": "1,3"}, CLASSIFIER, "E DS601 network-type"),
    ({"probs": "int64 3"}, CLASSIFIER, "E DS601 network-type"),
    ({"probs": "3"}, {**CLASSIFIER, **YOLO}, "W DS605 parse-bbox-func-name"),
    ({"probs": "3"}, {**CLASSIFIER, "more": "[class-attrs-all]\ntopk=1"},
     "W DS209 class-attrs-all"),
    ({"probs": "3"}, {"network_type": 1}, "E DS701 labelfile-path"),
    ({"a": "1", "b": "1", "c": "1"}, {"network_type": 1}, ""),
    ({"probs": "4"}, CLASSIFIER, "W DS702 labelfile-path"),
    ({"a": "3", "b": "3"}, CLASSIFIER, "W DS702 labelfile-path"),
    ({"probs": "3"}, {**CLASSIFIER, "labelfile_path": None}, "E DS704 labelfile-path"),
    ({"probs": "3"}, {**CLASSIFIER, "labelfile_path": None, "output_tensor_meta": 1}, ""),
    ({"map": "3,32,32"}, SEGMENTER, ""),
    ({"map": "32,32,3"}, SEGMENTER, "E DS601 segmentation-output-order"),
    ({"map": "32,32,3"}, {**SEGMENTER, "segmentation_output_order": 1}, ""),
    ({"map": "int32 1,32,32"}, SEGMENTER, "E DS601 network-type"),
    ({"map": "4,32,32"}, SEGMENTER, "E DS606 num-detected-classes"),
    ({"map": "3,8,8"}, SEGMENTER, "E DS601 onnx-file"),
    ({"map": "4,8,8"}, {**SEGMENTER, "release": "6.3"}, ""),
    *(({"map": "4,8,8"}, {**SEGMENTER, "release": name}, "") for name in ("6.4", "7.0", "7.1")),
    ({"argmax_1": "int32 32,32,1"}, PEOPLE, ""),
    ({"argmax_1": "int64 32,32,1"}, PEOPLE, ""),
    ({"argmax_1": "32,32,1"}, PEOPLE, "E DS604 parse-segmentation-func-name"),
    ({"argmax_1": "int32 1,32,32"}, PEOPLE, "E DS604 parse-segmentation-func-name"),
    ({"boxes": "21,4", "scores": "21,1", "classes": "21,1"}, own("NvDsInferParseYoloE"), ""),
    ({"out": "7,21"}, own("NvDsInferParseYoloE"), MISFIT),
    ({**SSD, "detection_angles": "9,1"}, own("NvDsInferParseDsgenOriented"), ""),
    (SSD, own("NvDsInferParseDsgenOriented"), MISFIT),
    (POINTS, masks("DsgenPose"), ""),
    (SSD, masks("DsgenPose"), BAD_MASKS),
    (POINTS, own("NvDsInferParseDsgenPose"), "E DS605 parse-bbox-func-name"),
    (POINTS, stock("TfSSD", output_tensor_meta=1), ""),
    ({"out": "21,56"}, masks("YoloPose"), ""),
    ({"boxes": "21,4", "scores": "21,1", "points": "21,51"}, masks("YoloPose"), ""),
    ({"out": "56,21"}, masks("YoloPose"), BAD_MASKS),
    ({"out": "20,21"}, masks("YoloFace"), BAD_MASKS),
    ({"out": "9,70"}, masks("YoloSeg"), ""),
    ({"boxes": "9,4", "scores": "9,1", "classes": "9,1", "masks": "9,8,8"}, masks("YoloSeg"), ""),
    ({"head": "39,21", "prototypes": "32,8,8"}, masks("YoloSeg"), BAD_MASKS),
]
# fmt: on


@pytest.mark.parametrize(("outputs", "changes", "expected"), CASES, ids=str)
def test_parser(folder, outputs, changes, expected):
    folder.write("row.txt", "a;b;c;\n")
    folder.model(outputs)
    assert folder.check(**changes) == listed(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\nb\nc", ""),
        ("a;x\nb;y\nc;z\n\n\n", ""),
        ("a;b;c\n", "E DS701 labelfile-path"),
        ("a\nb\n", "W DS702 labelfile-path"),
        ("a\n\nc\n", "W DS703 labelfile-path"),
        ("a\r\nb\r\nc\r\n", "W DS703 labelfile-path"),
        ("\ufeffa\nb\nc\n", "W DS703 labelfile-path"),
        ("a\nb\n" + "é" * 64, "W DS703 labelfile-path"),
    ],
    ids=ascii,
)
def test_detector_labels(folder, text, expected):
    folder.write("labels.txt", text)
    assert folder.check() == listed(expected)


@pytest.mark.parametrize(("last", "expected"), [("Softmax", ""), ("Identity", "W DS610 onnx-file")])
def test_logits(folder, last, expected):
    nodes = f"f = Flatten(x) z = MatMul(f, w) y = {last}(z)"
    folder.graph(f"(float[N,3,2,2] x) => (float[N,3] y) {{ {nodes} }}", w=np.ones((12, 3)))
    folder.write("row.txt", "a;b;c")
    assert folder.check(**CLASSIFIER) == listed(expected)


def test_a_library_is_read_and_never_loaded(folder):
    folder.library("""
        extern "C" int Imported();
        extern "C" int ParseBoxes() { return Imported(); }
        extern "C" void NvDsInferInitializeInputLayers() {}
        void Mangled() {}
        __attribute__((constructor)) static void on_load() { __builtin_trap(); }
    """)
    folder.model(image="float[N,3,32,32] x, float[N,2] size")

    def helps(name):
        config = folder.config(custom_lib_path="lib.so", parse_bbox_func_name=name)
        return [f.help for f in validate(config).findings if f.severity != "note"]

    assert helps("ParseBoxes") == []
    assert helps("ParseBoxs") == ["did you mean `ParseBoxes`?"]
    assert 'extern "C"' in helps("Mangled")[0]
    assert len(helps("Imported")) == 1
    whole = (folder.path / "lib.so").read_bytes()
    for length in range(0, len(whole) - 64, 997):
        folder.write("lib.so", whole[:length])
        assert "E DS304 custom-lib-path" in folder.check(custom_lib_path="lib.so")


@pytest.mark.parametrize(
    ("number", "threshold", "fires"),
    [(1, 0.1, True), (0, 0.5, True), (1, 0.5, False), (0, 0.1, False)],
)
def test_a_parser_that_holds_all_classes_to_the_first_threshold(folder, number, threshold, fires):
    folder.model(NMS)
    more = f"[class-attrs-{number}]\npre-cluster-threshold={threshold}"
    assert folder.check(more, **stock("BatchedNMSTLT")) == ["W DS609 pre-cluster-threshold"] * fires


def test_a_classifier_with_an_output_for_each_attribute(folder):
    folder.model({"hat": "1", "bag": "1", "age": "3"})
    folder.write("row.txt", "hat\nbag\nyoung;adult;old\n")
    assert folder.check(**CLASSIFIER) == []


@pytest.mark.parametrize(("name", "is_told"), [("ParseBoxes", False), ("ParseBox", True)])
def test_an_uncompiled_parser_is_looked_for_in_its_sources(folder, name, is_told):
    folder.write("parser/Makefile", "TARGET := libboxes.so\n")
    folder.write("parser/a.cpp", 'extern "C" bool ParseBoxes(std::vector<NvDsInferLayerInfo>);')
    found = folder.check(custom_lib_path="parser/libboxes.so", parse_bbox_func_name=name)
    assert found == ["E DS301 custom-lib-path", *["W DS603 parse-bbox-func-name"] * is_told]
    assert len(folder.check(custom_lib_path="parser/libother.so", parse_bbox_func_name=name)) == 1


def test_the_names_of_the_outputs_stand_in_for_the_model(folder):
    assert folder.check(skip_files=True, output_blob_names="out0") == ["W DS601 output-blob-names"]
    assert folder.check(skip_files=True, output_blob_names="a_bbox;a_cov/Sigmoid") == []


def test_an_uncompiled_parser_needs_c_linkage(folder):
    folder.write("parser/Makefile", "TARGET := libboxes.so\n")
    folder.write("parser/a.cpp", "bool Parse(std::vector<NvDsInferLayerInfo>);")
    keys = {"custom_lib_path": "parser/libboxes.so", "parse_bbox_func_name": "Parse"}
    assert "W DS603 parse-bbox-func-name" in folder.check(**keys)
    folder.write("parser/Makefile", "libboxes.so: a.cpp ../common/b.cpp\n")
    assert "W DS603 parse-bbox-func-name" not in folder.check(**keys)


@pytest.mark.parametrize(("is_read_raw", "severity"), [(0, "E"), (1, "W")])
def test_a_map_under_the_classifier(folder, is_read_raw, severity):
    folder.model({"density": "1,4,4"})
    folder.write("labels.txt", "a;b")
    found = folder.check(network_type=1, output_tensor_meta=is_read_raw)
    assert found == [f"{severity} DS601 network-type"]


RAW = {"network_type": 100, "output_tensor_meta": 1}


@pytest.mark.parametrize(
    ("keys", "code", "first"),
    [
        (RAW | {"parse_bbox_func_name": "NvDsInferParseYolo"}, "DS605", "remove it"),
        ({"parse_classifier_func_name": "ParsePlate"}, "DS605", "remove it"),
        ({"parse_bbox_func_name": "NvDsInferParseCustomResnet"}, "DS602", "remove it"),
        ({"symmetric_padding": 1}, "DS211", "remove it"),
        ({"operate_on_gie_id": 2}, "DS211", "remove it"),
        (
            {"operate_on_class_ids": 0},
            "DS211",
            "remove it, and hide classes with `filter-out-class-ids`",
        ),
        ({"engine_create_func_name": "Build"}, "DS211", "remove it"),
        ({"output_instance_mask": 1}, "DS608", "remove `output-instance-mask`"),
        ({"tlt_encoded_model": "m.onnx"}, "DS417", "remove `onnx-file`"),
        (
            {"num_detected_classes": 5, "more": "[class-attrs-4]"},
            "DS606",
            "remove the class groups",
        ),
    ],
)
def test_the_first_advice_keeps_what_runs_now(folder, keys, code, first):
    findings = validate(folder.config(**keys), deepstream="7.0").findings
    (finding,) = (finding for finding in findings if finding.code == code)
    assert finding.help.startswith(first) and not finding.fixable


def test_raw_outputs_are_not_given_to_a_parser(folder):
    folder.model({"embedding": "8"})
    (finding,) = (
        f for f in validate(folder.config(output_tensor_meta=1)).findings if f.code == "DS601"
    )
    assert finding.help.startswith("set `network-type=100`")
