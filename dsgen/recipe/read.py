"""A recipe's sections to a `Recipe`, with every fault that shows without opening a model."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from dsgen.deepstream.releases import Release, choose_release
from dsgen.deepstream.vocabulary import SourceType
from dsgen.errors import DsgenError
from dsgen.options import ConfigFormat, number, typed_path
from dsgen.plan.model import safe_name
from dsgen.plan.pipeline import FRAME_SIZE, check_format
from dsgen.plan.sources import SAMPLE, Source, choose_sources, source_of
from dsgen.plan.tracker import TrackerName, Tuning, choose_tracker, reid_tuning
from dsgen.recipe.app import AppChecker
from dsgen.recipe.document import read_sections
from dsgen.recipe.models import ModelReader
from dsgen.recipe.paths import TargetFiles
from dsgen.recipe.site import read_broker, read_regions, read_watches
from dsgen.recipe.values import Problems, Recipe

_PIPELINE = ("pipeline",)


def read_recipe(lines: list[str], root: Path, problems: Problems) -> Recipe:
    """Paths start at `root`. Where `problems` has grown, the result serves only to find more."""
    sections = read_sections(lines, problems)
    pipeline = sections["pipeline"]
    release = choose_release(pipeline["deepstream"]).value
    syntax: ConfigFormat = pipeline["config_format"] or "txt"
    tracker: TrackerName = pipeline["tracker"] or "auto"
    with problems.noting(_PIPELINE, "config_format"):
        check_format(syntax, release)
    with problems.noting(_PIPELINE, "tracker"):
        choose_tracker(tracker, release, is_needed=True)
    files = TargetFiles(root, problems)
    reader = ModelReader(release, syntax == "yaml", files, problems, root)
    app = AppChecker(release, syntax == "yaml", files, problems)
    models, reid = reader.models(sections["models"]), reader.reid(sections["reid"])
    app_keys = app.groups(sections["app"])
    sources = _sources(pipeline, sections["uris"], "source-list" in app_keys, problems)
    frame = (pipeline["width"] or FRAME_SIZE[0], pipeline["height"] or FRAME_SIZE[1])
    return Recipe(
        deepstream=pipeline["deepstream"],
        config_format=syntax,
        sources=sources,
        frame_size=frame,
        tracker=tracker,
        sink=pipeline["output"] or "window",
        encoder=pipeline["encoder"] or "hardware",
        python_script=bool(pipeline["python_script"]),
        models=models,
        reid=reid,
        tuning=_tuning(sections["reid"]["tuning"], tracker, release, problems) if reid else {},
        broker=read_broker(sections["broker"], release, app, problems),
        watches=read_watches(sections["analytics"], sources, frame, problems),
        regions=read_regions(sections["regions"], sources, frame, problems),
        app_keys=app_keys,
        files=tuple(dict.fromkeys(files.in_project)),
    )


def _sources(
    pipeline: Mapping[str, Any], uris: Mapping[str, str], can_grow: bool, problems: Problems
) -> tuple[Source, ...]:
    named = {name: replace(SAMPLE, name=name) for name in uris}
    for name, text in uris.items():
        with problems.noting(("uris",), name if safe_name(name) == name else "a line"):
            named[name] = replace(_source(name, text, can_grow), name=name)
    count, sources = pipeline["sources"], list(named.values())
    if can_grow:
        sources += [Source(SourceType.LATER)] * ((count or 1) - len(sources))
    with problems.noting(_PIPELINE, "sources"):
        return choose_sources(count, sources, keep_order=bool(pipeline["keep_order"]))
    return tuple(sources) or (SAMPLE,)


def _source(name: str, text: str, is_listed: bool) -> Source:
    if ":" in name:  # the line's first `=` was inside the URI
        raise DsgenError("a URI needs a name", "write `name = rtsp://...`")
    if re.search(r"://.*[\s,;]\w+://", text):
        raise DsgenError("this is more than one URI", "give each a line and a name")
    if "://" in text and not re.match(r"[A-Za-z0-9+.-]+://", text):
        raise DsgenError("something stands before the URI", 'quote it with " or not at all')
    source = source_of(str(typed_path(text)) if text.startswith("~") else text)
    if is_listed and (
        re.search("[,;]", name + source.uri) or not source.uri.startswith(("rtsp://", "file:///"))
    ):
        cause = "[[source-list]] takes only rtsp:// and a file's full path, with no `,` or `;`"
        raise DsgenError(cause, "change it, or remove [[source-list]] from [app]")
    return source


def _tuning(
    given: Mapping[str, str], tracker: TrackerName, release: Release, problems: Problems
) -> Tuning:
    section = ("reid", "tuning")
    with problems.noting(("reid",), ""):
        tuning = reid_tuning(tracker, release)
        known = {f"{module}.{key}": (module, key) for module in tuning for key in tuning[module]}
        for name, text in given.items():
            if name not in known:
                problems.add_unknown(section, name, "key of the tracker", name, list(known))
                continue
            module, key = known[name]
            try:
                value = number(text)
                if isinstance(tuning[module][key], int) and value % 1:
                    raise ValueError(f"{text!r} is not a whole number")
                tuning[module][key] = type(tuning[module][key])(value)
            except ValueError as error:
                problems.add(section, name, str(error))
        return tuning
    return {}
