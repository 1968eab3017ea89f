"""Text recognisers: scores for each step and symbol, or LPRNet's best of each step."""

import string
from collections.abc import Iterator
from dataclasses import replace

from dsgen.decoding.meanings import Columns, Output, Symbols
from dsgen.families import values
from dsgen.families.clues import Clues
from dsgen.families.known.classifier import missing_activation
from dsgen.families.labels import BLANK
from dsgen.families.match import UNSUPPORTED, Fit, Match, Support
from dsgen.sidecars.training import SIGNED_RANGE, UNIT_RANGE, Training

_PP_OCR = replace(SIGNED_RANGE, color="bgr", resize="letterbox-top-left")
_LPRNET = Training(1, (127.5,), (128,), "bgr")
_ALPHABETS = {11: string.digits, 37: string.digits + string.ascii_lowercase}
_US_PLATES = string.digits + string.ascii_uppercase.replace("O", "")
_TALLEST_LINE = 64
_MOST_SLOTS = 12


def read(clues: Clues) -> Iterator[Match]:
    tables = [output for output in clues.outputs if len(output.dims) > 1]
    if len(tables) == 1 and len(tables[0].dims) == 2 and tables[0].is_float:
        yield from _scores(clues, tables[0])  # plate readers have a head for the colour beside it
    elif len(clues.outputs) == 2:
        yield from _chosen(clues, *sorted(clues.outputs, key=lambda output: output.is_float))
    elif len(clues.outputs) == 1 and (slots := _flattened_slots(clues, clues.outputs[0])):
        support = Support(Fit.SIDE_FILE, "a softmax for each slot", "graph")
        yield _slots(clues, slots, support)


def _flattened_slots(clues: Clues, output: Output) -> Columns | None:
    if clues.width <= clues.height or not clues.tail_has(output.name, "Softmax"):
        return None
    counts = (slots for slots in range(4, _MOST_SLOTS + 1) if output.size % slots == 0)
    tables = (output.table(output.size // slots) for slots in counts)
    return next((table for table in tables if values.sum_to_one(clues, table)), None)


def _slots(clues: Clues, scores: Columns, support: Support) -> Match:
    """One symbol for each place of a plate, with a filler for the places that it lacks."""
    meaning = Symbols(scores, "last", missing_activation(clues, scores), merges=False)
    names = (*string.digits, *string.ascii_uppercase, BLANK)
    return Match("slots", "text", support, meaning, scores.count, UNIT_RANGE, True, names=names)


def _scores(clues: Clues, output: Output) -> Iterator[Match]:
    first, last = output.dims
    # No recogniser has more than one step for two pixels.
    steps_last = last <= clues.width // 2 < first
    scores = output.table(first, inner=last) if steps_last else output.table(last)
    is_line = clues.width >= 2 * clues.height and scores.rows <= clues.width // 2
    has_alphabet = "character" in clues.evidence.metadata
    support = UNSUPPORTED
    if has_alphabet:
        support = Support(Fit.METADATA, "the metadata holds an alphabet")
    elif clues.width > clues.height and clues.uses("LSTM", "GRU"):
        support = Support(Fit.GRAPH, "a wide input, read by recurrent layers")
    elif is_line and clues.height <= _TALLEST_LINE and scores.count > 10:
        support = Support(Fit.GUESS, "a wide, low input and scores for each step")
    # CTC needs a blank between equal symbols, so about two steps for each.
    has_slots = scores.rows <= _MOST_SLOTS < scores.count and clues.width > clues.height
    # Its steps are columns of the picture, where slots come from layers that see all of it.
    is_by_columns = clues.width % scores.rows == 0 and not clues.uses("Gemm", "GlobalAveragePool")
    if has_slots and not is_by_columns and not has_alphabet and not clues.uses("LSTM", "GRU"):
        reason = "few steps, so one symbol each; --family ctc is the other reading"
        yield _slots(clues, scores, Support(Fit.GUESS, reason))
        support = UNSUPPORTED
    else:
        yield _slots(clues, scores, UNSUPPORTED)
    is_paddle = has_alphabet or clues.is_from("paddle")
    is_paddle = is_paddle or (clues.input_name, clues.height) == ("x", 48)
    likely = "ppocr" if is_paddle else "lprnet" if steps_last else "ctc"
    alphabet = _ALPHABETS.get(scores.count, "")
    leading = Symbols(scores, "first", missing_activation(clues, scores))
    ctc = Match("ctc", "text", UNSUPPORTED, leading, scores.count, SIGNED_RANGE, True)
    note = "the CTC blank is taken to be the first symbol; --family lprnet has it last"
    notes = (note,) if likely == "ctc" and not clues.options.family else ()
    trailing = replace(leading, blank="last")
    for match in (
        replace(ctc, names=(BLANK, *alphabet), notes=notes),
        replace(ctc, family="ppocr", training=_PP_OCR, is_generic=False),
        replace(ctc, family="lprnet", meaning=trailing, names=(*alphabet, BLANK), training=_LPRNET),
    ):
        yield replace(match, support=support) if match.family == likely else match


def _chosen(clues: Clues, ids: Output, scores: Output) -> Iterator[Match]:
    if ids.is_float or not scores.is_float or len(ids.dims) != 1 or ids.dims != scores.dims:
        return
    is_named = "ArgMax" in ids.name
    if not is_named and clues.width < 2 * clues.height:
        return
    support = Support(Fit.NAMES if is_named else Fit.GUESS, "the best symbol of each step")
    meaning = Symbols(scores.table(1), "last", ids=ids.table(1))
    classes = clues.classes_before_choice(ids.name)
    yield Match("lprnet", "text", support, meaning, classes, UNIT_RANGE, names=(*_US_PLATES, BLANK))
