"""A bundle on its target, tested link by link."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from PIL import Image

from dsgen.deepstream.reader import Instance, read_configs
from dsgen.deepstream.releases import NEWEST_KNOWN, Release, release_named
from dsgen.diagnosis.machine import Machine, in_deepstream
from dsgen.diagnosis.report import Check
from dsgen.diagnosis.try_application import AppTrial
from dsgen.diagnosis.try_engine import Bench, try_engine
from dsgen.disk.journal import is_interrupted
from dsgen.emulation.pictures import read_picture
from dsgen.engine.reference import made_up_picture
from dsgen.errors import DsgenError
from dsgen.manifest import Manifest, read_manifest
from dsgen.plan.model import PICTURE_NAME
from dsgen.validation.run import check_paths

_ON_THE_TARGET = "run `dsgen doctor` on the machine that will run the bundle"


def check_bundle(
    path: Path, picture: Path | None, fps: float, machine: Machine, bench: Bench
) -> Iterator[Check]:
    folder = path if path.is_dir() else path.parent
    if is_interrupted(folder):
        raise DsgenError("a run of dsgen was stopped here", f"`dsgen build {folder}` finishes it")
    written_for = (read_manifest(folder) or Manifest()).deepstream
    release = machine.release or (release_named(written_for) if written_for else NEWEST_KNOWN)
    models = _models(path, read_configs(path, release))
    app, primary = models[0].app, models[0].config
    assert app is not None
    pictures = [_pictures(picture, model) for model in models]

    if written_for:
        yield _release(written_for, machine)
    yield _configs(app.source.path, release)
    needs = []
    for model, own in zip(models, pictures, strict=True):
        checks = list(_parsers(model.config.source.folder, machine))
        if machine.has_deepstream:
            checks += try_engine(model.config, next(iter(own.values())), bench)
        else:
            checks += [_elsewhere("engine"), _elsewhere("outputs")]
        name = model.config.source.folder.name if len(models) > 1 else None
        needs += [check for check in checks if check.name != "outputs"]
        yield from (replace(check, model=name) for check in checks)

    steps = ["application", *["objects"] * primary.finds_objects, "speed"]
    if machine.app is None or machine.app_fault:
        yield from map(_elsewhere, steps)
    elif broken := next((check for check in needs if check.status == "failed"), None):
        yield from (Check(step, "not run", f"it needs the {broken.name}") for step in steps)
    else:
        may_build = any(check.status == "not run" for check in needs)
        done = list(AppTrial(machine.app, app, primary, bench, may_build).checks(pictures[0], fps))
        yield from done
        yield from (Check(s, "not run", "it needs the application") for s in steps[len(done) :])


def _models(path: Path, instances: list[Instance]) -> list[Instance]:
    """Those of the one application, its primary first."""
    models = [instance for instance in instances if instance.app]
    names = sorted({model.app.source.path.name for model in models if model.app})
    if len(names) > 1:
        raise DsgenError(f"there are several applications: {', '.join(names)}", "name one", path)
    if not models or models[0].config["process-mode"] != 1:
        cause = "no deepstream-app config with an nvinfer primary was found"
        raise DsgenError(cause, "name the folder of a whole bundle or project", path)
    return models


def _pictures(given: Path | None, model: Instance) -> dict[str, Image.Image]:
    """By name, the best first. DeepStream's own sample has cars and people."""
    if given:
        return {given.name: read_picture(given)}
    stored = (
        model.config.source.folder / PICTURE_NAME,
        in_deepstream("samples/streams/sample_720p.jpg"),
    )
    found = {path.name: read_picture(path) for path in stored if path.is_file()}
    return found or {"a generated scene": made_up_picture()}


def _release(written_for: str, machine: Machine) -> Check:
    if machine.release is None:
        return _elsewhere("release")
    if release_named(written_for) == machine.release:
        return Check("release", "passed", f"written for DeepStream {written_for}, which is here")
    detail = f"written for DeepStream {written_for}, but this machine has {machine.release}"
    remedy = f"generate it again with --deepstream {machine.release}, or set that key in the recipe"
    return Check("release", "failed", detail, remedy)


def _configs(app: Path, release: Release) -> Check:
    findings = check_paths([app], release)
    if errors := [finding for finding in findings if finding.severity == "error"]:
        more = f"; `dsgen validate` lists all {len(errors)}" if len(errors) > 1 else ""
        return Check("configs", "failed", str(errors[0]), errors[0].help + more)
    return Check("configs", "passed", f"`dsgen validate` finds no error for DeepStream {release}")


def _parsers(folder: Path, machine: Machine) -> Iterator[Check]:
    for name in (read_manifest(folder) or Manifest()).to_compile:
        if (folder / name).is_file():
            yield Check("parser", "passed", f"{name} is there")
        elif not machine.has_deepstream:  # it needs DeepStream's headers
            yield _elsewhere("parser")
        else:
            yield Check(
                "parser", "failed", f"{name} is not compiled", f"run `dsgen build {folder}`"
            )


def _elsewhere(name: str) -> Check:
    return Check(name, "not run", "DeepStream does not run here", _ON_THE_TARGET)
