"""Everything that the rules learn from files other than the configs, each file read once."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from dsgen.deepstream import releases
from dsgen.deepstream.paths import exists
from dsgen.deepstream.reader import small_text
from dsgen.deepstream.syntax.document import Document, Source
from dsgen.errors import DsgenError

if TYPE_CHECKING:
    from dsgen.graph.probe import GraphProbe
    from dsgen.manifest import Manifest
    from dsgen.model.graph import Graph
    from dsgen.model.info import ModelInfo
    from dsgen.model.tensors import TensorInfo

T = TypeVar("T")
Presence = Literal["present", "missing", "unknown"]
_REMEMBERED = 64


class Disk:
    """The readers are imported late, so that `--skip-files` pays for none of them."""

    def __init__(self, skip_files: bool) -> None:
        self.skip_files = skip_files
        self._answers: OrderedDict[Hashable, Any] = OrderedDict()
        self._last_probe: GraphProbe | None = None

    def presence(self, path: Path) -> Presence:
        """Unknown for a file of DeepStream's own on a machine without DeepStream."""
        if self.skip_files:
            return "unknown"
        if exists(path):
            return "present"
        root = releases.INSTALL_ROOT
        return "unknown" if path.is_relative_to(root) and not exists(root) else "missing"

    def manifest(self, folder: Path) -> "Manifest | None":
        """A damaged one only costs the checks that need it."""
        if not exists(folder / "dsgen.json"):
            return None
        from dsgen.manifest import read_manifest

        found = self._once(("manifest", folder), lambda: read_manifest(folder))
        return None if isinstance(found, DsgenError) else found

    def onnx(self, path: Path) -> "ModelInfo | DsgenError":
        from dsgen.model.onnx.read import read_onnx

        return self._once(("onnx", path), lambda: read_onnx(path))

    def engine(self, path: Path) -> "ModelInfo | DsgenError":
        from dsgen.model.engine_file.read import read_engine

        return self._once(("engine", path), lambda: read_engine(path))

    def exports(self, path: Path) -> frozenset[str] | DsgenError:
        from dsgen.validation.library import exported_names

        return self._once(("exports", path), lambda: exported_names(path))

    def words_in_sources(self, library: Path) -> frozenset[str] | None:
        from dsgen.validation.parser_sources import words_in_sources

        words = self._once(("words", library), lambda: words_in_sources(library))
        return words if isinstance(words, frozenset) else None

    def prototext(self, path: Path) -> Document | None:
        from dsgen.deepstream.syntax.prototext import parse_prototext

        text = self._once(("text", path), lambda: small_text(path))
        return parse_prototext(Source(path, text)) if text and isinstance(text, str) else None

    def sha256(self, path: Path) -> str | None:
        from dsgen.disk.files import sha256

        digest = self._once(("sha256", path), lambda: sha256(path))
        return digest if isinstance(digest, str) else None

    def batch_fault(self, graph: "Graph", size: tuple[int, ...], batch: int) -> str | None:
        """`size` is without the batch, here and below."""
        question = "batch", graph, size, batch
        fault = self._once(question, lambda: self._probe(graph, size).batch_fault(batch))
        return None if isinstance(fault, DsgenError) else fault

    def outputs(self, graph: "Graph", size: tuple[int, ...]) -> "tuple[TensorInfo, ...] | None":
        """None where the graph cannot be run here."""
        found = self._once(("outputs", graph, size), lambda: self._probe(graph, size).outputs())
        return None if isinstance(found, DsgenError) else found

    def can_run(self, graph: "Graph", size: tuple[int, ...]) -> bool:
        return self.outputs(graph, size) is not None

    def _probe(self, graph: "Graph", size: tuple[int, ...]) -> "GraphProbe":
        """Only the last one is kept, since it holds its model's weights."""
        from dsgen.graph.probe import GraphProbe

        if not self._last_probe or (self._last_probe.graph, self._last_probe.size) != (graph, size):
            self._last_probe = None
            self._last_probe = GraphProbe(graph, size)
        return self._last_probe

    def _once(self, question: Hashable, ask: Callable[[], T]) -> T | DsgenError:
        if question not in self._answers:
            try:
                self._answers[question] = ask()
            except DsgenError as error:
                self._answers[question] = error
            except OSError as error:
                cause = (error.strerror or str(error)).lower()
                self._answers[question] = DsgenError(cause, "check its permissions")
            except MemoryError:
                self._answers[question] = DsgenError("out of memory", "use a larger machine")
        self._answers.move_to_end(question)
        if len(self._answers) > _REMEMBERED:
            self._answers.popitem(last=False)
        answer: T | DsgenError = self._answers[question]
        return answer
