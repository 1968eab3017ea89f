"""The files beside a model that say how it was trained."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dsgen.decision import Decision
from dsgen.errors import DsgenError, concerning
from dsgen.options import MAX_SIDE, ModelOptions
from dsgen.sidecars.contents import LabelSource, SideFiles
from dsgen.sidecars.label_files import literal, names_in, parse_json, read_labels, read_text
from dsgen.sidecars.metadata import int_pair

Size = tuple[int, int]
_STRETCHED_FROM = 384
_OWN_LABEL_ENDINGS = (".names", ".labels", ".labels.txt", "_labels.txt", ".txt")
_SHARED_LABEL_FILES = (
    *("labels.txt", "labels.json", "classes.txt", "classes.names", "obj.names", "coco.names"),
    *("dict.txt", "data.yaml", "metadata.yaml"),
)
_CONFIG_KEYS = {"model_type", "id2label", "pretrained_cfg"}
_PREPROCESSOR_KEYS = {"image_mean", "do_normalize", "do_rescale", "rescale_factor", "size"}


def read_side_files(model_path: Path, options: ModelOptions) -> SideFiles:
    """Only a fault in the file of `--labels` is an error; any other file may be a stray."""
    given = read_labels(options.labels, "flag") if options.labels else None
    folder = model_path.absolute().parent
    # Hugging Face repositories keep their exports one folder below the configs.
    folders = (folder, folder.parent) if folder.name == "onnx" else (folder,)
    paths: list[Path] = []
    notes: list[str] = []

    def document(name: str, keys: set[str]) -> Mapping[str, Any]:
        path = next((place / name for place in folders if (place / name).is_file()), None)
        if path is None:
            return {}
        try:
            with concerning(path):
                value = parse_json(read_text(path))
        except DsgenError as error:
            notes.append(f"ignored {name}: {error.cause}")
            return {}
        if not isinstance(value, dict) or not keys.intersection(value):
            return {}
        paths.append(path)
        return value

    config = document("config.json", _CONFIG_KEYS)
    preprocessor = document("preprocessor_config.json", _PREPROCESSOR_KEYS)
    found = []
    own = (model_path.stem + ending for ending in _OWN_LABEL_ENDINGS)
    for name in () if given else (*own, *_SHARED_LABEL_FILES):
        try:
            if (folder / name).is_file():
                source = read_labels(folder / name, "side file")
                found.append(replace(source, may_be_prose=name == f"{model_path.stem}.txt"))
                paths.append(folder / name)
        except DsgenError as error:
            notes.append(f"ignored {name}: {error.cause}")
        except OSError:  # the model's own name leaves no room for that ending
            continue
    if names := names_in(config):
        found.append(LabelSource("config.json", "side file", (names,)))
    return SideFiles(config, preprocessor, given, tuple(found), tuple(paths), tuple(notes))


def timm_settings(config: Mapping[str, Any]) -> Mapping[str, Any]:
    settings = config.get("pretrained_cfg")
    return settings if isinstance(settings, dict) else {}


def suggest_size(
    metadata: Mapping[str, str], side_files: SideFiles
) -> Decision[tuple[int, int]] | None:
    """The height and width that a model with a dynamic input was made for."""
    processor = side_files.preprocessor
    timm_size = timm_settings(side_files.config).get("input_size")
    stated = (
        Decision(literal(metadata.get("imgsz")), "metadata", "the export's `imgsz`"),
        Decision(processor_sizes(processor)[1], "side file", "preprocessor_config.json"),
        Decision(
            timm_size[1:] if isinstance(timm_size, list) else None, "side file", "config.json"
        ),
        Decision(side_files.config.get("image_size"), "side file", "config.json"),
    )
    for candidate in stated:
        pair = _size(candidate.value)
        if pair and max(pair) <= MAX_SIDE:
            return Decision(pair, candidate.origin, candidate.reason)
    return None


def processor_sizes(settings: Mapping[str, Any]) -> tuple[Size | None, Size | None, bool]:
    """What a processor of transformers scales to, what it gives, and whether proportions stay."""
    size, share = settings.get("size"), settings.get("crop_pct")
    edges = size if isinstance(size, dict) else {}
    crops = settings.get("do_center_crop", True) and _size(settings.get("crop_size"))
    # In old files a bare number is the shorter side only beside a crop or a limit.
    is_edge = type(size) is int and (crops or share or "max_size" in settings)
    short = _size(size if is_edge else edges.get("shortest_edge"))
    if short is None:
        return _size(size), crops or _size(size), False
    if crops:
        return short, crops, True
    if isinstance(share, float) and 0.5 < share <= 1:  # ConvNeXt's, which stretches large inputs
        is_large = short[0] >= _STRETCHED_FROM
        return short if is_large else _size(int(short[0] / share)), short, not is_large
    # No crop, so the size follows the picture's shape. A frame's is 16:9.
    longest = _size(edges.get("longest_edge") or settings.get("max_size")) or (MAX_SIDE,)
    width = min(short[0] * 16 // 9, longest[0])
    return None, (round(width * 9 / 16), width), True


def _size(value: object) -> Size | None:
    if isinstance(value, dict):
        value = value.get("height"), value.get("width")
    return int_pair((value, value) if isinstance(value, int) else value)
