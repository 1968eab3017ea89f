"""Choosing the class names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from dsgen.decision import Decision
from dsgen.decoding.meanings import Boxes, ClassMap, ClassScores, Native, Symbols, Tensors
from dsgen.deepstream.infer.labels import MAX_LABEL_BYTES
from dsgen.errors import DsgenError, near_match
from dsgen.families.clues import Clues
from dsgen.families.match import Match
from dsgen.options import check_names
from dsgen.sidecars.contents import LabelSource, Names
from dsgen.sidecars.default_names import COCO, COCO_BY_ID, VOC

BLANK = ""
"""The CTC blank's place in an alphabet."""
_FILLER = re.compile(r"[_#*$ ]|<(blank|pad)>", re.IGNORECASE)
_CONTROL = re.compile("[\x00-\x1f\x7f\x85\u2028\u2029\ufeff\ud800-\udfff]+")


def choose_labels(clues: Clues, match: Match) -> tuple[Decision[Names], list[str]]:
    """The names, and notes for the user. The names also settle an unknown class count."""
    stated = clues.stated_labels
    if isinstance(match.meaning, Tensors):
        if stated is None:
            return Decision((), "graph", "raw tensors have no classes"), []
        return _writable(Decision(stated.readings[0], stated.origin, stated.where))
    notes: list[str] = []
    for source in clues.label_sources:
        if names := fitted(source, match):
            labels = Decision(names, source.origin, source.where)
            if isinstance(match.meaning, Symbols):
                return labels, notes
            labels, changes = _writable(labels)
            return labels, notes + changes
        mismatch = _mismatch(source, match)
        if source is stated:
            way_out = "give one name for each class with --labels, in the model's order"
            raise DsgenError(mismatch, way_out, source.path)
        if not source.may_be_prose:
            notes.append(f"ignored a file beside the model: {mismatch}")
    return _default(match), notes


def wanted_classes(keep: Sequence[str] | None, match: Match, labels: Names) -> tuple[bool, ...]:
    """For each class, whether `--keep` names it. Empty where all are kept."""
    if keep is None:
        return ()
    if not isinstance(match.meaning, Boxes | Native):
        cause = f"--keep is for detectors, and this model's task is {match.task}"
        raise DsgenError(cause, "leave it out", option="keep")
    if not keep:
        raise DsgenError("--keep names no class", "name one, or leave it out", option="keep")
    kept = {number for typed in keep for number in _numbers(typed, labels[0], "keep")}
    return tuple(n in kept for n in range(len(labels[0])))


def merged(
    clues: Clues, match: Match, labels: Decision[Names]
) -> tuple[Decision[Names], tuple[int, ...]]:
    """The names after `--merge`, and each class's new id. A class stands at its first member."""
    if not (merges := clues.options.merge):
        return labels, ()
    if not (isinstance(match.meaning, Boxes) and clues.graph):
        cause = "--merge is for an ONNX file whose boxes dsgen decodes"
        raise DsgenError(cause, "leave it out", option="merge")
    names, into = labels.value[0], dict[int, str]()
    for name, members in merges.items():
        for number in (n for typed in members for n in _numbers(typed, names, "merge")):
            if into.setdefault(number, name) != name:
                cause = f"{names[number]!r} is merged into both {into[number]!r} and {name!r}"
                raise DsgenError(cause, "name it once", option="merge")
    # A class that has the new name already is one of its members.
    keys = [into.get(n, name if name in merges else n) for n, name in enumerate(names)]
    order = list(dict.fromkeys(keys))
    new = tuple(key if isinstance(key, str) else names[key] for key in order)
    check_names(clues.options.keep or (), new, merges)
    return _writable(replace(labels, value=(new,)))[0], tuple(map(order.index, keys))


def _numbers(typed: str, names: Sequence[str], option: str) -> list[int]:
    found = [n for n, name in enumerate(names) if name == typed]
    found = found or [n for n, name in enumerate(names) if name.casefold() == typed.casefold()]
    if found := found or [n for n in range(len(names)) if str(n) == typed]:
        return found
    near = near_match(typed, names)
    raise DsgenError(
        f"the model has no class {typed!r}" + (f"; did you mean {near!r}?" if near else ""),
        f"give --{option} names from the labels, or numbers from 0 to {len(names) - 1}",
        option=option,
    )


def fitted(source: LabelSource, match: Match) -> Names | None:
    """The reading of `source` that has a name for each of the model's classes."""
    counts = _counts(match)
    if source.may_be_prose and not counts:
        return None
    # A file with a line for each head is held to that division.
    by_head = [names for names in source.readings if len(names) == len(counts) > 1]
    for names in by_head or source.readings:
        for candidate in _completions(names, match):
            if tuple(map(len, candidate)) == counts or (not counts and len(candidate) == 1):
                return candidate
    return None


def _counts(match: Match) -> tuple[int, ...]:
    if isinstance(match.meaning, ClassScores):
        return tuple(output.size + match.meaning.is_pair for output, _ in match.meaning.heads)
    return (match.classes,) if match.classes else ()


def _completions(names: Names, match: Match) -> Iterator[Names]:
    """`names` with the entries that label files customarily leave out."""
    meaning, first = match.meaning, names[0]
    if len(names) > 1:
        yield names
    elif isinstance(meaning, Symbols):
        symbols = tuple(first[0]) if len(first) == 1 else first
        leads = meaning.blank == "first"
        if not meaning.merges:  # the filler may stand anywhere, or be absent
            filled = tuple(BLANK if _FILLER.fullmatch(name) else name for name in symbols)
            yield from ((filled,), ((*symbols, BLANK),))
            return
        spelt_blank = symbols[1:] if leads else symbols[:-1]
        with_space = (*symbols, " ") if match.family == "ppocr" else symbols
        for alphabet in (symbols, with_space, spelt_blank):
            yield ((BLANK, *alphabet) if leads else (*alphabet, BLANK),)
    else:
        yield names
        has_background = isinstance(meaning, Boxes) and meaning.background == "first"
        has_background |= isinstance(meaning, ClassMap) and match.classes == 2
        if has_background and "background" not in first[0].lower():
            yield (("background", *first),)
        if match.classes == 1 and len(first) == 2 and isinstance(meaning, ClassScores | ClassMap):
            yield (first[1:],)  # the one score is that of the second class
        if len(counts := _counts(match)) > 1 and len(first) == sum(counts):
            rest = iter(first)
            yield tuple(tuple(next(rest) for _ in range(count)) for count in counts)


def _mismatch(source: LabelSource, match: Match) -> str:
    counts = _counts(match)
    names = next((n for n in source.readings if len(n) == len(counts)), source.readings[0])
    found = " + ".join(str(len(head)) for head in names)
    wanted = " + ".join(map(str, counts)) or "one list of"
    blank = ", counting the CTC blank" if isinstance(match.meaning, Symbols) else ""
    return f"{source.where} has {found} names, but the model has {wanted} classes{blank}"


def _default(match: Match) -> Decision[Names]:
    counts = _counts(match) or (len(match.names or COCO),)
    usual = [(match.names, f"those of the published {match.family} weights")]
    if match.task in ("detection", "instance-segmentation"):
        usual += [(COCO, "COCO's 80 classes"), (COCO_BY_ID, "COCO's 91 ids")]
    if match.task == "segmentation":
        usual.append((VOC, "Pascal VOC's 21 classes"))
    for names, reason in usual:
        if counts == (len(names),):
            return Decision((names,), "assumed", reason)
    if isinstance(match.meaning, Symbols):
        symbols = [f"<{index}>" for index in range(counts[0])]
        symbols[0 if match.meaning.blank == "first" else -1] = BLANK
        return Decision((tuple(symbols),), "assumed", "no alphabet was found, so numbers")
    numbered = tuple(tuple(f"class_{index}" for index in range(count)) for count in counts)
    return Decision(numbered, "assumed", "no names were found, so numbers")


def _writable(labels: Decision[Names]) -> tuple[Decision[Names], list[str]]:
    """nvinfer splits its label file at `;` and at line ends, and skips empty names."""
    heads, changed = [], []
    for head in labels.value:
        names = tuple(
            _CONTROL.sub(" ", name).replace(";", ",").strip() or f"class_{index}"
            for index, name in enumerate(head)
        )
        changed += [pair for pair in zip(head, names, strict=True) if pair[0].strip() != pair[1]]
        heads.append(names)
    notes = []
    if changed:
        old, new = changed[0]
        more = f" (and {len(changed) - 1} more)" if len(changed) > 1 else ""
        notes.append(f"a label file cannot hold the name {old!r}, so it became {new!r}{more}")
    if any(len(name.encode()) > MAX_LABEL_BYTES for head in heads for name in head):
        notes.append(f"DeepStream keeps only the first {MAX_LABEL_BYTES} bytes of a class name")
    return replace(labels, value=tuple(heads)), notes
