from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dsgen.cli import flags
from dsgen.cli.terminal import echo_json, echo_rows
from dsgen.deepstream.releases import dotted
from dsgen.model.tensors import shape_text
from dsgen.options import Layout

if TYPE_CHECKING:
    from dsgen.prepare.describe import Inspection


@click.command("inspect", short_help="Describe an ONNX file or an engine.")
@click.argument("model", type=flags.PATH)
@flags.model_options("layout")
@flags.as_json
def command(model: Path, layout: Layout | None, as_json: bool) -> None:
    """Show MODEL's tensors, batch, task and classes, and what stands in DeepStream's way.

    \b
    Examples:
      dsgen inspect model.onnx
      dsgen inspect model.engine --json
    """
    from dsgen.jobs.inspect import inspect

    found = inspect(model, layout=layout)
    if as_json:
        echo_json(_as_json(found))
    else:
        echo_rows(_rows(found))


def _as_json(found: "Inspection") -> dict[str, Any]:
    plain = ("kind", "layout", "width", "height", "task", "family", "classes", "opset", "obstacles")
    engine = found.engine
    return {
        **{name: getattr(found, name) for name in plain},
        "batch": asdict(found.batch) if found.batch else {"min": None, "max": None},
        "inputs": list(map(asdict, found.inputs)),
        "outputs": list(map(asdict, found.outputs)),
        "engine": engine
        and {
            "tensorrt": engine.tensorrt and dotted(engine.tensorrt),
            "deepstream": found.releases,
            "read_with": engine.read_with,
            "rtx": engine.rtx,
            "prefix_length": engine.prefix_length,
            "compute_capability": engine.compute_capability and dotted(engine.compute_capability),
            "profile": {name: asdict(shapes) for name, shapes in engine.profile.items()},
        },
    }


def _rows(found: "Inspection") -> dict[str, list[str]]:
    kind, profile = [f"ONNX, opset {found.opset}"], []
    if engine := found.engine:
        version = dotted(engine.tensorrt) if engine.tensorrt else "of an unknown version"
        kind = [f"{'TensorRT-RTX' if engine.rtx else 'TensorRT'} {version} engine"]
        kind += [f"for DeepStream {', '.join(found.releases)}"] if found.releases else []
        if engine.compute_capability:
            kind.append(f"for compute capability {dotted(engine.compute_capability)}")
        kind.append(f"read with: {engine.read_with}")
        profile = [
            f"{name} min {shape_text(r.min)}, opt {shape_text(r.opt)}, max {shape_text(r.max)}"
            for name, r in engine.profile.items()
        ]
    family = f" ({found.family})" if found.family else ""
    nothing = "nothing that shows without running it" if found.inputs else "unknown"
    return {
        "File": [str(found.path), *kind],
        "Inputs": list(map(str, found.inputs)) or ["unknown"],
        "Outputs": list(map(str, found.outputs)) or ["unknown"],
        "Profile": profile,
        "Layout": [found.layout or "unknown"],
        "Batch": [_batch_text(found)],
        "Size": [f"{found.width or '?'}x{found.height or '?'}"] if found.layout else [],
        "Task": [f"{found.task or 'unknown'}{family}"],
        "Classes": [str(found.classes)] if found.classes else [],
        "In the way": list(found.obstacles) or [nothing],
    }


def _batch_text(found: "Inspection") -> str:
    if found.batch is None:
        return "unknown"
    low, high = found.batch.min, found.batch.max
    if high is None:
        return "unknown" if found.engine else "dynamic"
    return f"fixed at {low}" if low == high else f"{low} to {high}"
