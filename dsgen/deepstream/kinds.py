"""The kinds of file that a project has, and how each is told from the others."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal

from dsgen.deepstream.syntax.document import Source

PluginKind = Literal["inferserver", "preprocess", "analytics", "tracker", "converter", "element"]
"""`element` is a lone `[tracker]` group, which a program reads and hands to the element."""
Kind = Literal["nvinfer", "app", "program", "unchecked"] | PluginKind

RECIPE_NAME = "dsgen.ini"
C_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hpp")
PROGRAM_SUFFIXES = (".py", ".sh", ".bash", *C_SUFFIXES)
CONFIG_SUFFIXES = (".txt", ".yml", ".yaml", ".cfg", ".conf", ".config", ".ini", ".pbtxt")
_START = r"(?m)^[ \t\ufeff]*"
_MODEL_KEYS = (
    "onnx-file|model-engine-file|tlt-encoded-model|uff-file|proto-file|engine-create-func-name"
)
# nvdspreprocess, nvdspostprocess, nvdsanalytics and the muxer have a `[property]` too.
_OWN_KEYS = "net-scale-factor|network-mode|model-color-format|infer-dims|batch-size|int8-calib-file"
_MUXER_KEYS = "algorithm-type|adaptive-batching|max-fps-control|overall-m[a-z]+-fps-[nd]"
_APP_GROUPS = r"application|(?:primary|secondary)-gie[0-9]*|streammux|source-list"
_NUMBERED_GROUPS = r"source[0-9]+|sink[0-9]+"
_OTHER_PROGRAMS_GROUPS = "audio-classifier|components"
"""Of deepstream-audio, and of Graph Composer."""
_OTHER_FILES = re.compile(
    r"dockerfile|^makefile|^cmakelists|^(?:docker-)?compose\b|\.(?:rs|go|swift|java|cs|js|ts)$"
)
"""Build files, and programs in a language that is not read."""
_DESCRIPTION = re.compile(r"\s*\w+(?: +[-\w]+=\S+)*[\s\\]+!\s")
_ELEMENTS = re.compile(
    r"nv(?<!\wnv)"  # a search is far quicker from a letter than from `\b`
    r"(?:(?:infer(?:server)?|tracker|multiurisrc)(?:bin)?|streammux|dspreprocess|dsanalytics)\b"
)

_PLUGINS: Mapping[PluginKind, Callable[[Source], bool]] = {
    "inferserver": lambda s: bool(re.search(rf"{_START}infer_config\s*:?\s*\{{", s.text)),
    "preprocess": lambda s: (
        _has_key(s, "network-input-shape|target-unique-ids")
        and _has_key(s, "processing-width|custom-tensor-preparation-function")
    ),
    "analytics": lambda s: (
        _has_group(s, "property")
        and (_has_key(s, "config-width") or _has_group(s, "[-a-z]+-stream-[0-9]+"))
    ),
    "tracker": lambda s: (
        s.is_yaml and _has_group(s, "BaseConfig|TargetManagement|DataAssociator|ReID|NvDCF")
    ),
    "converter": lambda s: _has_group(s, "sensor[0-9]+") and not _has_group(s, _APP_GROUPS),
    "element": lambda s: (
        _has_key(s, "ll-lib-file")
        and _has_group(s, "tracker")
        and len(re.findall(r"(?m)^\[|^[-\w]+:", s.text)) == 1
    ),
}


def kind_when_named(source: Source) -> Kind:
    """A file that a user names is a config of some kind, and at fault if it is of none."""
    is_script = re.search(r"(?m)\A#!|^[^#\n]*gst-launch-1\.0\s", source.text)
    if is_program(source) or is_script or is_description(source):
        return "program"
    if kind := kind_when_found(source):
        return kind
    if _is_of_another_reader(source) or _OTHER_FILES.search(source.path.name.lower()):
        return "unchecked"
    is_app = _has_group(source, f"{_APP_GROUPS}|{_NUMBERED_GROUPS}")
    return "app" if is_app and not _has_group(source, "property") else "nvinfer"


def kind_when_found(source: Source) -> Kind | None:
    """Judged by the look of the text, so that a config with bad syntax is still found."""
    if is_program(source):
        return "program" if names_an_element(source) else None
    if _has_group(source, "apiVersion"):  # a Kubernetes manifest, which may hold configs as text
        return None
    has_model = _has_key(source, _MODEL_KEYS)
    if not has_model and (
        plugin := next((k for k, is_it in _PLUGINS.items() if is_it(source)), None)
    ):
        return plugin
    if _is_whole_app(source):
        return "app"
    if _has_group(source, "(?i:property)"):
        is_own = _has_key(source, _OWN_KEYS) and not _has_key(source, _MUXER_KEYS)
        return "nvinfer" if is_own or has_model else None
    lacks_only_its_group = (
        has_model and _has_key(source, "gie-unique-id") and not _has_group(source, _APP_GROUPS)
    )
    return "nvinfer" if lacks_only_its_group and source.path.name != "dsgen.ini" else None


def is_description(source: Source) -> bool:
    """A pipeline alone, as gst-launch takes it after its name."""
    return names_an_element(source) and _DESCRIPTION.match(source.text) is not None


def names_an_element(source: Source) -> bool:
    return _ELEMENTS.search(source.text) is not None


def is_program(source: Source) -> bool:
    return source.path.suffix.lower() in PROGRAM_SUFFIXES


def candidates(
    folder: Path, suffixes: tuple[str, ...], on_error: Callable[[OSError], None] | None = None
) -> Iterator[Path]:
    """Hidden, linked and virtual-environment folders are left out."""
    for parent, folders, names in os.walk(folder, onerror=on_error):
        folders[:] = [] if "pyvenv.cfg" in names else sorted(f for f in folders if f[0] != ".")
        yield from (Path(parent, name) for name in sorted(names) if name.lower().endswith(suffixes))


def _is_of_another_reader(source: Source) -> bool:
    """The new muxer, the dewarper, nvdspostprocess, a broker, Triton, or another program."""
    keys = f"{_MUXER_KEYS}|num-batch-buffers|max_batch_size|config-file-path"
    groups = f"surface[0-9]+|message-broker|deepstream|primary-gie[0-9]+|{_OTHER_PROGRAMS_GROUPS}"
    is_postprocess = (
        source.is_yaml and _has_key(source, "network-type") and "postproc" in str(source.path)
    )
    is_settings = source.is_yaml and _has_group(source, "pipelines?|elements|apiVersion")
    return _has_key(source, keys) or _has_group(source, groups) or is_postprocess or is_settings


def _is_whole_app(source: Source) -> bool:
    """NVIDIA's other programs, and the fragments that they include, have some of the same groups.

    Those spell their sources in another way, or have several primaries.
    """
    has_sources = _has_group(source, "source[0-9]+|source-attr-all") or _has_key(
        source, "csv-file-path|num-source-bins"
    )
    is_parallel = source.is_yaml and _has_group(source, "primary-gie[0-9]+")
    is_unfinished = (
        (source.is_yaml or source.path.suffix == ".txt")
        and _has_group(source, "application|streammux")
        and _has_key(source, "config-file")
        and not _has_group(source, "source|source-list|(?!sink|second|message)[-a-z]+[0-9]+")
    )
    is_foreign = is_parallel or _has_group(source, _OTHER_PROGRAMS_GROUPS)
    return (has_sources or is_unfinished) and _has_group(source, _APP_GROUPS) and not is_foreign


def _has_group(source: Source, names: str) -> bool:
    pattern = rf"{_START}\[[ \t]*(?:{names})[ \t]*\]|^\ufeff?[\"']?(?:{names})[\"']?[ \t]*:"
    return re.search(pattern, source.text) is not None


def _has_key(source: Source, names: str) -> bool:
    return re.search(rf"{_START}(?:{names})[ \t]*[=:]", source.text) is not None


def is_recipe(path: Path) -> bool:
    """dsgen's own file, which stands for its project."""
    with suppress(OSError):
        is_small = (
            path.suffix.lower() == ".ini" and path.is_file() and path.stat().st_size <= 1 << 20
        )
        return is_small and (path.name == "dsgen.ini" or b"[models]" in path.read_bytes().lower())
    return False
