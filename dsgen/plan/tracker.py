"""Which tracker runs, and the model by which it knows an object again."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from dsgen.deepstream.releases import INSTALL_LINK, Release
from dsgen.errors import DsgenError
from dsgen.options import number
from dsgen.plan.model import Plan
from dsgen.recipe.problems import Problems
from dsgen.recipe.values import Recipe, TrackerName

CONFIG_NAME = "config_tracker.yml"
REID_BATCH = 100
SAMPLE_CONFIGS = f"{INSTALL_LINK}/samples/configs/deepstream-app"
_LIBRARY = f"{INSTALL_LINK}/lib/libnvds_nvmultiobjecttracker.so"
_CONFIGS = {"iou": "IOU", "nvsort": "NvSORT", "nvdcf": "NvDCF_perf"}

Tuning = Mapping[str, Mapping[str, float]]
"""Numbers by module and key of the tracker's library."""
_BOTH: Tuning = {
    "BaseConfig": {"minDetectorConfidence": 0.1},
    "TargetManagement": {
        "maxTargetsPerStream": 150,
        "minIouDiff4NewTarget": 0.5,
        "minTrackerConfidence": 0.2,
        "probationAge": 2,
        "maxShadowTrackingAge": 60,
        "earlyTerminationAge": 1,
    },
    "DataAssociator": {
        "dataAssociatorType": 0,
        "associationMatcherType": 1,
        "checkClassMatch": 1,
        "minMatchingScore4Overall": 0.1,
        "minMatchingScore4SizeSimilarity": 0.35,
        "minMatchingScore4Iou": 0.1,
        "matchingScoreWeight4SizeSimilarity": 0.6,
        "matchingScoreWeight4Iou": 0.4,
        "tentativeDetectorConfidence": 0.2,
        "minMatchingScore4TentativeIou": 0.25,
    },
    "ReID": {"workspaceSize": 1000, "reidHistorySize": 100, "addFeatureNormalization": 1},
}
_BY_KIND: Mapping[str, Tuning] = {
    "nvsort": {  # NvDeepSORT: looks count in every match
        "DataAssociator": {
            "thresholdMahalanobis": 12.0,
            "minMatchingScore4ReidSimilarity": 0.7,
            "matchingScoreWeight4ReidSimilarity": 0.3,
        },
        "StateEstimator": {
            "stateEstimatorType": 2,
            "noiseWeightVar4Loc": 0.05,
            "noiseWeightVar4Vel": 0.005,
            "useAspectRatio": 1,
        },
        "ReID": {"reidType": 1},
    },
    "nvdcf": {  # looks join a new track to one that was lost
        "TrajectoryManagement": {
            "enableReAssoc": 1,
            "minMatchingScore4Overall": 0.65,
            "minTrackletMatchingScore": 0.3,
            "minMatchingScore4ReidSimilarity": 0.1,
            "matchingScoreWeight4TrackletSimilarity": 0.8,
            "matchingScoreWeight4ReidSimilarity": 0.4,
            "minTrajectoryLength4Projection": 30,
            "prepLength4TrajectoryProjection": 60,
            "trajectoryProjectionLength": 30,
            "maxTrackletMatchingTimeSearchRange": 30,
            "reidExtractionInterval": 8,
        },
        "DataAssociator": {
            "minMatchingScore4VisualSimilarity": 0.5,
            "matchingScoreWeight4VisualSimilarity": 0.4,
        },
        "StateEstimator": {
            "stateEstimatorType": 1,
            "processNoiseVar4Loc": 7000.0,
            "processNoiseVar4Size": 1500.0,
            "processNoiseVar4Vel": 1300.0,
            "measurementNoiseVar4Detector": 100.0,
            "measurementNoiseVar4Tracker": 300.0,
        },
        "VisualTracker": {
            "visualTrackerType": 1,
            "useColorNames": 1,
            "useHog": 1,
            "featureImgSizeLevel": 3,
            "filterLr": 0.075,
            "filterChannelWeightsLr": 0.05,
            "gaussianSigma": 0.6,
        },
        "ReID": {"reidType": 2},
    },
}


@dataclass(frozen=True)
class Tracker:
    library: str
    config: str | None
    reid: Plan | None = None
    modules: Tuning = field(default_factory=dict)
    """With `reid`, the settings of its config, but for the model's own."""


def choose_tracker(name: TrackerName, release: Release, is_needed: bool) -> Tracker | None:
    if name == "none" or (name == "auto" and not is_needed):
        return None
    if name == "nvsort" and not release.has_nvsort:
        raise DsgenError(f"DeepStream {release} has no NvSORT tracker", "use iou or nvdcf")
    kind = "nvdcf" if name == "auto" else name
    if release.has_unified_tracker:
        return Tracker(_LIBRARY, f"{SAMPLE_CONFIGS}/config_tracker_{_CONFIGS[kind]}.yml")
    if kind == "iou":
        return Tracker(f"{INSTALL_LINK}/lib/libnvds_mot_iou.so", None)
    return Tracker(f"{INSTALL_LINK}/lib/libnvds_nvdcf.so", f"{SAMPLE_CONFIGS}/tracker_config.yml")


def tracker_with(reid: Plan, recipe: Recipe, problems: Problems) -> Tracker:
    name, release, outputs = recipe.tracker_name, recipe.release, reid.network.outputs
    if not release.tracks_with_onnx:
        cause = f"the tracker of DeepStream {release} is not known to read ONNX"
        raise DsgenError(cause, "use DeepStream 6.3 or later")
    if name in ("none", "iou"):
        raise DsgenError(f"`tracker = {name}` takes no such model", "use auto, nvdcf or nvsort")
    if reid.network.channels != 3:
        raise DsgenError("the tracker feeds only RGB or BGR", "use a model with three channels")
    if reid.network.spec.preprocessing.color.value == "bgr":
        cause = "the model takes BGR, the tracker is asked for RGB, and an engine cannot swap them"
        raise DsgenError(cause, "give the ONNX file")
    if len(outputs) > 1 or feature_size(reid) < 2:
        listed = ", ".join(map(str, outputs))
        cause = f"the tracker reads one vector for each object, and the model gives {listed}"
        raise DsgenError(cause, "export it with the embedding as its only output")
    return Tracker(_LIBRARY, CONFIG_NAME, reid, _tuned(recipe, problems))


def feature_size(reid: Plan) -> int:
    return math.prod(side or 0 for side in (reid.network.outputs[0].shape or (0, 0))[1:])


def _tuned(recipe: Recipe, problems: Problems) -> Tuning:
    own = _BY_KIND["nvsort" if recipe.tracker_name == "nvsort" else "nvdcf"]
    tuning = {name: {**_BOTH.get(name, {}), **own.get(name, {})} for name in {**_BOTH, **own}}
    known = {f"{module}.{key}": (module, key) for module in tuning for key in tuning[module]}
    for name, text in recipe.tuning.items():
        if name not in known:
            problems.add_unknown(("reid", "tuning"), name, "key of the tracker", name, list(known))
            continue
        module, key = known[name]
        with problems.noting(("reid", "tuning"), name):
            if isinstance(tuning[module][key], int) and number(text) % 1:
                raise ValueError(f"{text!r} is not a whole number")
            tuning[module][key] = type(tuning[module][key])(number(text))
    return tuning
