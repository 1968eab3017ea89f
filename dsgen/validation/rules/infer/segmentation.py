"""DS601 and DS606 for the built-in segmentation parser, which differs by release."""

from collections.abc import Iterator

from dsgen.deepstream.vocabulary import NetworkType
from dsgen.findings import Finding
from dsgen.shapes import size_text
from dsgen.validation.rules.infer.inputs import picture_size
from dsgen.validation.rules.infer.outputs import frame_outputs
from dsgen.validation.subject import Subject

_CLASSES = "num-detected-classes"
_ORDER = "segmentation-output-order"


def built_in_segmentation(subject: Subject) -> Iterator[Finding]:
    config = subject.config
    is_built_in = config.network_type == NetworkType.SEGMENTATION and not config.parser_name
    if is_built_in and (fault := _not_scores(subject) or _map_fault(subject)):
        yield fault


def _not_scores(subject: Subject) -> Finding | None:
    outputs = frame_outputs(subject)
    read = outputs if subject.release.walks_maps_at_input_size else outputs[:1]
    wrong = [tensor for tensor in read if tensor.dtype not in (None, "float32")]
    wrong += [tensor for tensor in outputs[:1] if tensor.shape and len(tensor.shape) != 3]
    if not wrong:
        return None
    message = f"the built-in parser needs a float32 score map for each class, not {wrong[0]}"
    help = f"export the model without its ArgMax, or let {subject.generate_command()} fit it"
    return subject.config.at("network-type").error("DS601", message, help)


def _map_fault(subject: Subject) -> Finding | None:
    config, outputs = subject.config, frame_outputs(subject)
    shape = (outputs[0].shape if outputs else None) or (None, None, None)
    first, last = (shape[0], shape[1:]), (shape[2], shape[:2])
    (classes, size), (_, other_size) = (last, first) if config[_ORDER] else (first, last)
    wanted = picture_size(subject)
    if wanted and _same_aspect(other_size, wanted) and not _same_aspect(size, wanted):
        right = int(not config[_ORDER])
        message = f"the classes of {outputs[0]} are on its {'last' if right else 'first'} axis"
        return config.at(_ORDER).error(
            "DS601", message, f"set `{_ORDER}={right}`", subject.edit(_ORDER, right)
        )
    if not subject.release.walks_maps_at_input_size:  # before, both come from the tensor
        return None
    if config[_CLASSES] == 0 or classes not in (None, config[_CLASSES]):
        message = f"from 8.0 on, `{_CLASSES}` must be the model's class count, and it is "
        help = f"set it to {classes or 'that count'}"
        edit = subject.edit(_CLASSES, classes) if classes else None
        return config.at(_CLASSES).error("DS606", message + str(config[_CLASSES]), help, edit)
    if wanted and None not in size and size != wanted:
        message = f"from 8.0 on the {size_text(size)} map is read as {size_text(wanted)}, the input"
        help = f"resize it in the graph, as {subject.generate_command()} does"
        return subject.at_model.error("DS601", message, help)
    return None


def _same_aspect(size: tuple[int | None, ...], image: tuple[int, ...]) -> bool:
    height, width = size
    return height is not None and width is not None and height * image[1] == width * image[0]
