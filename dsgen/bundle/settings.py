"""What a bundle was made with. `dsgen.json` stores it, so that its folder can be made again."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dsgen.bundle.edits import read_config_text, values_of
from dsgen.deepstream.releases import NEWEST_KNOWN, choose_release
from dsgen.disk.files import path_at, path_from
from dsgen.errors import DsgenError
from dsgen.manifest import MANIFEST_NAME, Manifest
from dsgen.options import OPTION_SPECS, ConfigFormat, ModelOptions, Sink, option_text
from dsgen.plan.model import CALIBRATION_NAME
from dsgen.plan.pipeline import SOURCES_NAME
from dsgen.recipe.sources import choose_sources, source_of
from dsgen.recipe.values import ModelRecipe, Recipe

_A_URI = "a URI"
_PATHS = ("labels", "calibration", "pictures")


@dataclass(frozen=True, kw_only=True)
class Flags:
    """The arguments of `generate`. None, or empty, stands for one that was not given."""

    model: Path
    options: ModelOptions
    sources: int | None = None
    uris: tuple[str, ...] = ()
    sink: Sink | None = None
    deepstream: str | None = None
    config_format: ConfigFormat | None = None

    def recipe(self, lost: Path | None = None) -> Recipe:
        return Recipe(
            deepstream=choose_release(self.deepstream),
            models=(ModelRecipe(file=self.model, options=self.options, lost=lost),),
            sources=choose_sources(self.sources, list(map(source_of, self.uris))),
            sink=self.sink or "window",
            config_format=self.config_format or "txt",
        )

    def over(self, earlier: "Flags") -> "Flags":
        """What these leave open stays as it was."""
        given = self.options.given()
        given["decoder"] = self.options.decoder or earlier.options.decoder
        if self.options.precision not in (None, "int8"):
            given["calibration"] = self.options.calibration
        return Flags(
            model=earlier.model,
            options=replace(earlier.options, **given),
            sources=self.sources if self.uris or self.sources is not None else earlier.sources,
            uris=self.uris or earlier.uris,
            sink=self.sink or earlier.sink,
            deepstream=self.deepstream or earlier.deepstream,
            config_format=self.config_format or earlier.config_format,
        )

    def stored(self, folder: Path) -> dict[str, Any]:
        """As a user would type it, with paths from the bundle's folder, and without URIs."""
        options = {
            name: path_from(value, folder) if name in _PATHS else option_text(value)
            for name, value in self.options.given().items()
        }
        typed = {source_of(uri): uri for uri in self.uris}
        in_order = choose_sources(None, list(map(source_of, self.uris))) if typed else ()
        stored = {
            "model": path_from(self.model, folder),
            "options": options,
            "decoder": dict(self.options.decoder or {}),
            "sources": self.sources,
            "uris": [_A_URI if source.uri else typed[source] for source in in_order],
            "sink": self.sink,
            "deepstream": self.deepstream,
            "config_format": self.config_format,
        }
        return {name: value for name, value in stored.items() if value}


def stored_flags(manifest: Manifest, folder: Path, with_uris: bool) -> Flags:
    stored = dict(manifest.settings)
    if not stored:
        flagged = [
            f"{d.get('name')}: {d.get('value')}"
            for d in manifest.decisions
            if d.get("origin") == "flag"
        ]
        original = shlex.quote(str(manifest.source.get("file", "MODEL")))
        raise DsgenError(
            "this bundle does not store its flags: it is part of a project, or from dsgen 0.1",
            f"name the project's dsgen.ini, or run `dsgen {original} -o {shlex.quote(str(folder))} "
            "--force` with its flags" + f"; they set {'; '.join(flagged)}" * bool(flagged),
            folder,
        )
    try:
        uris = stored.pop("uris", ())
        options = {k: v for k, v in stored.pop("options", {}).items() if k in OPTION_SPECS}
        options |= {name: path_at(folder, options[name]) for name in _PATHS if name in options}
        if "calibration" in options and not options["calibration"].exists():
            options["calibration"] = folder / CALIBRATION_NAME
        return Flags(
            model=path_at(folder, stored.pop("model")),
            options=ModelOptions(**options, decoder=stored.pop("decoder", None)),
            uris=_sources(uris, folder) if with_uris else (),
            sources=int(stored.pop("sources", 0)) or None,
            **stored,
        )
    except (TypeError, KeyError, AttributeError, ValueError) as error:
        cause = f"its settings are damaged ({error!r})"
        raise DsgenError(cause, "restore the file", folder / MANIFEST_NAME) from None


def _sources(stored: Sequence[str], folder: Path) -> tuple[str, ...]:
    """A URI may hold a secret, so it stands only in the application's own file."""
    found = []
    for path in filter(Path.is_file, (folder / "deepstream_app.txt", folder / SOURCES_NAME)):
        values = values_of(path.name, read_config_text(path), NEWEST_KNOWN)
        found += [text for (_, key), text in values.items() if key == "uri" and "://" in text]
    if len(found) < stored.count(_A_URI):
        cause = "the application's config no longer has the bundle's sources"
        raise DsgenError(cause, "name them again with --source", folder)
    return tuple(found.pop(0) if source == _A_URI else source for source in stored)
