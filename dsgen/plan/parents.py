"""Which detector's objects a secondary is meant for, where a new project has several."""

import re
from collections.abc import Mapping

from dsgen.decision import Decision
from dsgen.plan.spec import Network

_WRITING = re.compile("plate|licen[cs]e|lpd|text|digit|number", re.IGNORECASE)
_FACE = re.compile("face|head", re.IGNORECASE)
_OF_FACES = re.compile(r"face|gender|emotion|gaze|(?<![a-z])age", re.IGNORECASE)
_FACE_CROP = (112, 112)
_FEW_CLASSES = 5


def choose_parents(networks: Mapping[str, Network]) -> dict[str, Decision[str]]:
    """By name, the primary first. A further detector runs on the primary's objects."""
    primary, *others = networks
    detectors = [name for name in networks if networks[name].finds_objects]
    if len(detectors) < 2 or detectors[0] != primary:
        return {}
    chosen = {}
    for name in others:
        network, reason = networks[name], "the primary, since nothing shows what the model is for"
        # The one that was named last before it is the likeliest.
        earlier = [d for d in detectors if [*networks].index(d) < [*networks].index(name)][::-1]
        likely, parent = [*earlier, *detectors], primary
        faces, writing = (
            [d for d in likely if _finds(what, d, networks[d])] for what in (_FACE, _WRITING)
        )
        is_for_faces = _OF_FACES.search(name) or network.size.value == _FACE_CROP
        if network.spec.task == "text" and writing:
            parent, reason = writing[0], "it finds what this model reads"
        elif network.spec.task == "text":
            parent = next(d for d in likely if d != primary)
            reason = "text is read from the innermost objects"
        elif faces and is_for_faces and name not in detectors:
            parent, reason = faces[0], "it finds faces, which this model seems to be for"
        chosen[name] = Decision(parent, "assumed", f"the parent: {reason}")
    return chosen


def _finds(pattern: re.Pattern[str], name: str, detector: Network) -> bool:
    labels = detector.spec.labels.value[0]
    return any(map(pattern.search, (name, *(labels if len(labels) <= _FEW_CLASSES else ()))))
