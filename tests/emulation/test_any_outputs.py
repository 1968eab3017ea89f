"""Users pair any parser with any model. Each pair gives a result or one clear error."""

import json
from dataclasses import asdict

import numpy as np
from hypothesis import given, settings, strategies as st

import dsgen
from dsgen.deepstream.parsers import PARSERS as NEEDS
from dsgen.emulation.parsers import classifiers, detectors, generated

KEYS = ["bbox", "classifier", "segmentation", "bbox-instance-mask"]
FUNCTIONS = [
    (kind, f"parse-{key}-func-name={name}")
    for kind, key in enumerate(KEYS)
    for name in ["", *detectors.PARSERS, *classifiers.PARSERS, *generated.PARSERS]
    if (NEEDS[name].network_type == kind if name else kind != 3)  # masks have no built-in parser
]
DETECTIONS = {"detection_boxes": (5, 4), "detection_scores": (5,), "detection_classes": (5,)}
LAYOUTS = [
    {"output": (6, 6)},
    {"cov": (2, 2, 4), "bbox": (8, 2, 4)},
    {"count": (1,), "boxes": (5, 4), "scores": (5,), "classes": (5,)},
    {"pred_boxes": (5, 4), "pred_logits": (5, 3)},
    {"generate_detections": (5, 6), "mask_fcn_logits/BiasAdd": (5, 2, 3, 3)},
    {"text_ids": (5,), "text_scores": (5,)},
    DETECTIONS
    | {"detection_angles": (5, 1), "detection_keypoints": (5, 2, 3)}
    | {"detection_masks": (5, 2), "mask_prototypes": (2, 4, 8)},
]


@settings(max_examples=250)
@given(
    st.sampled_from(FUNCTIONS),
    st.sampled_from(LAYOUTS),
    st.sampled_from([0, 2]),
    st.randoms(use_true_random=False),
)
def test_any_parser_on_any_outputs(scene, function, layout, classes, random):
    values = [0, 0.3, 0.6, 1, 1, 20, -1e6, 1e30, np.nan, np.inf]
    pick = np.random.default_rng(random.getrandbits(32)).choice
    shapes = {
        name: shape if pick(8) else pick([3, 1], len(shape) + pick(2))
        for name, shape in layout.items()
    }
    scene.planted({name: pick(values, shape).astype("f") for name, shape in shapes.items()})
    config = scene.config(
        f"network-type={function[0]}\n{function[1]}\ncustom-lib-path=x.so",
        f"output-instance-mask={int(function[0] == 3)}",
        f"num-detected-classes={classes}\ncluster-mode={4 if function[0] else pick(5)}",
        labels="a;b\nc\n",
    )
    try:
        result = dsgen.preview(config, scene.image, scene.folder / "out.png")
    except dsgen.DsgenError as error:
        assert "does not fit the model" in error.cause
    else:
        assert json.dumps(asdict(result), default=str, allow_nan=False)
