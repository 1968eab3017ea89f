import re
import subprocess
import sys

import pytest

from samples.make_model import make
from tests.gpu.conftest import MODE
from tests.support import ROOT


@pytest.mark.skipif(not MODE, reason="it builds and times three engines")
def test_the_benchmark_prints_both_ratios(made, tmp_path):
    make(tmp_path / "photos", "pictures")
    command = [sys.executable, ROOT / "benchmarks/gpu.py", made / "detector.onnx", "--batch", "2"]
    done = subprocess.run([*command, "--pictures", "photos"], cwd=tmp_path, capture_output=True)
    _, bare, fp16, cost, int8, gain = done.stdout.decode().splitlines()[-1].strip("|").split("|")
    ratios = [float(re.fullmatch(r" (\S+) \((met|missed)\) ", cell)[1]) for cell in (cost, gain)]
    wanted = float(fp16) / float(bare), float(fp16) / float(int8)
    assert ratios == pytest.approx(wanted, rel=0.1), done.stderr
