"""[broker], [analytics] and [regions] of a recipe."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from dsgen.options import MAX_BATCH, names
from dsgen.recipe.app import AppChecker
from dsgen.recipe.areas import AnalyticsConfig, Region, Size, line_of, region_of, zone_of
from dsgen.recipe.broker import PROTOCOLS, Broker, check_sender, kafka_keys, with_account
from dsgen.recipe.passthrough import folded
from dsgen.recipe.problems import Problems
from dsgen.recipe.sources import VideoSource, numbers_of

Sections = Mapping[str, Mapping[str, str]]
BROKER_SINK = "sink1"
"""Stands for the broker's sink, whatever its number will be."""
FROM_URL = ("type", "enable", "topic", "msg-broker-conn-str", "msg-broker-config")
_NAME = re.compile(r"\w(?:[\w .-]{0,58}\w)?")


def read_broker(
    keys: Mapping[str, Any], sources: Sequence[VideoSource], app: AppChecker, events: bool
) -> Broker | None:
    problems = app.problems
    if keys["url"] is None:
        if any(keys.values()) and not problems.has(("broker",), "url"):
            problems.add(("broker",), "url", "the broker is not named")
        return None
    sink = app.keys(BROKER_SINK, keys["sink"], ("broker", "sink"), sources)
    for key in sink.keys() & FROM_URL:
        problems.add_owned(("broker", "sink"), key, "it follows from `url`")
    with problems.noting(("broker",), "url"):
        broker = with_account(keys["url"], app.secrets)
        known = PROTOCOLS[broker.protocol].keys.split()
        adapter = {folded(key): v for key, v in keys["adapter"].items()} | dict(broker.adapter_keys)
        check_sender(broker, [*filter(keys.get, keys), *adapter], events)
        for key in (key for key in adapter if key not in known):
            if key in ("username", "password", "hostname", "port", "topic"):
                problems.add(("broker", "adapter"), key, "this is a part of `url`")
            else:
                what = f"key of the {broker.protocol} adapter"
                problems.add_unknown(("broker", "adapter"), key, what, key, known)
        for key, text in adapter.items():
            adapter[key] = app.secrets.marked(app.secrets.lifted(text, "broker"))
        if broker.protocol == "kafka":
            adapter |= kafka_keys(broker, adapter)
        return replace(broker, every=keys["every"] or 1, adapter_keys=adapter, sink_keys=sink)
    return None


def read_analytics(
    given: Sections, sources: Sequence[VideoSource], frame: Size, problems: Problems
) -> dict[int, AnalyticsConfig]:
    analytics: dict[int, AnalyticsConfig] = {}
    for section, keys, numbers in _by_source("analytics", given, sources, problems):
        lines: dict[str, Any] = {}
        zones: dict[str, Any] = {}
        classes: tuple[str, ...] = ()
        for key, text in keys.items():
            word, name = (*key.split(maxsplit=1), "", "")[:2]
            if key.casefold() == "classes":
                classes = names(text)
            elif word.casefold() not in ("line", "zone"):
                known = ["line NAME", "zone NAME", "classes"]
                problems.add_unknown(section, key, "key", f"{word} NAME", known)
            elif not _NAME.fullmatch(name):
                problems.add(section, key, f"write `{word} NAME`, with letters, digits, `-` or `_`")
            else:
                found, read = (lines, line_of) if word.casefold() == "line" else (zones, zone_of)
                if name in found:
                    problems.add(section, key, "this name is already there")
                with problems.noting(section, key):
                    found[name] = read(text, frame)
        if lines or zones:
            analytics |= dict.fromkeys(numbers, AnalyticsConfig(section, lines, zones, classes))
    return analytics


def read_regions(
    given: Sections, sources: Sequence[VideoSource], frame: Size, problems: Problems
) -> dict[int, tuple[Region, ...]]:
    """Where there are any, a source without its own has the whole frame for one."""
    regions: dict[int, tuple[Region, ...]] = {}
    for section, keys, numbers in _by_source("regions", given, sources, problems):
        own = []
        for key, text in keys.items():
            with problems.noting(section, key):
                own.append(region_of(text, frame))
        regions |= dict.fromkeys(numbers if own else (), tuple(own))
    if not regions:
        return {}
    regions = {i: regions.get(i, (Region(0, 0, *frame),)) for i in range(len(sources))}
    if sum(map(len, regions.values())) > MAX_BATCH:
        problems.add(("regions",), "", f"nvinfer takes at most {MAX_BATCH} in a batch")
        return {}
    return regions


def _by_source(
    heading: str, given: Sections, sources: Sequence[VideoSource], problems: Problems
) -> Iterator[tuple[tuple[str, str], Mapping[str, str], list[int]]]:
    """A section is named after a line of [uris], or by a source's number."""
    taken: set[int] = set()
    for name, keys in given.items():
        section = (heading, name)
        if not (numbers := numbers_of(name, sources)):
            known = dict.fromkeys(source.name or str(i) for i, source in enumerate(sources))
            problems.add_unknown(section, "", "source", name, list(known))
        elif taken.intersection(numbers):
            problems.add(section, "", "this source already has a section here")
        taken.update(numbers)
        yield section, keys, numbers
