"""The families. Each module's `read` yields every reading that the model's shapes allow."""

from dsgen.families.known import classifier, raw, yolox

READERS = (yolox.read, classifier.read, raw.read)
FAMILIES = ("yolox", "yolox-decoded", "classifier", "embedder", "raw")
ALIASES: dict[str, tuple[str, ...]] = {}
