"""`dsgen doctor`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from dsgen.cli import flags
from dsgen.cli.terminal import echo_json, printable, progress, styled
from dsgen.diagnosis.report import Check, Diagnosis
from dsgen.jobs.doctor import doctor

_COLOURS = {"passed": "green", "failed": "red", "absent": None}
_ON_A_LAPTOP = (
    "This machine cannot run DeepStream. Everything else works here: generating, previewing,\n"
    "evaluating and validating. Copy the folder to the target, and run `dsgen doctor DIR` there."
)


@click.command("doctor", short_help="Test this machine, and a bundle on it.")
@click.argument("folder", metavar="[DIR]", type=flags.PATH, required=False)
@flags.path("--picture", help="Test with this picture (default: the stored one).")
@click.option(
    "--fps", default=30.0, metavar="N", help="Frames a second of each source (default: 30)."
)
@click.option(
    "--time-limit",
    default=3600.0,
    metavar="SECONDS",
    help="For each program that it starts (default: 3600).",
)
@flags.as_json
def command(folder: Path | None, as_json: bool, **options: Any) -> None:
    """Check the GPU, the driver, CUDA, TensorRT and DeepStream, and test a bundle on them.

    With a folder it builds any missing engine, compares its outputs with onnxruntime's, and runs
    deepstream-app on a test picture. The exit status is 1 if a step fails or cannot run.

    \b
    Example:
      dsgen doctor
      dsgen doctor yolo11n-deepstream --picture street.jpg
    """
    with progress() as report:
        result = doctor(folder, progress=report, **options)
    if as_json:
        echo_json({"ok": result.ok, **asdict(result)})
    else:
        parts = ("\n".join(map(_lines, checks)) for checks in (result.machine, result.bundle))
        click.echo("\n\n".join(filter(None, (*parts, _conclusion(result)))))
    raise SystemExit(0 if result.ok else 1)


def _lines(check: Check) -> str:
    status = styled(f"{check.status:8}", _COLOURS.get(check.status, "yellow"))
    lines = (f"{check.model}: " * bool(check.model) + check.detail).splitlines()
    lines += [f"cause: {cause.cause}" for cause in check.causes[:1]]
    lines += [f"help: {check.remedy}"] * bool(check.remedy) + [f"log: {check.log}"] * bool(
        check.log
    )
    return f"{status} {check.name:12}" + f"\n{'':21}".join(map(printable, lines))


def _conclusion(result: Diagnosis) -> str:
    checks = *result.machine, *result.bundle
    if broken := next((check for check in checks if check.status == "failed"), None):
        return f"The first broken link: {broken.name}."
    if any(check.name == "deepstream" and check.status == "absent" for check in checks):
        return _ON_A_LAPTOP
    if skipped := [check.name for check in checks if check.status == "not run"]:
        return f"Nothing failed, but this is untested: {', '.join(dict.fromkeys(skipped))}."
    return "Nothing failed." if result.bundle else "Next, test a bundle: dsgen doctor DIR"
