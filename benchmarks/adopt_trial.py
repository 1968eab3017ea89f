"""How many public projects adopt: `python benchmarks/adopt_trial.py CLONES`.

CLONES holds each repository of adopt_trial.tsv as `owner+name`, at its commit. A project adopts if
the command succeeds, and each key of each enabled group, the nvinfer configs' too, has its value in
the new configs. Files may move. The differences of TOLD pass only if the command tells of them.
The configs are read with configparser and PyYAML, not with dsgen's readers.

The projects are those that a code search lists for seven usual paths of the config, one for each
owner, by the SHA-256 of their names. Trial 1 has the first 10 with deepstream_app_config.txt at
the top and the first 20 others; trial 2 has the rest. Those that could not be cloned, or whose
file has no [primary-gie] or [streammux], are left out.
"""

import argparse
import configparser
import csv
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

import yaml

TOLD = {
    ("streammux", "batch-size"): "[streammux] batch-size was",
    ("source", "type"): "is now of type 4",
    ("property", "model-engine-file"): "as nvinfer names it",
    ("property", "input-dims"): "`input-dims` is now",
    ("property", "is-classifier"): "`is-classifier` is now",
    ("tracker", "ll-lib-file"): "the tracker is now",
    ("tracker", "ll-config-file"): "the tracker is now",
}
SWITCHED = "source sink tracker osd tiled-display primary-gie secondary-gie"
IMPOSED = """batch-size gie-unique-id interval gpu-id model-engine-file operate-on-gie-id
    operate-on-class-ids labelfile-path"""
WHEN_ABSENT = {"nvbuf-memory-type": "0", "gpu-id": "0", "interval": "0", "num-sources": "1"}
WHEN_ABSENT |= {"input-tensor-meta": "0", "input-tensor-from-meta": "0", "plugin-type": "0"}


def read(path):
    text = path.read_text(errors="replace")
    if path.suffix in (".yml", ".yaml"):
        return yaml.load(text, yaml.BaseLoader)
    parser = configparser.RawConfigParser(strict=False, delimiters="=")
    parser.optionxform = str
    text = re.sub(r"(?m)(=[ \t]*[0-9]+)[ \t]+#.*", r"\1", text)  # GLib stops at the space
    parser.read_string("\n".join(line.strip() for line in text.splitlines()))
    return {name: dict(parser[name]) for name in parser.sections()}


def enabled_groups(config, top):
    """Pairs of a kind and its keys. A model's keys are those in force, as far as they are here."""
    for name, keys in read(config).items():
        kind = name.rstrip("0123456789")
        if keys.get("enable", "0" if kind in SWITCHED.split() else "1") == "0":
            continue
        if kind.endswith("-gie"):
            named, own = keys.get("config-file", ""), {}
            places = [config.parent / named, *(top.rglob(Path(named).name) if top else ())]
            if file := next((path for path in places if path.is_file()), None):
                own = read(file)
                del keys["config-file"]
            imposed = {key: keys.pop(key) for key in IMPOSED.split() if key in keys}
            yield from (own | {"property": own.get("property", {}) | imposed}).items()
        for number in range(int(keys.pop("num-sources", 1)) if keys.get("type") == "3" else 1):
            if kind == "source" and keys.get("type") == "3":
                uri = keys["uri"].replace("%d", str(number))
                yield kind, keys | {"type": "2", "uri": uri}
            else:
                yield kind, keys


def plain(key, value):
    value = unquote(value).strip(";")
    if key == "enable":
        return value not in ("", "0")
    try:
        return [f"{float(part):.6g}" for part in value.split(";")]
    except ValueError:
        return value if "://" in value and "file:" not in value else value.rpartition("/")[2]


def differences(old, top, new, output):
    groups = list(enabled_groups(new, None))
    for kind, keys in enabled_groups(old, top):

        def lost(other, kind=kind, keys=keys):
            return [
                f"[{kind}] {key}"
                for key, value in keys.items()
                if plain(key, (WHEN_ABSENT | other).get(key, "")) != plain(key, value)
                and TOLD.get((kind, key), "\0") not in output
            ]

        best = min(
            (group for group in groups if group[0] == kind),
            key=lambda g: len(lost(g[1])),
            default=None,
        )
        if best:
            groups.remove(best)
        yield from lost(best[1] if best else {})


def verdict(top, config):
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "dsgen", "adopt", config, "-o", f"{scratch}/new"]
        run = subprocess.run(command, cwd=top, capture_output=True, text=True)
        if run.returncode:
            return "refused", run.stderr.splitlines()[0]
        new, output = (
            next(Path(scratch, "new").glob("deepstream_app.???")),
            " ".join(run.stdout.split()),
        )
        lost = list(differences(top / config, top, new, output))
    if lost:
        return "differs", ", ".join(lost)
    remarks = {
        "[streammux] batch-size was": "new muxer batch",
        "config is not here": "no nvinfer config",
    }
    return "adopted", ", ".join(remark for words, remark in remarks.items() if words in output)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--trial", default="1")
    arguments, counts = parser.parse_args(), Counter()
    table = Path(__file__).with_suffix(".tsv").read_text().splitlines()
    for row in csv.DictReader(table, delimiter="\t"):
        if row["trial"] == arguments.trial:
            top = arguments.clones.resolve() / row["repository"].replace("/", "+")
            word, why = verdict(top, row["config"])
            counts[word] += 1
            print(f"{word:8} {row['repository']}  {why[:200]}", flush=True)
    print(f"{counts['adopted']} of {counts.total()} adopted: {dict(counts)}")


if __name__ == "__main__":
    main()
