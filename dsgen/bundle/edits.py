"""The lines of a recipe that would make a user's edits of its generated configs."""

import re
import shlex
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from dsgen.deepstream.app.keys import PRIMARY, app_key, kind_of_group
from dsgen.deepstream.infer.keys import KEYS
from dsgen.deepstream.infer.read import ALL_CLASSES, infer_config
from dsgen.deepstream.reader import parse
from dsgen.deepstream.releases import Release
from dsgen.deepstream.syntax.document import Source
from dsgen.errors import DsgenError
from dsgen.manifest import Manifest
from dsgen.masking import masked
from dsgen.options import OPTION_SPECS
from dsgen.plan.gie import Gie
from dsgen.plan.model import Plan
from dsgen.plan.pipeline import SOURCES_NAME, Pipeline
from dsgen.recipe.app import owner_of
from dsgen.recipe.areas import ANALYTICS_NAME
from dsgen.recipe.broker import ADAPTER_NAME, PROTOCOLS
from dsgen.recipe.fill_secrets import MARK
from dsgen.recipe.from_config import class_sections, model_keys
from dsgen.recipe.key_table import OWNED
from dsgen.recipe.site import FROM_URL
from dsgen.recipe.text import Tree, lines_of
from dsgen.render.app_config import SINK_TYPES, broker_group, gie_group

Values = dict[tuple[str, str], str]
"""By group and key."""
Marks = Mapping[str, Mapping[str, int]]
"""For each file, a checksum of each value. They tell the user's edits from the recipe's changes."""
_SECRET = ("list", "msg-broker-conn-str", "conn-str", "password", "proto-cfg")
_MODEL_WORDS = {"interval": "interval", "gie-unique-id": "id", "operate-on-class-ids": "classes"}


def configs_of(pipeline: Pipeline) -> list[str]:
    """The generated files, if the pipeline has them, whose edits a recipe can make."""
    names = [pipeline.config_name, SOURCES_NAME, ANALYTICS_NAME, ADAPTER_NAME]
    return names + [gie.config_path for gie in pipeline.gies if not gie.model.config]


def marks_of(texts: Mapping[str, str], release: Release) -> Marks:
    return {
        name: {
            f"{group}/{key}": _mark(text)
            for (group, key), text in values_of(name, whole, release).items()
            if not _is_secret(key, text)
        }
        for name, whole in texts.items()
    }


def recipe_lines(
    pipeline: Pipeline, edited: Mapping[str, str], new: Mapping[str, str], manifest: Manifest
) -> tuple[str, ...]:
    """`edited` and `new` are texts by the file's name. A comment tells of what no key can do.

    For a bundle, they are flags.
    """
    edits, earlier = _Edits(pipeline), {}
    with suppress(msgspec.ValidationError):  # edited by hand
        earlier = msgspec.convert(manifest.cache.get("marks", {}), dict[str, dict[str, int]])
    by_stem = {name.rpartition(".")[0]: name for name in edited}  # the format may have changed
    for name in (name for name in new if name.rpartition(".")[0] in by_stem):
        old = by_stem[name.rpartition(".")[0]]
        theirs, ours = (
            values_of(old, edited[old], pipeline.release),
            values_of(name, new[name], pipeline.release),
        )
        changed = {
            place: theirs.get(place)
            for place in {**theirs, **ours}
            if theirs.get(place) != ours.get(place)
            and _is_edit(place, theirs, earlier.get(old))
            and not _is_secret(place[1], ours.get(place, ""))
        }
        if gie := next((gie for gie in pipeline.gies if gie.config_path == name), None):
            edits.in_model(gie, Source(Path(old), edited[old]), changed)
        else:
            for (group, key), value in changed.items():
                edits.in_other(name, group, key, value)
    if not pipeline.is_project:
        keys = edits.tree.get("models", {}).get("", {})
        return tuple(shlex.join([f"--{key}", keys[key]]) for key in keys if key in OPTION_SPECS)
    try:
        lines = list(lines_of(edits.tree))
    except DsgenError as error:
        lines = [f"# {error.cause}"]
    return tuple(map(masked, [*lines, *edits.remarks]))


def _is_secret(key: str, text: str) -> bool:
    """Such a value is not marked, so a change may as well be the recipe's."""
    return key.endswith(_SECRET) or bool(MARK.search(text))


def _is_edit(place: tuple[str, str], theirs: Values, marks: Mapping[str, int] | None) -> bool:
    if marks is None:  # an earlier dsgen wrote the file
        return place in theirs and place[1] not in ("batch-size", "model-engine-file", "uri")
    mark = _mark(theirs[place]) if place in theirs else None
    return mark != marks.get("/".join(place))


def _mark(text: str) -> int:
    """Without a URI's account and query, as earlier releases stored it."""
    return zlib.crc32(re.sub(r"(?<=://).*@|\?.*", "", text).encode(errors="replace"))


def read_config_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def values_of(name: str, text: str, release: Release) -> Values:
    if name == SOURCES_NAME:
        columns, *rows = (line.strip().split(",") for line in text.strip().split("\n"))
        cells = ((i, zip(columns, row, strict=False)) for i, row in enumerate(rows))
        return {(f"source{i}", key): cell for i, row in cells for key, cell in row}
    groups = parse(Source(Path(name), text), release).groups.values()
    return {(g.name, e.key): (e.text or "").strip() for g in groups for e in g.entries}


class _Edits:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self.tree: Tree = {}
        self.remarks: list[str] = []

    def in_model(
        self, gie: Gie, source: Source, changed: Mapping[tuple[str, str], str | None]
    ) -> None:
        release, plan = self._pipeline.release, gie if isinstance(gie, Plan) else None
        config = infer_config(parse(source, release), release, {})
        faulty = {finding.key for finding in config.findings}
        names = []
        for group, key in changed:
            if key not in KEYS or key in faulty:
                self._remark(gie.config_path, key, "nvinfer cannot read it")
            elif group in ("property", ALL_CLASSES):
                names.append(KEYS[key].replaced_by or key)
        in_graph = plan.network.spec.levels.channel_factors if plan else None
        section, left = model_keys(config, names, not plan, in_graph)
        for key, value in section["nvinfer"].items():
            if KEYS[key].kind == "path" and not value.startswith("/"):
                section["nvinfer"][key] = f"{gie.folder}/{value}".replace(f"{gie.folder}/../", "")
        if any(group not in ("property", ALL_CLASSES) for group, _ in changed):
            by_class = class_sections(config, not plan)
            section |= by_class or {}
            if by_class is None:
                self._remark(
                    gie.config_path, "class-attrs", "a single class has only its threshold"
                )
        for key in left:
            why = OWNED[key].reason if key in OWNED else "a recipe cannot remove a key"
            self._remark(gie.config_path, key, why)
        self._section("models", gie.folder).update(section)

    def in_other(self, file: str, group: str, key: str, value: str | None) -> None:
        if value is None:
            self._remark(file, f"[{group}] {key}", "a recipe can set a key, but not remove it")
            return
        if file == ANALYTICS_NAME:
            places = self._analytics(group, key, value)
        elif file == ADAPTER_NAME and (broker := self._pipeline.broker):
            is_known = key in PROTOCOLS[broker.protocol].keys.split()
            places = iter([(("broker", "adapter"), key, value)] * is_known)
        else:
            places = self._application(group, key, value)
        for section, word, text in places:
            self._section(*section)[word] = text
            return
        self._remark(file, f"[{group}] {key}", owner_of(group, key) or "it has no key for this")

    def _application(
        self, group: str, key: str, value: str
    ) -> Iterator[tuple[tuple[str, ...], str, str]]:
        pipeline, kind = self._pipeline, kind_of_group(group)
        if kind is None or app_key(kind, key) is None:
            return
        outputs = {str(number.value): name for name, number in SINK_TYPES.items()}
        gie = {gie_group(i): gie for i, gie in enumerate(pipeline.gies)}.get(group)
        if pipeline.broker and group == broker_group(pipeline):
            if key not in FROM_URL:
                yield ("broker", "sink"), key, value
        elif not owner_of(group, key):
            named = kind == "source" and self._source_name(group, by_name=True)
            yield ("app", named or group), key, value
        elif kind == "source" and key == "uri" and (name := self._source_name(group)):
            yield ("uris",), name, value
        elif group == "streammux" and key in ("width", "height"):
            yield ("pipeline",), key, value
        elif (group, key) == ("sink0", "type") and value in outputs:
            yield ("pipeline",), "output", outputs[value]
        elif (group, key, value) in (("sink0", "enable", "0"), ("tracker", "enable", "0")):
            yield ("pipeline",), "output" if group == "sink0" else "tracker", "none"
        elif gie and key in _MODEL_WORDS:
            yield ("models", gie.folder), _MODEL_WORDS[key], value
        elif gie and key == "batch-size" and group != PRIMARY:
            yield ("models", gie.folder), "batch", value

    def _source_name(self, group: str, by_name: bool = False) -> str | None:
        """None unless [uris] has a line for each source."""
        names = [source.name for source in self._pipeline.sources]
        number = group.removeprefix("source")
        if not re.fullmatch(r"[0-9]{1,4}", number) or len(set(names)) < len(names):
            return None
        name = names[int(number)] if int(number) < len(names) else ""
        return name or (None if by_name else f"stream{number}")

    def _analytics(
        self, group: str, key: str, value: str
    ) -> Iterator[tuple[tuple[str, ...], str, str]]:
        found = re.fullmatch(r"(?:line-crossing|roi-filtering)-stream-([0-9]{1,4})", group)
        if not found or int(found[1]) >= len(self._pipeline.sources):
            return
        section = ("analytics", self._pipeline.sources[int(found[1])].name or found[1])
        numbers = value.strip(";").split(";")
        points = [",".join(numbers[i : i + 2]) for i in range(0, len(numbers), 2)]
        if key.startswith("line-crossing-"):
            yield section, f"line {key.removeprefix('line-crossing-')}", ", ".join(points[-2:])
        elif key.startswith("roi-"):
            yield section, f"zone {key.removeprefix('roi-')}", ", ".join(points)
        elif key == "class-id" and "-1" not in numbers:
            yield section, "classes", ", ".join(numbers)

    def _section(self, *names: str) -> Tree:
        section = self.tree
        for name in names:
            section = section.setdefault(name, {})
        return section

    def _remark(self, file: str, key: str, why: str) -> None:
        self.remarks.append(f"# not {key} in {file}: {why}")
