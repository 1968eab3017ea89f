"""What `record.py` recorded, as models that give those outputs."""

import json
from dataclasses import dataclass

import numpy as np
import pytest

from dsgen.sidecars.contents import LabelSource
from tests.families.planted import Planted, side_files_of
from tests.families.record import RECORDING


@dataclass(frozen=True)
class Case:
    family: str
    model: Planted
    rows: np.ndarray | None
    """Class, score, corners, then x, y and confidence of each point."""
    answer: object
    """In the place of `rows`, where dsgen appends no box decoder."""
    training: list
    """Colour order, mean, deviation, and whether the picture is stretched."""
    suits_an_engine: bool
    config: dict

    @property
    def has_points(self):
        return self.rows.shape[1] > 6

    def assert_found(self, rows, clipped=False):
        wanted, (height, width) = self.rows.copy(), self.model.size
        if clipped:  # as every parser does
            wanted[:, 2:6] = wanted[:, 2:6].clip(0, [width - 1, height - 1] * 2)
        rows, wanted = (np.array(sorted(each, key=lambda row: row[1])) for each in (rows, wanted))
        assert rows.shape == wanted.shape
        assert rows[:, :2] == pytest.approx(wanted[:, :2], abs=1e-3)
        for row in wanted:  # scores may be almost equal
            assert abs(rows - row).max(axis=1).min() < 0.02, f"{row}\nis not among\n{rows}"


def _widened(values):
    return values.astype(np.float32) if values.dtype.kind == "f" else values


def _cases():
    with np.load(RECORDING) as stored:
        for name, case in json.loads(stored["index"].item()).items():
            outputs = {key: _widened(stored[f"{name}/{key}"]) for key in case["outputs"]}
            labels = case["model"].pop("labels", None)
            given = labels and LabelSource("names.txt", "flag", ((tuple(labels),),))
            config = case["model"].pop("config", {})
            side_files = side_files_of(config, given=given)
            model = Planted(
                outputs, size=case["size"][::-1], side_files=side_files, **case["model"]
            )
            rows = stored.get(f"{name}/rows")
            facts = case["answer"], case["training"], case["engine"], config
            yield name, Case(case["family"], model, rows, *facts)


RECORDED = dict(_cases())
CASES = {name: case for name, case in RECORDED.items() if case.rows is not None}
"""The detectors that dsgen decodes."""
