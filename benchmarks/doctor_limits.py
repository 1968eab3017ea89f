"""How the comparison of an engine's outputs judges half precision, and how it judges faults.

python benchmarks/doctor_limits.py BUNDLE...

Each bundle's model runs in half precision on the CPU. The first figure is for the stored input,
which a build is checked on. The second is the largest among the doctor's five.
"""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
from dsgen.deepstream.reader import read_configs
from dsgen.deepstream.releases import NEWEST_KNOWN
from dsgen.engine.comparing import LIMITS, largest_difference
from dsgen.engine.from_config import build_job
from dsgen.engine.reference import VARIANTS, liveliest, made_up_picture, reference, tables, variants
from dsgen.graph.runtime import Session
from dsgen.model.onnx.read import read_graph
from tests.engine.half_precision import run_in_half

TITLES = "FP16", "Sums in FP16 too", "Norms in FP16 too", "Blind", "Batch mixed up"


def cells(bundle):
    config = read_configs(bundle, NEWEST_KNOWN)[0].config
    request = build_job(config).request
    graph, ((name, shape),) = read_graph(request.onnx), request.inputs.items()
    images = variants(made_up_picture(), shape, config)
    runs = reference(graph, {name: images})

    def shares(outputs):
        flat = {key: values.ravel().tolist() for key, values in outputs.items()}
        each = [
            largest_difference(tables(graph, runs, n), flat, VARIANTS, n)[0]
            for n in range(VARIANTS)
        ]
        return f"{each[liveliest(runs)]:.3f} / {max(each):.3f}"

    def half(**flags):
        return shares(run_in_half(graph, {name: images}, request.layer_precisions, **flags))

    yield from (half(), half(half_sums=True))
    yield half(half_norms=True) if "LayerNormalization" in graph.ops else ""
    for wrong in np.full_like(images, images.mean()), np.roll(images, 1, axis=0):
        yield shares(Session(graph).run({name: wrong}))


if __name__ == "__main__":
    print(f"The limit is {LIMITS['fp16']}, and {LIMITS['int8']} with Q/DQ nodes.\n")
    print("| Model |", " | ".join(TITLES), "|\n|---" + "|---" * len(TITLES) + "|")
    for bundle in map(Path, sys.argv[1:]):
        print("|", " | ".join([bundle.name, *cells(bundle)]), "|", flush=True)
