"""Detectors that are told the picture's size, with an input that is not square."""

import pytest

from tests.families.detectors import ALL_CELLS, CORNERS, SCALE, column
from tests.families.planted import f32
from tests.families.test_generate import IMAGE, PLANT, PLANTED, generated
from tests.support import save_model

ROWS = f"1,{ALL_CELLS}"
BOX = CORNERS + 0.25
FRACTIONS = PLANTED | {"planted_boxes": f32(column(BOX / SCALE)[None])}
BEST = """
    sure = ReduceMax <axes = [2]> (odds)
    which = ArgMax <axis = 2> (odds)
"""


def scaled(name):
    """`order` says where the width and the height stand in the input."""
    return f"""{PLANT} {BEST}
        numbers = Cast <to = 1> ({name})
        flat = Reshape(numbers, one_row)
        factors = Gather <axis = 2> (flat, order)
        corners = Mul(spans, factors)
    """


@pytest.mark.parametrize("order", [[0, 1, 0, 1], [1, 0, 1, 0]])
@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("orig_target_sizes", "int64[1,2]"),
        ("Image_Shape", "float[2]"),
        ("origSize", "int32[N,1,2]"),
    ],
)
def test_a_run_tells_whether_the_width_comes_first(name, kind, order, cli, tmp_path):
    outputs = f"float[{ROWS},1] sure, float[{ROWS},4] corners, int64[{ROWS},1] which"
    text = f"g ({IMAGE}, {kind} {name}) => ({outputs}) {{ {scaled(name)} }}"
    model = save_model(tmp_path / "m.onnx", text, 11, **FRACTIONS, order=order, one_row=[-1, 1, 2])
    generated(cli, model, corners=BOX)


@pytest.mark.parametrize("columns", ["ids, sure, pixels", "ids, pixels, sure"])
def test_finished_rows_are_read_in_any_order(columns, cli, tmp_path):
    """As PaddleDetection's RT-DETR gives them: all pictures' rows in one list, and their count."""
    inputs = f"{IMAGE}, float[1,2] im_shape, float[1,2] scale_factor"
    text = f"""g ({inputs}) => (float[{ALL_CELLS},6] rows, int32[1] count) {{ {scaled("im_shape")}
        twice = Concat <axis = 1> (scale_factor, scale_factor)
        each = Unsqueeze <axes = [1]> (twice)
        pixels = Div(corners, each)
        ids = Cast <to = 1> (which)
        table = Concat <axis = 2> ({columns})
        rows = Reshape(table, one_list)
        count = Constant <value = int32[1] {{{ALL_CELLS}}}> ()
    }}"""
    shapes = {"order": [1, 0, 1, 0], "one_row": [-1, 1, 2], "one_list": [-1, 6]}
    generated(cli, save_model(tmp_path / "m.onnx", text, 11, **FRACTIONS, **shapes), corners=BOX)
