"""Classifiers, embedders, segmentation, text and raw tensors."""

import numpy as np
import pytest

from dsgen.errors import DsgenError
from dsgen.prepare.recognise import recognise
from dsgen.render.infer_config import render_labels
from dsgen.sidecars.contents import LabelSource, SideFiles
from tests.families.compiled import Parsers, needs_compiler
from tests.families.planted import SIZE, Planted, evidence_of, f32, text_graph
from tests.support import noise

LOGITS = f32([-3, -1, -2])
ODDS = np.exp(LOGITS) / np.exp(LOGITS).sum()
ODD_NAMES = ('a "b" \\', "*/ ??/ $(x) 猫7", "c")
LINE = (32, 128)


def named(*heads):
    return SideFiles(given_labels=LabelSource("names.txt", "flag", (heads,)))


def vector_model(tmp_path, last, size=3, name="y"):
    text = f"""g (float[N,3,8,8] x) => (float[N,{size}] {name}) {{
        pooled = ReduceMean <axes = [2, 3], keepdims = 0> (x)
        z = MatMul(pooled, w)
        {name} = {last}
    }}"""
    return evidence_of(text_graph(tmp_path, text, w=noise(3, size)))


def test_logits_get_a_softmax_and_names_stand_on_one_line():
    reading, outputs = Planted({"logits": LOGITS[None, :, None]}).decoded()
    assert outputs["logits"] == pytest.approx(ODDS)
    assert (reading.task, reading.family.origin) == ("classification", "graph")
    assert reading.postprocessing.network_type == 1
    assert render_labels(reading) == "class_0;class_1;class_2\n"


@pytest.mark.parametrize(
    ("last", "added"),
    [("Softmax(z)", False), ("Sigmoid(z)", False), ("LogSoftmax(z)", True), ("Identity(z)", True)],
)
def test_probabilities_get_no_second_softmax(last, added, tmp_path):
    decoder = recognise(vector_model(tmp_path, last, 5)).decoder
    assert (decoder is not None and "added" in decoder.summary) == added


def test_each_head_has_its_own_activation_and_line():
    model = Planted({"a": LOGITS, "b": f32([0])}, side_files=named(("x", "y", "z"), ("on",)))
    reading, outputs = model.decoded()
    assert (outputs["a"], outputs["b"]) == (pytest.approx(ODDS), pytest.approx([0.5]))
    assert render_labels(reading) == "x;y;z\non\n"


@pytest.mark.parametrize(
    ("last", "size", "name", "task", "origin"),
    [
        ("LpNormalization(z)", 70, "y", "embedding", "graph"),
        ("Identity(z)", 70, "features", "embedding", "graph"),
        ("Identity(z)", 512, "y", "embedding", "assumed"),
        ("Identity(z)", 512, "logits", "classification", "graph"),
        ("Softmax(z)", 512, "y", "classification", "graph"),
        ("Identity(z)", 1000, "y", "classification", "assumed"),
    ],
)
def test_a_vector_is_never_refused(last, size, name, task, origin, tmp_path):
    reading = recognise(vector_model(tmp_path, last, size, name))
    assert (reading.task, reading.family.origin) == (task, origin)


def test_the_task_flag_settles_a_vector():
    assert Planted({"y": noise(512)}).read(task="classification").classes == 512
    post = Planted({"y": LOGITS}).read(task="embedding").postprocessing
    assert (post.network_type, post.properties) == (100, {"output-tensor-meta": 1})


@pytest.mark.parametrize(
    "shapes",
    [[(3, *SIZE)], [(3, 192, 320)], [(1, *SIZE)], [(512, 3, 5)], [(7, 5)], [(5,), (2, 3, 4)]],
)
def test_an_unknown_model_gives_raw_tensors(shapes):
    model = Planted({f"y{number}": noise(*shape) for number, shape in enumerate(shapes)})
    reading = model.read()
    assert (reading.task, reading.postprocessing.network_type, reading.decoder) == (
        "raw",
        100,
        None,
    )
    assert "raw tensors" in reading.notes[0]
    assert model.identify().task is None


def test_raw_tensors_become_float32_arrays():
    _, outputs = Planted({"a": np.int64(7), "b": np.array([[True, False]] * 2)}).decoded()
    assert {name: (array.dtype.name, array.tolist()) for name, array in outputs.items()} == {
        "a": ("float32", [7]),
        "b": ("float32", [[1, 0], [1, 0]]),
    }


def regions(height, width):
    ids = np.zeros((height, width), np.int64)
    ids[: height // 2, width // 2 :], ids[height // 2 :] = 1, 3
    return ids


def plane_logits(ids):
    """All negative, which the built-in parser would report as no class."""
    return f32(np.eye(4)[ids].transpose(2, 0, 1) * 5 - 9)


SMALL = regions(24, 40)
MAPS = {
    "planes": Planted({"logits": plane_logits(SMALL)}),
    "interleaved": Planted({"y": plane_logits(SMALL).transpose(1, 2, 0)}),
    "ids": Planted({"y": SMALL}, side_files=named(tuple("abcd"))),
}


@pytest.mark.parametrize("opset", [11, 13])
@pytest.mark.parametrize(("release", "size"), [("6.3", (24, 40)), ("8.0", SIZE)])
@pytest.mark.parametrize("name", MAPS)
def test_a_map_becomes_planes_of_the_size_that_the_release_reads(name, release, size, opset):
    reading, outputs = MAPS[name].decoded(release=release, opset=opset)
    (planes,) = outputs.values()
    post = reading.postprocessing
    assert (post.network_type, post.properties["num-detected-classes"]) == (2, 4)
    assert np.array_equal(planes.argmax(axis=0), regions(*size))
    assert planes.sum(axis=0) == pytest.approx(np.ones(size), abs=1e-5)


@pytest.mark.parametrize("name", MAPS)
def test_planes_too_large_to_copy_become_class_ids(name, monkeypatch):
    monkeypatch.setattr("dsgen.decoding.routing._MOST_PLANE_VALUES", 1000)
    reading, outputs = MAPS[name].decoded()
    assert reading.postprocessing.summary == "the stock PeopleSemSegNet parser"
    assert np.array_equal(outputs["argmax_1"], regions(*SIZE)[..., None])


def test_the_graph_tells_a_label_maps_classes(tmp_path):
    text = """g (float[N,3,8,12] x) => (uint8[N,8,12] y) {
        z = Conv(x, w)
        ids = ArgMax <axis = 1, keepdims = 0> (z)
        y = Cast <to = 2> (ids)
    }"""
    assert recognise(evidence_of(text_graph(tmp_path, text, w=noise(5, 3, 1, 1)))).classes == 5
    with pytest.raises(DsgenError, match="--labels"):
        Planted({"y": SMALL}).read(engine=True)


def test_an_old_release_cannot_read_an_engines_label_map():
    with pytest.raises(DsgenError, match="--task raw"):
        MAPS["ids"].read(engine=True, release="6.3")
    post = MAPS["interleaved"].read(engine=True, release="6.3").postprocessing
    assert (post.generated, post.properties["segmentation-output-order"]) == (None, 1)


def steps(ids, symbols):
    return f32(np.eye(symbols)[ids] * 20 - 30)


ALPHABET = 'ab;"猫cdefgh'
TEXTS = {
    "ctc": (Planted({"y": steps([0, 11, 11, 0, 11, 12, 2, 0], 37)}, size=LINE), "aab1"),
    "ppocr": (
        Planted(
            {"y": steps([3, 4, 12, 5, 5, 0], 13)},
            metadata={"character": "\n".join(ALPHABET)},
            size=LINE,
        ),
        ';" 猫',
    ),
    "lprnet": (
        Planted(
            {"tf_op_layer_ArgMax": np.int32([35, 0, 0, 35, 24]), "max": np.ones(5, np.float32)},
            size=LINE,
        ),
        "0P",
    ),
}


@pytest.fixture(scope="module")
def parse(tmp_path_factory):
    classifier = Planted({'lo"gits\\logit': LOGITS}, side_files=named(ODD_NAMES))
    engines = {"classifier": classifier, **MAPS, **{n: model for n, (model, _) in TEXTS.items()}}
    cases = {(n, True): (model.read(engine=True), model.outputs) for n, model in engines.items()}
    cases |= {(name, False): model.decoded() for name, (model, _) in TEXTS.items()}
    readings = {key: reading for key, (reading, _) in cases.items()}
    parsers = Parsers(tmp_path_factory.mktemp("parsers"), readings)
    return lambda *key: (readings[key], parsers.parse(key, cases[key][1], SIZE))


@needs_compiler
@pytest.mark.parametrize("engine", [False, True])
@pytest.mark.parametrize("family", TEXTS)
def test_text_merges_repeats_and_drops_blanks(family, engine, parse):
    reading, (found,) = parse(family, engine)
    assert (reading.family.value, reading.postprocessing.network_type) == (family, 1)
    assert (found.label, found.score) == (TEXTS[family][1], pytest.approx(1, abs=1e-3))


def test_an_alphabet_stays_whole_in_the_label_file():
    names = render_labels(TEXTS["ppocr"][0].read()).removesuffix("\n").split(";")
    assert names == ["<blank>", "a", "b", "<semicolon>", *ALPHABET[3:], "<space>"]


@needs_compiler
def test_an_engines_logits_get_their_softmax_in_the_parser(parse):
    _, (found,) = parse("classifier", True)
    assert (found.class_id, found.label, found.score) == (1, ODD_NAMES[1], pytest.approx(ODDS[1]))


@needs_compiler
@pytest.mark.parametrize("name", MAPS)
def test_an_engines_map_is_enlarged_by_the_parser(name, parse):
    assert np.array_equal(parse(name, True)[1], regions(*SIZE))
