"""A recipe's sections to a `Recipe`, with every fault that shows without opening a model."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dsgen.deepstream.releases import choose_release
from dsgen.deepstream.vocabulary import SourceType
from dsgen.errors import DsgenError
from dsgen.masking import with_secrets_replaced
from dsgen.options import ConfigFormat, typed_path
from dsgen.recipe.app import AppChecker
from dsgen.recipe.document import read_sections
from dsgen.recipe.fill_secrets import filled
from dsgen.recipe.models import ModelReader
from dsgen.recipe.passthrough import folded
from dsgen.recipe.paths import Files
from dsgen.recipe.problems import Problems
from dsgen.recipe.secrets import Secrets
from dsgen.recipe.site import read_analytics, read_broker, read_regions
from dsgen.recipe.sources import SAMPLE, VideoSource, choose_sources, source_with_secrets
from dsgen.recipe.values import FRAME_SIZE, Recipe, safe_name


def read_recipe(lines: list[str], root: Path, problems: Problems, secrets: Secrets) -> Recipe:
    """Paths start at `root`. Where `problems` has grown, the result serves only to find more."""
    sections = read_sections(lines, problems)
    pipeline, digest, secrets.lifted_any = sections["pipeline"], digest_of(sections), False
    release = choose_release(pipeline["deepstream"])
    syntax: ConfigFormat = pipeline["config_format"] or "txt"
    files = Files(root, problems)
    reader = ModelReader(release.value, syntax == "yaml", files, problems, secrets)
    app = AppChecker(release.value, syntax == "yaml", files, problems, secrets)
    models, reid = reader.models(sections["models"]), reader.reid(sections["reid"])
    can_grow = "source-list" in map(folded, sections["app"])
    sources = _sources(pipeline, sections["uris"], can_grow, problems, secrets)
    app_keys = app.groups(sections["app"], sources)
    frame = (pipeline["width"] or FRAME_SIZE[0], pipeline["height"] or FRAME_SIZE[1])
    events = bool(pipeline["events"])
    broker = read_broker(sections["broker"], sources, app, events)
    return Recipe(
        deepstream=release,
        root=root,
        config_format=syntax,
        sources=sources,
        frame_size=frame,
        is_frame_fixed=any((pipeline["width"], pipeline["height"], sections["analytics"])),
        tracker_name=pipeline["tracker"] or "auto",
        sink=pipeline["output"] or "window",
        encoder=pipeline["encoder"] or "hardware",
        python_script=events or bool(pipeline["python_script"]),
        events=events,
        event_broker=broker if events else None,
        models=models,
        reid=reid,
        tuning=sections["reid"]["tuning"],
        broker=None if events else broker,
        analytics=read_analytics(sections["analytics"], sources, frame, problems),
        regions=read_regions(sections["regions"], sources, frame, problems),
        app_keys=app_keys,
        unchecked=app.unchecked(sections["unchecked"], ("unchecked",)),
        files=tuple(dict.fromkeys(files.in_project)),
        max_sources=pipeline["max_sources"],
        digest=digest,
        has_password=secrets.lifted_any,
    )


def digest_of(sections: Mapping[str, Any]) -> str:
    """Comments and spelling do not count. Nor do passwords, which a hash would give away."""

    def said(value: object) -> object:
        if isinstance(value, Mapping):
            return {key: inner for key in value if (inner := said(value[key])) not in (None, {})}
        if value is None:
            return None
        return with_secrets_replaced(str(value).replace("\\", "/"), lambda *_: "")

    connections = re.sub(r'(conn.str": "(?:[^;"]*;){3})[^"]*', r"\1", json.dumps(said(sections)))
    return hashlib.sha256(connections.encode()).hexdigest()


def _sources(
    pipeline: Mapping[str, Any],
    uris: Mapping[str, str],
    can_grow: bool,
    problems: Problems,
    secrets: Secrets,
) -> tuple[VideoSource, ...]:
    named = {name: replace(SAMPLE, name=name) for name in uris}
    for name, text in uris.items():
        with problems.noting(("uris",), name if safe_name(name) == name else "a line"):
            named[name] = replace(_source(name, text, can_grow, secrets), name=name)
    count, sources = pipeline["sources"], list(named.values())
    if can_grow:
        count = pipeline["max_sources"] or count
        sources += [VideoSource(SourceType.LATER)] * ((count or 1) - len(sources))
    with problems.noting(("pipeline",), "sources"):
        return choose_sources(count, sources, keep_order=bool(pipeline["keep_order"]))
    return tuple(sources) or (SAMPLE,)


def _source(name: str, text: str, is_listed: bool, secrets: Secrets) -> VideoSource:
    if ":" in name:  # the line's first `=` was inside the URI
        raise DsgenError("a URI needs a name", "write `name = rtsp://...`")
    if re.search(r"://.*[\s,;]\w+://", text):
        raise DsgenError("this is more than one URI", "give each a line and a name")
    if "://" in text and not re.match(r"[A-Za-z0-9+.-]+://", text):
        raise DsgenError("something stands before the URI", 'quote it with " or not at all')
    text = str(typed_path(text)) if text.startswith("~") else text
    source = source_with_secrets(text, name, secrets)
    uri = filled(source.uri, secrets.values)
    if is_listed and (re.search("[,;]", name + uri) or not uri.startswith(("rtsp://", "file:///"))):
        cause = "[[source-list]] takes only rtsp:// and a file's full path, with no `,` or `;`"
        raise DsgenError(cause, "change it, or remove [[source-list]] from [app]")
    return source
