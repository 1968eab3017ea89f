"""Record small raw outputs of each family, and what its publisher makes of them.

    pip install ultralytics==8.4.190 transformers==5.27.1 insightface==2.1 deface==1.5.0 onnxruntime
    python -m tests.families.record

The outputs are seeded noise. Where a publisher has a package, that decodes them. The other decoders
are written from the facts in the files that they name. Nothing here imports dsgen.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

from tests.families.publishers import finished, grids, noise, packages, peaks, text

RECORDING = Path(__file__).with_name("recorded.npz")

if __name__ == "__main__":
    grids.record()
    finished.record()
    text.record()
    with tempfile.TemporaryDirectory() as folder:
        packages.record(Path(folder))
    peaks.record()
    np.savez_compressed(RECORDING, index=json.dumps(noise.index).encode(), **noise.arrays)
