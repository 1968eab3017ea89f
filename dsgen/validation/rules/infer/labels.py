"""DS70x: the label file, whose layout depends on the network type."""

from collections.abc import Iterator

from dsgen.deepstream.infer.labels import MAX_LABEL_BYTES, label_rows, read_label_text
from dsgen.deepstream.syntax.document import quoted
from dsgen.deepstream.vocabulary import NetworkType
from dsgen.errors import DsgenError
from dsgen.findings import Finding
from dsgen.validation.rules.infer.parsers import model_classes, parsed_outputs
from dsgen.validation.subject import Subject

Rows = list[list[str]]
_LABELS = "labelfile-path"


def labels(subject: Subject) -> Iterator[Finding]:
    config, at = subject.config, subject.config.at(_LABELS)
    classifies = config.network_type == NetworkType.CLASSIFIER
    if classifies and _LABELS not in config and _needs_labels(subject):
        message = "a classifier's result is dropped if it has no label, and there is no label file"
        yield at.error("DS704", message, f"set `{_LABELS}` to a file of names joined by `;`")
    path = subject.readable(_LABELS)
    if path is None or not (classifies or config.finds_objects):
        return
    try:
        text = read_label_text(path)
    except DsgenError as error:
        yield at.error("DS304", f"the labels cannot be read: {error.cause}", error.help)
        return
    if fault := _stray_characters(text):
        yield at.warning("DS703", *fault)
    clean = text.removeprefix("\ufeff").replace("\r\n", "\n")
    rows = [list(row[:-1] if len(row) > 1 and not row[-1] else row) for row in label_rows(clean)]
    if classifies:
        yield from _classifier_labels(subject, rows)
    else:
        yield from _detector_labels(subject, rows, has_gap="\n\n" in "\n" + clean.rstrip("\n"))


def _needs_labels(subject: Subject) -> bool:
    """A custom parser may bring its own, and an application may read the raw scores."""
    return not subject.config.parser_name and not subject.config["output-tensor-meta"]


def _stray_characters(text: str) -> tuple[str, str] | None:
    if "\0" in text or "\ufffd" in text:
        return "the label file is not UTF-8 text", "save it as UTF-8"
    if text.startswith("\ufeff"):
        message = "the label file's byte-order mark (BOM) becomes part of the first name"
        return message, "save it as UTF-8 without one"
    if "\r" in text:
        message = "the label file's carriage returns (CRLF) become part of the names"
        return message, "save it with LF line ends"
    for name in (name for row in label_rows(text) for name in row):
        if len(name.encode()) > MAX_LABEL_BYTES:
            return f"the label {quoted(name)} is cut at {MAX_LABEL_BYTES} bytes", "shorten it"
    return None


def _classifier_labels(subject: Subject, rows: Rows) -> Iterator[Finding]:
    at = subject.config.at(_LABELS)
    if subject.config.parser_name:
        return
    counts = [tensor.shape[0] if tensor.shape else None for tensor in parsed_outputs(subject)]
    is_one_a_line = len(rows) > 1 and all(len(row) == 1 for row in rows)
    layout = "put all names of an output on one line, joined by `;`"
    if not rows and _needs_labels(subject):
        yield at.error("DS704", "the label file is empty, so every result is dropped", layout)
    elif is_one_a_line and (not counts or any(count != 1 for count in counts)):
        message = "a classifier takes each line for one output, so only class 0 has a label"
        yield at.error("DS701", f"{message} and all other results are dropped", layout)
    elif len(rows) == 1 and len(rows[0]) == 1 and "," in rows[0][0] and counts != [1]:
        yield at.error("DS701", "the names are joined by commas, so they are one label", layout)
    elif counts and len(rows) != len(counts):
        message = f"the label file has {len(rows)} lines for {len(counts)} outputs"
        yield at.warning("DS702", message, layout)
    elif sorted(count or 0 for count in counts) != sorted(map(len, rows)):
        for number, (row, count) in enumerate(zip(rows, counts, strict=False), 1):
            if count and count != len(row):
                message = (
                    f"line {number} of the label file has {len(row)} names for {count} classes"
                )
                loss = "; a class without a name is never reported" if len(row) < count else ""
                yield at.warning("DS702", message + loss, "give one name for each class")


def _detector_labels(subject: Subject, rows: Rows, has_gap: bool) -> Iterator[Finding]:
    config, at = subject.config, subject.config.at(_LABELS)
    real = model_classes(subject)
    count = real or config["num-detected-classes"]
    if len(rows) == 1 and len(rows[0]) > 1 and count > 1:
        message = "a detector takes one name from each line, so only class 0 has a label"
        yield at.fault(
            len(rows[0]) == count, "DS701", message, "put each name on a line of its own"
        )
    elif has_gap and len(rows) != count:
        message = "nvinfer skips empty lines in the label file, so later names get lower ids"
        yield at.warning("DS703", message, "give every class a name, even an unused one")
    elif count and len(rows) != count:
        whose = f"the model has {count} classes" if real else f"`num-detected-classes` is {count}"
        at = at if real or len(rows) < count else config.at("num-detected-classes")
        message = f"the label file has {len(rows)} names but {whose}"
        yield at.warning("DS702", message, "give one name for each class")
