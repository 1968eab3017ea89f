"""An engine as a `ModelInfo`, without TensorRT."""

from pathlib import Path

from dsgen.model.info import EngineFacts, ModelInfo
from dsgen.model.plan_body import with_tensors
from dsgen.model.plan_header import mapped_plan


def read_plan(path: Path) -> ModelInfo:
    """Describe an engine from its bytes alone. The result's `engine` is never None.

    A plan older than TensorRT 8.0, or of an unknown layout, gives its version and no tensors.
    A cut file, a timing cache or any other file raises `DsgenError`.
    """
    with mapped_plan(path) as (header, data):
        facts = EngineFacts(
            header.tensorrt, "plan file", rtx=header.rtx, prefix_length=header.start
        )
        return with_tensors(ModelInfo(path, (), (), header.metadata, engine=facts), header, data)
