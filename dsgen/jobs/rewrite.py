"""`dsgen rewrite`: the model alone, with a float32 NCHW input and a dynamic batch."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from dsgen.deepstream.engine_names import EngineName
from dsgen.deepstream.releases import choose_release
from dsgen.disk.files import resolved
from dsgen.disk.system import flush
from dsgen.errors import DsgenError, concerning
from dsgen.graph.old_targets import parser_warnings
from dsgen.graph.rewrite import Target, rewrite_graph
from dsgen.graph.verdict import Proof
from dsgen.model.layout import as_nchw, choose_layout, in_layout
from dsgen.model.onnx.constants import weights_of
from dsgen.model.onnx.read import check_input_size, read_onnx
from dsgen.model.onnx.write import needs_weights_file, weights_name, write_graph
from dsgen.model.size import with_flags
from dsgen.model.tensors import TensorInfo
from dsgen.options import Layout, ModelOptions, StrPath
from dsgen.progress import Progress, silent


@dataclass(frozen=True)
class Rewritten:
    path: Path
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    changes: tuple[str, ...]
    proof: Proof
    warnings: tuple[str, ...]


def rewrite(
    model: StrPath,
    output: StrPath,
    *,
    width: int | None = None,
    height: int | None = None,
    layout: Layout | None = None,
    deepstream: str | None = None,
    force: bool = False,
    progress: Progress = silent,
) -> Rewritten:
    """Write `model` to `output` with the batch dynamic on axis 0 of every input and output.

    Outputs keep their names and meaning. A result that differs from the original is not written.
    """
    model, output = Path(model), Path(output)
    options = ModelOptions(width=width, height=height, layout=layout)
    release = choose_release(deepstream).value
    info = read_onnx(model)
    assert info.graph
    inputs = [model, *weights_of(info)]
    _check_free(output, inputs, force)
    with concerning(model):
        order = choose_layout(info, options.layout).value
        assert info.image and info.image.shape
        shape = in_layout(with_flags(as_nchw(info.image.shape, order), options), order)
        image = replace(info.image, shape=shape)
        check_input_size(image)
        result = rewrite_graph(info.graph, Target(image, order, release), progress)
    if needs_weights_file(result.graph):
        _check_free(output.with_name(weights_name(output.name)), inputs, force)
    progress("writing the model")
    with concerning(output):
        target = resolved(output)
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".dsgen-", dir=target.parent) as draft:
            # The weights first, so that the model never names a file that is not there.
            for path in reversed(write_graph(result.graph, Path(draft, target.name))):
                flush(path)
                path.replace(target.with_name(path.name))
    graph = result.graph
    named = {path: EngineName.parse(path.name) for path in output.parent.glob("*.engine")}
    engines = sorted(path for path, name in named.items() if name and name.model == output.name)
    stale = (f"delete {path}: nvinfer would load it in place of this model" for path in engines)
    warnings = (*parser_warnings(graph, release), *stale)
    return Rewritten(output, graph.inputs, graph.outputs, result.changes, result.proof, warnings)


def _check_free(path: Path, inputs: list[Path], force: bool) -> None:
    with concerning(path):
        if path.is_dir():
            raise DsgenError("this is a folder", "give -o the name of an ONNX file")
        if not path.exists():
            return
        if not path.is_file():
            raise DsgenError("not a regular file", "give -o the name of an ONNX file")
        if any(map(path.samefile, inputs)):
            raise DsgenError("this is your input, and would be overwritten", "choose another name")
        if not force:
            raise DsgenError("the file exists", "choose another name, or replace it with --force")
