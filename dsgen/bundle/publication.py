"""Generated files on their way into a folder, and the checks before they arrive."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from dsgen.bundle.edits import read_config_text
from dsgen.bundle.ownership import Ownership
from dsgen.bundle.privacy import NEVER_SAVED, complete_ignore_files, fill_in, is_as_filled, untrack
from dsgen.bundle.report import Bundle, Generated
from dsgen.bundle.vouching import names_own_files, vouch_for
from dsgen.deepstream.engine_names import EngineName
from dsgen.deepstream.kinds import RECIPE_NAME
from dsgen.deepstream.reader import MAX_CONFIG_BYTES
from dsgen.disk.files import sha256
from dsgen.disk.folders import Draft, drafting, finish_interrupted
from dsgen.disk.system import set_mode, stays_inside
from dsgen.errors import DsgenError, concerning
from dsgen.findings import Finding
from dsgen.frameworks.reference import Reference
from dsgen.manifest import MANIFEST_NAME, Manifest, read_manifest
from dsgen.masking import has_secret
from dsgen.model.onnx.write import weights_name
from dsgen.options import EngineMode, checked_choice
from dsgen.plan.model import CALIBRATION_NAME, LABELS_NAME
from dsgen.plan.pipeline import Pipeline
from dsgen.progress import Progress
from dsgen.recipe.fill_secrets import ENV_NAME, MARK, RECORD_NAME, SUFFIX, read
from dsgen.recipe.secrets import Secrets
from dsgen.render.parser import LIBRARY, SOURCE
from dsgen.version import __version__

_TOP = ""
_CONFIGS = (".txt", ".yml", ".csv")


@dataclass
class Publication:
    """One run. Each file belongs to a part with its own manifest: the top, or a model's folder."""

    folder: Path
    draft: Draft
    engine: EngineMode
    force: bool
    progress: Progress
    is_new: bool
    """Nothing may be there yet."""
    secrets: Secrets
    is_check: bool = False
    """Only tell what would change."""

    def __post_init__(self) -> None:
        self.manifests: dict[str, Manifest] = {}
        self.settings: Mapping[str, Any] = {}
        """A bundle's flags."""
        self.origin = Manifest()
        """Of the bundle whose flags this run started from."""
        self.inputs: list[Path] = []
        """The user's files, which must come through unchanged."""
        self.copied_from: dict[str, Path] = {}
        self.framework_python: Path | None = None
        self.holds_password: list[str] = []
        """Files of the user's that must stay out of git, and away from other users."""
        self.references: dict[str, Reference] = {}
        """By model: the commands that the user has asked this run to run."""
        self.private: list[str] = []
        """Until they are published, these hold the text of their templates."""
        self.ignored: list[str] = []
        """Patterns that git and Docker must pass over."""
        self._names: dict[str, dict[str, None]] = {}
        self._optional: set[str] = set()

    def progress_of(self, part: str) -> Progress:
        return lambda step: self.progress(f"{part}: {step}" if part else step)

    def claim(self, part: str, name: str) -> str:
        self._names.setdefault(part, {})[name] = None
        return _joined(part, name)

    def place(self, part: str, name: str) -> Path:
        return self.draft.place(self.claim(part, name))

    def write(self, part: str, name: str, text: str, *, executable: bool = False) -> None:
        self.draft.write(self.claim(part, name), text, executable=executable)

    def write_config(self, name: str, text: str) -> None:
        """One with a secret is private. Its template is not, and so can be committed."""
        self.write(_TOP, name, text)
        if MARK.search(text):
            self.write(_TOP, name + SUFFIX, text)
            self.private.append(name)

    def offer(self, name: str, text: str) -> None:
        """Write a file that DeepStream does not read, unless the user has their own."""
        self.write(_TOP, name, text)
        self._optional.add(name)

    def keep(self, part: str, name: str) -> None:
        self.draft.keep(self.claim(part, name))

    def earlier(self, part: str) -> Manifest:
        """An empty one where there is none."""
        try:
            return read_manifest(self.folder / part) or Manifest()
        except DsgenError:
            if self.force:
                return Manifest()
            raise

    def model_files(self, part: str) -> list[str]:
        earlier = self.earlier(part)
        model = str(earlier.plan.get("model"))
        return [name for name in (model, weights_name(model)) if name in earlier.files]

    def with_intact_model(self, part: str) -> Manifest | None:
        earlier, names = self.earlier(part), self.model_files(part)
        intact = all(self._hash(_joined(part, name)) == earlier.files[name] for name in names)
        return earlier if names and intact else None

    def edited(self) -> dict[str, str]:
        """The texts of the configs that dsgen once wrote, and that have changed since."""
        return {
            name: read_config_text(self.folder / name)
            for name, digest in self._generated_earlier().items()
            if name.endswith(_CONFIGS)
            and self._hash(name) not in (None, digest)
            and (self.folder / name).stat().st_size <= MAX_CONFIG_BYTES
        }

    def publish(self, pipeline: Pipeline, bundles: tuple[Bundle, ...]) -> Generated:
        """Validate the draft and move it into place."""
        with nullcontext() if self.is_check else self.draft.exclusively():
            if self.is_new:
                check_free(self.folder, self.force)
            files = self._ownership()
            if not self.is_check:
                self._check_inputs_survive(files.in_the_way)
                files.check()
            for name in (kept := files.kept):
                self.draft.keep(name)
            fill_in(self.draft, self.private, kept, self.secrets)
            notes = list(complete_ignore_files(self.draft, kept, self.ignored))
            stale = set(self._built_from(files.outdated))
            removed = sorted(files.dropped | stale)
            self._write_manifests(files, removed)
            written, warnings = self.draft.differences(), tuple[Finding, ...]()
            if written or kept:
                edited = [name for name in kept if name not in self._optional]
                warnings = vouch_for(pipeline, self.draft.path, self.folder, edited)
            if not self.is_check:
                notes += self._move_in(written, removed, files)
        if written and names_own_files(pipeline) and not self.is_check:  # now all are in one place
            from dsgen.validation.run import check_paths

            found = check_paths([self.folder / pipeline.config_name], pipeline.release)
            warnings = tuple(finding for finding in found if finding.severity != "note")
        saved = self.draft.saved
        notes += [
            f"{name} was built from an earlier source, and is now {saved[name]}; you may delete it"
            for name in sorted(stale & saved.keys())
        ]
        notes += [
            f"your version of {name} stays, but nothing uses it any more"
            for name in files.left_behind
            if name not in removed
        ]
        return Generated(
            folder=self.folder,
            app_config=self.folder / pipeline.config_name,
            sources=len(pipeline.sources),
            events=pipeline.events,
            bundles=bundles,
            written=_manifests_last({*written, *saved.values()} - {RECORD_NAME}),
            removed=tuple(removed),
            kept=tuple(kept),
            warnings=warnings,
            saved=self.draft.rescued | {n: copy for n, copy in saved.items() if n not in stale},
            notes=(*pipeline.notes, *notes),
        )

    def _move_in(self, written: list[str], removed: list[str], files: Ownership) -> list[str]:
        """Returns notes."""
        self._check_inputs_survive([*written, *removed])
        self._back_up_what_is_not_ours([*written, *removed], files)
        for name, copy in self.draft.saved.items():
            is_text = name.endswith((*_CONFIGS, ".ini", ".py"))
            if name in self.private or (is_text and has_secret(read(self.draft.path / copy))):
                self.draft.close(copy)
        links = [name for name in (*written, *removed) if (self.folder / name).is_symlink()]
        through = [name for name in links if self._may_write_through(name, files)]
        notes = [self._about_link(name, name in through) for name in links]
        notes += untrack(
            self.folder, {*self.draft.private.intersection(written), *self.holds_password}
        )
        for path in filter(Path.is_file, (self.folder / name for name in self.holds_password)):
            set_mode(path, path.stat().st_mode & 0o700)
        self.draft.publish(
            _manifests_last({*written, *self.draft.saved.values()}), removed, through
        )
        return notes

    def _hash(self, name: str) -> str | None:
        path = self.folder / name
        if path.is_file() and is_as_filled(self.folder, name):  # it goes by its template's hash
            return self.earlier(_TOP).files.get(name)
        return sha256(path) if path.is_file() else None

    def _generated_earlier(self) -> dict[str, str]:
        top = self.earlier(_TOP)
        parts = {_TOP, *self._names, *filter(stays_inside, map(str, top.plan.get("models", ())))}
        files = {}
        for part in parts:
            if (earlier := self.earlier(part)) != Manifest():
                files.update({_joined(part, n): h for n, h in earlier.files.items()})
                if part not in self._names:  # a model that has left the recipe
                    name = _joined(part, MANIFEST_NAME)
                    files[name] = self._hash(name) or ""
        return {name: digest for name, digest in files.items() if stays_inside(name)}

    def _ownership(self) -> Ownership:
        names = (_joined(part, name) for part, own in self._names.items() for name in own)
        new = {name: sha256(self.draft.path / name) for name in names}
        generated = self._generated_earlier()
        found = {name: self._hash(name) for name in {*generated, *new}}
        return Ownership(new, generated, found, self._optional, self.force)

    def _back_up_what_is_not_ours(self, going: list[str], files: Ownership) -> None:
        """Not even --force loses a file that no manifest vouches for."""
        for name in (name for name in going if name not in NEVER_SAVED or name in files.dropped):
            found = files.found.get(name) or self._hash(name)
            ours = files.generated.get(name), files.new.get(name)
            if found and found not in ours and not self._is_recorded(name, found):
                self.draft.back_up(name)

    def _is_recorded(self, name: str, digest: str) -> bool:
        """A manifest, an engine that it records, or that engine's log."""
        path = PurePosixPath(name)
        manifest = self.earlier(str(path.parent))
        if path.name == MANIFEST_NAME:
            return manifest != Manifest()
        record = manifest.engines.get(path.name.removesuffix(".log"))
        return record is not None and (path.suffix == ".log" or record.sha256 == digest)

    def _may_write_through(self, name: str, files: Ownership) -> bool:
        """A linked model or list of labels may serve other folders too. A moved config does not."""
        was_ours = name in (*files.generated, *NEVER_SAVED) or name.endswith(MANIFEST_NAME)
        is_config = name in self.draft.texts and not name.endswith(LABELS_NAME)
        return was_ours and is_config and (self.folder / name).is_file()

    def _about_link(self, name: str, is_written_through: bool) -> str:
        target = (self.folder / name).readlink()
        if is_written_through:
            return f"{name} is a link, so the new text went to {target}"
        return f"{name} is no longer a link to {target}, which is unchanged"

    def _built_from(self, outdated: set[str]) -> Iterator[str]:
        """Engines and libraries whose source is going. nvinfer would load them without a word."""
        for part in {str(PurePosixPath(name).parent) for name in outdated}:
            changed = {Path(name).name for name in outdated if Path(name).parent == Path(part)}
            for path in (self.folder / part).glob("*"):
                built = EngineName.parse(path.name.removesuffix(".log"))
                sources = {Path(SOURCE).name} if path.name == Path(LIBRARY).name else set()
                if built:
                    sources = {built.model, weights_name(built.model)}
                    sources |= {CALIBRATION_NAME} if built.precision == "int8" else set()
                name = _joined(part, path.name)
                if sources & changed and not (self.draft.path / name).exists():
                    yield name

    def _write_manifests(self, files: Ownership, removed: list[str]) -> None:
        # What is the user's stays out of the manifest, or a later run would delete it.
        foreign = {*files.kept, *self._inputs_among(files.new)} - set(files.generated)
        for part, manifest in self.manifests.items():
            paths = {name: _joined(part, name) for name in sorted(self._names[part])}
            earlier = self.earlier(part).engines
            still = {name: r for name, r in earlier.items() if _joined(part, name) not in removed}
            whole = replace(
                manifest,
                generator=f"dsgen {__version__}",
                files={
                    name: files.new[path] for name, path in paths.items() if path not in foreign
                },
                engines={**still, **manifest.engines},
                settings=self.settings,
            )
            if self.is_check:  # which dsgen wrote it, and what it noted for itself, do not count
                before = self.earlier(part)
                if replace(whole, generator=before.generator, cache=before.cache).says(before):
                    continue
            self.draft.write(_joined(part, MANIFEST_NAME), whole.to_json())

    def _inputs_among(self, names: Iterable[str]) -> list[str]:
        places = {p for i in self.inputs for p in (i.resolve(), i.parent.resolve() / i.name)}
        return [n for n in names if self.draft.folder / n in places and (self.folder / n).exists()]

    def _check_inputs_survive(self, names: list[str]) -> None:
        if going := self._inputs_among(names):
            raise DsgenError(
                f"'{going[0]}' is one of your inputs, and would be overwritten",
                "write to another folder, or move that file out of this one",
            )


@contextmanager
def publishing(
    folder: Path,
    engine: EngineMode,
    force: bool,
    progress: Progress,
    *,
    is_new: bool,
    check: bool = False,
    home: Path | None = None,
) -> Iterator[Publication]:
    """A new folder may take its secrets from the `.env` of `home`, or of the current folder."""
    secrets = Secrets(folder, *[home or Path()] * is_new)
    engine, is_new = "skip" if check else checked_choice(engine, EngineMode), is_new and not check
    if is_new:
        check_free(folder, force)
    with concerning(folder), drafting(folder, is_trial=check) as draft:
        yield Publication(folder, draft, engine, force, progress, is_new, secrets, check)


def check_free(folder: Path, force: bool) -> None:
    with concerning(folder):
        if folder.exists() and not folder.is_dir():
            raise DsgenError("this is a file", "name a folder to write to")
        if not force:  # else `drafting` does it, and reports what it had to save
            finish_interrupted(folder)
        entries = (
            path for path in folder.glob("*") if not path.name.startswith((".dsgen-", ENV_NAME))
        )
        if not force and any(entries):
            help = "name another, or pass --force, which replaces only the files that dsgen writes"
            if (recipe := folder / RECIPE_NAME).is_file():
                help = f"to change this project, edit {recipe} and run dsgen on it; --force "
                help += "starts afresh"
            elif (folder / MANIFEST_NAME).is_file():
                help = f"to change this bundle, run `dsgen {folder}` with the new flags; or {help}"
            raise DsgenError("the folder exists and is not empty", help)


def _manifests_last(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(names, key=lambda name: (name.endswith(MANIFEST_NAME), name)))


def _joined(part: str, name: str) -> str:
    return str(PurePosixPath(part, name))
