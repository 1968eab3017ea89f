"""What a bundle was made with. `dsgen.json` stores it, so that its folder can be made again."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dsgen.bundle.edits import read_config_text, values_of
from dsgen.deepstream.releases import NEWEST_KNOWN, choose_release
from dsgen.disk.files import path_at, path_from
from dsgen.errors import DsgenError, near_match
from dsgen.manifest import MANIFEST_NAME, Manifest
from dsgen.options import OPTION_SPECS, ConfigFormat, ModelOptions, Sink, option_text
from dsgen.plan.model import CALIBRATION_NAME
from dsgen.plan.pipeline import SOURCES_NAME
from dsgen.prepare.measurements import EARLIER
from dsgen.recipe.fill_secrets import MARK, SUFFIX
from dsgen.recipe.secrets import Secrets
from dsgen.recipe.sources import choose_sources, source_with_secrets
from dsgen.recipe.values import ModelRecipe, Recipe

_A_URI = "a URI"
_OWN_FLAGS = ("sources", "max_sources", "sink", "deepstream", "config_format")
_PATHS = ("labels", "calibration", "pictures")


@dataclass(frozen=True, kw_only=True)
class Flags:
    """The arguments of `generate`. None, or empty, stands for one that was not given."""

    model: Path
    options: ModelOptions
    sources: int | None = None
    max_sources: int | None = None
    uris: tuple[str, ...] = ()
    sink: Sink | None = None
    deepstream: str | None = None
    config_format: ConfigFormat | None = None

    def recipe(self, secrets: Secrets, lost: Path | None = None) -> Recipe:
        named = [source_with_secrets(uri, f"stream{n}", secrets) for n, uri in enumerate(self.uris)]
        return Recipe(
            deepstream=choose_release(self.deepstream),
            models=(ModelRecipe(file=self.model, options=self.options, lost=lost),),
            sources=choose_sources(self.sources, named),
            max_sources=self.max_sources,
            sink=self.sink or "window",
            config_format=self.config_format or "txt",
        )

    def without(self, names: Iterable[str]) -> "Flags":
        """As if these flags had never been given."""
        flags, known = self, {"source": "uris", **{name: name for name in _OWN_FLAGS}}
        for name in (typed.lstrip("-").lower().replace("-", "_") for typed in names):
            if name in OPTION_SPECS:
                flags = replace(flags, options=ModelOptions(**vars(flags.options) | {name: None}))
            elif name in known:
                flags = Flags(**{k: v for k, v in vars(flags).items() if k != known[name]})
            else:
                near = near_match(name, [*known, *OPTION_SPECS])
                help = f"did you mean {near}?" if near else "name one as in `--unset threshold`"
                raise DsgenError(f"a bundle stores no flag `{name}`", help)
        return flags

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
            max_sources=self.max_sources or earlier.max_sources,
            uris=self.uris or earlier.uris,
            sink=self.sink or earlier.sink,
            deepstream=self.deepstream or earlier.deepstream,
            config_format=self.config_format or earlier.config_format,
        )

    def stored(self, folder: Path, recipe: Recipe) -> dict[str, Any]:
        """As a user would type it, with paths from the bundle's folder, and without URIs."""
        options = {
            name: path_from(value, folder) if name in _PATHS else option_text(value)
            for name, value in self.options.given().items()
        }
        options |= {"reference": EARLIER} if self.options.reference else {}
        named = recipe.sources[: len(self.uris)]
        stored = {
            "model": path_from(self.model, folder),
            "options": options,
            "decoder": dict(self.options.decoder or {}),
            "uris": [_A_URI if source.uri else source.address for source in named],
            **{name: getattr(self, name) for name in _OWN_FLAGS},
        }
        return {name: value for name, value in stored.items() if value}


def stored_flags(manifest: Manifest, folder: Path, with_uris: bool) -> Flags:
    stored = dict(manifest.settings)
    if not stored:
        cause = "this is a model's folder of a project, or its manifest is not a bundle's"
        raise DsgenError(cause, "name the project's dsgen.ini", folder)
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
            max_sources=int(stored.pop("max_sources", 0)) or None,
            **stored,
        )
    except (TypeError, KeyError, AttributeError, ValueError) as error:
        cause = f"its settings are damaged ({error!r})"
        raise DsgenError(cause, "restore the file", folder / MANIFEST_NAME) from None


def _sources(stored: Sequence[str], folder: Path) -> tuple[str, ...]:
    """A URI may hold a secret, so it stands only in the application's own file."""
    found = []
    for name in ("deepstream_app.txt", SOURCES_NAME):
        path = next(filter(Path.is_file, (folder / (name + SUFFIX), folder / name)), None)
        values = values_of(name, read_config_text(path), NEWEST_KNOWN) if path else {}
        uris = (text for (_, key), text in values.items() if key == "uri")
        found += [MARK.sub(r"\2", uri) for uri in uris if "://" in uri or MARK.search(uri)]
    if len(found) < stored.count(_A_URI):
        cause = "the application's config no longer has the bundle's sources"
        raise DsgenError(cause, "name them again with --source", folder)
    return tuple(found.pop(0) if source == _A_URI else source for source in stored)
