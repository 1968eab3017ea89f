"""Where a model's measurement comes from: a run that the user asks for, or an earlier one."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import msgspec

from dsgen.disk.files import sha256
from dsgen.errors import DsgenError
from dsgen.frameworks.reference import Reference
from dsgen.model.info import ModelInfo
from dsgen.options import MAX_SIDE, ModelOptions
from dsgen.progress import Progress

if TYPE_CHECKING:
    from dsgen.families.match import Measurement

METADATA_KEY, WEIGHTS_KEY = "dsgen.measured", "dsgen.weights"
"""In a file that dsgen has exported from weights."""
EARLIER = "measured earlier"
"""What a bundle stores in the place of the command."""

Stored = Mapping[str, Any]


def measured_now(
    info: ModelInfo, options: ModelOptions, reference: Reference, progress: Progress
) -> Stored:
    from dsgen.frameworks.recording import record
    from dsgen.prepare.measure import SAME, measure

    if options.tensor:
        raise DsgenError("a reference shows how pictures are fed", "leave it out with --tensor")
    progress("running the reference")
    found = measure(info, lambda picture: record(reference, picture))
    result, error = found.result, found.export_error
    if error and error > SAME:
        note = (
            f"for the same input, this file's outputs differ by {error:.0%} from those of the "
            "reference's model: it has other weights, or the export is wrong"
        )
        result = replace(result, notes=(*result.notes, note))
    elif error is None and found.runtime == "PyTorch":
        note = "the file has no output like the reference's, so nothing shows that its export "
        result = replace(result, notes=(*result.notes, note + "takes the same input"))
    return {**_made_from(info, options), **json.loads(msgspec.json.encode(result))}


def measured_earlier(info: ModelInfo, options: ModelOptions, stored: Stored) -> Stored:
    """A command that a file holds may be a stranger's, and so never runs by itself."""
    now = _made_from(info, options)
    if options.reference == EARLIER:
        if stored.get("model_sha256") != now["model_sha256"]:
            cause = "the bundle's preprocessing was measured for another model file"
            raise DsgenError(cause, "give --reference again, or --unset reference", info.path)
    elif not now.items() <= stored.items():
        cause = f"its reference has not run for this model: {options.reference}"
        raise DsgenError(cause, "if you trust that command, add --measure, which runs it")
    return stored


def _made_from(info: ModelInfo, options: ModelOptions) -> dict[str, str]:
    command = hashlib.sha256(ascii(options.reference).encode()).hexdigest()
    return {"model_sha256": sha256(info.path), "command_sha256": command}


def measurement_of(info: ModelInfo, stored: Stored) -> "Measurement | None":
    from dsgen.families.match import Measurement

    if not (stored or METADATA_KEY in info.metadata):
        return None
    try:
        found = msgspec.convert(stored or json.loads(info.metadata[METADATA_KEY]), Measurement)
        if min(*found.training.std, found.training.scale) <= 0 or max(found.size) > MAX_SIDE:
            raise ValueError("a number is out of range")
    except (ValueError, TypeError, msgspec.ValidationError) as error:
        cause = f"the stored measurement is damaged: {error}"
        raise DsgenError(cause, "measure it again", info.path) from None
    return found
