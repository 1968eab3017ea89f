"""Whether `--reference` feeds a model as its author does: `python benchmarks/reference.py LIST`.

Each line of LIST has `name`, `model`, `cwd`, `command` (words, with {}) and `picture`, a photo.
`truth/NAME.npz` beside LIST holds what the script fed (`in:`) and got (`out:`) for that photo.
dsgen gets the model and the command, and no other flag. A case agrees if dsgen's tensor for the
photo is within 5 pixel values on average, and each output's correlation is at least 0.95.
"""

import json
import os
import shlex
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np
import onnxruntime as ort
from PIL import Image

import dsgen
from dsgen.plan.spec import Network
from dsgen.prepare.rehearsal import feeder


def correlation(one, other):
    if one.shape != other.shape:
        return 0
    if one.size < 3 or not one.std():
        return float(np.allclose(one, other, rtol=0.05, atol=0.05))
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


def compared(case, truth, network):
    """The mean difference in pixel values, and the lowest correlation."""
    session = ort.InferenceSession(case["model"], providers=["CPUExecutionProvider"])
    fed = {name[3:]: truth[name] for name in truth if name.startswith("in:")}
    name = max(fed, key=lambda each: fed[each].size)
    wanted, is_last = fed.pop(name), network.layout.value == "NHWC"
    chosen = network.spec.preprocessing
    size = wanted.shape[1:3] if is_last else wanted.shape[2:]
    ours = feeder(chosen, size)(Image.open(case["picture"]).convert("RGB"))
    ours = (ours.transpose(0, 2, 3, 1) if is_last else ours).repeat(len(wanted), 0)
    step = (
        abs(np.array(chosen.mix)[:, :3]).sum(1).mean() if chosen.mix else network.spec.levels.factor
    )
    image = next(each.name for each in session.get_inputs() if each.name not in fed)
    outputs = (session.run(None, {**fed, image: x.astype(wanted.dtype)}) for x in (wanted, ours))
    return abs(ours - wanted).mean() / step, min(map(correlation, *outputs))


def tried(case, truth):
    os.chdir(case["cwd"])
    steps = []
    options = dsgen.ModelOptions(reference=shlex.join(case["command"]))
    with tempfile.TemporaryDirectory() as folder:
        try:
            made = dsgen.generate(
                case["model"],
                folder,
                options=options,
                engine="skip",
                progress=lambda step: steps.append(time.monotonic()),
            )
        except dsgen.DsgenError as error:
            return "refused", str(error.cause).split("\n")[0]
        stored = json.loads(Path(folder, "dsgen.json").read_text())["cache"]["network"]
    network = msgspec.convert(stored, Network)
    levels, likeness = compared(case, truth, network)
    notes = [n for n in made.bundles[0].notes if "cannot follow" in n or "differently" in n]
    verdict = "agrees" if levels <= 5 and likeness >= 0.95 else "told" if notes else "SILENT"
    figures = f"{levels:.1f} values, {likeness:.3f}, +{steps[1] - steps[0]:.1f} s"
    return verdict, "; ".join([figures, str(network.spec.preprocessing), *notes])


if __name__ == "__main__":
    listed, verdicts = Path(sys.argv[1]).absolute(), []
    for case in map(json.loads, listed.read_text().splitlines()):
        if case["name"] in (sys.argv[2:] or [case["name"]]):
            verdict, details = tried(case, np.load(listed.parent / f"truth/{case['name']}.npz"))
            verdicts.append(verdict)
            print(f"{case['name']}: {verdict}: {details}", flush=True)
    print(f"{verdicts.count('agrees')} of {len(verdicts)} agree, {verdicts.count('SILENT')} silent")
