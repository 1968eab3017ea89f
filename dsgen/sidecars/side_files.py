"""The files beside a model that say how it was trained."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dsgen.decision import Decision
from dsgen.errors import DsgenError
from dsgen.options import MAX_SIDE, ModelOptions
from dsgen.sidecars import anomalib, huggingface, mmdeploy, paddle
from dsgen.sidecars.contents import Description, LabelSource, SideFiles, Size
from dsgen.sidecars.label_files import parse_json, parse_yaml, read_labels, read_text
from dsgen.sidecars.metadata import metadata_descriptions

_READERS: Mapping[tuple[str, ...], Callable[..., Description | None]] = {
    ("config.json", "preprocessor_config.json"): huggingface.read,
    ("pipeline.json",): mmdeploy.read,
    ("infer_cfg.yml",): paddle.read,
    ("inference.yml",): paddle.read,
    ("deploy.yaml",): paddle.read,
    ("metadata.json",): anomalib.read,
}
"""Each gets its files' contents, and gives None for those of another program."""
OWN_LABEL_ENDINGS = (".names", ".labels", ".labels.txt", "_labels.txt", ".txt")
_SHARED_LABEL_FILES = (
    *("labels.txt", "labels.json", "classes.txt", "classes.names", "obj.names", "coco.names"),
    *("dict.txt", "data.yaml", "metadata.yaml"),
)


def read_side_files(model_path: Path, options: ModelOptions) -> SideFiles:
    """Only a fault in the file of `--labels` is an error; any other file may be a stray."""
    given = read_labels(options.labels, "flag") if options.labels else None
    folder = model_path.absolute().parent
    paths: list[Path] = []
    notes: list[str] = []
    descriptions = []
    for names, read in _READERS.items():
        present = {name: path for name in names if (path := _beside(folder, name))}
        documents = [_document(present.get(name), notes) for name in names]
        where = " and ".join(present)
        try:
            if description := read(Description(where), *documents):
                descriptions.append(description)
                paths += present.values()
        except ValueError as error:
            notes.append(f"ignored {where}: {error}")
        except KeyError as error:
            notes.append(f"ignored {where}: it lacks the setting {error}")
        except (IndexError, TypeError, AttributeError, ArithmeticError):
            notes.append(f"ignored {where}: a setting is missing, or of the wrong kind")
    found = []
    own = (model_path.stem + ending for ending in OWN_LABEL_ENDINGS)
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
    found += [LabelSource(d.where, d.origin, (d.labels,)) for d in descriptions if d.labels]
    return SideFiles(tuple(descriptions), given, tuple(found), tuple(paths), tuple(notes))


def _beside(folder: Path, name: str) -> Path | None:
    # Hugging Face repositories keep their exports one folder below the configs.
    folders = (folder, folder.parent) if folder.name == "onnx" else (folder,)
    return next((place / name for place in folders if (place / name).is_file()), None)


def _document(path: Path | None, notes: list[str]) -> Mapping[str, Any]:
    if path is None:
        return {}
    try:
        value = (parse_json if path.suffix == ".json" else parse_yaml)(read_text(path))
    except DsgenError as error:
        notes.append(f"ignored {path.name}: {error.cause}")
        return {}
    return value if isinstance(value, dict) else {}


def suggest_size(metadata: Mapping[str, str], side_files: SideFiles) -> Decision[Size] | None:
    """The size that a model with a dynamic input was made for."""
    for stated in (*metadata_descriptions(metadata), *side_files.descriptions):
        if stated.size and max(stated.size) <= MAX_SIDE:
            return Decision(stated.size, stated.origin, stated.where)
    return None
