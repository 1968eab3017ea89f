"""The release that a hand-written set-up is for, by the machine, its Dockerfile and its paths."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from dsgen.decision import Decision
from dsgen.deepstream.dockerfiles import release_of_image
from dsgen.deepstream.reader import System
from dsgen.deepstream.releases import INSTALL_LINK, RELEASES, Release, choose_release, dotted

_FOLDER = re.compile(rf"{INSTALL_LINK}-([0-9]+\.[0-9]+)")


class ReleaseChoice(NamedTuple):
    release: Decision[Release]
    possible: Collection[Release]
    """All that may be meant. With more than one, `release` is a guess."""


class Chooser:
    def __init__(self, wanted: str | None, paths: Sequence[Path]) -> None:
        self.default = choose_release(wanted)
        self._image_in = cache(partial(release_of_image, named=paths))

    def choose(
        self, folder: Path, own: Collection[str], nearby: Collection[str] = ()
    ) -> ReleaseChoice:
        """`own` are the versions in a set-up's paths, and `nearby` those in its neighbours'."""
        if self.default.origin == "flag":
            return ReleaseChoice(self.default, [self.default.value])
        told = [one for one in (self.default, self._image_in(folder)) if one and not one.is_guess]
        clues, is_hearsay = [{one.value} for one in told], not (told or own)
        # A patch release has the folder of the release that it mends.
        folders = ([r for r in RELEASES if dotted(r.version[:2]) == name] for name in own or nearby)
        for sharing in sorted(filter(None, folders), reverse=True):
            told.append(Decision(sharing[0], "side file", "the paths name it"))
            clues.append(set(sharing))
        if not told:
            return ReleaseChoice(self.default, RELEASES)
        first, possible = told[0], set.intersection(*clues)
        if not possible:
            possible = set.union(*clues)
            others = ", ".join(map(str, sorted({one.value for one in told} - {first.value})))
            first = replace(first, reason=f"{first.reason}, but other signs point to {others}")
        possible = set(RELEASES) if is_hearsay else possible
        return ReleaseChoice(replace(first, is_close=len(possible) > 1), possible)


def versions_in_paths(setups: Iterable[System]) -> set[str]:
    """Comments and disabled groups often keep the paths of a release that is long gone."""
    versions: set[str] = set()
    for setup in setups:
        documents = [instance.document for instance in setup.instances]
        documents += [plugin.document for plugin in setup.plugins]
        elements = setup.topology.elements if setup.topology else ()
        texts = [str(a.value) for e in elements for own in e.properties.values() for a in own]
        groups = [section.group for section in setup.app.sections.values()] if setup.app else []
        for group in groups + [g for document in documents for g in document.groups.values()]:
            if not group.is_off:
                texts += [entry.text or "" for entry in group.entries]
        named = set(_FOLDER.findall("\n".join(texts)))
        configs = [instance.own.source for instance in setup.instances]
        if any(source.is_yaml for source in configs + ([setup.app.source] if setup.app else [])):
            named -= {str(release) for release in RELEASES if not release.reads_yaml}
        versions |= named
    return versions
