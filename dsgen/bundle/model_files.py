"""Writing one model's bundle into a draft: model, texts, engine and manifest."""

import shutil
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from dsgen.bundle.publication import Publication
from dsgen.bundle.report import Bundle, EngineState
from dsgen.decision import Decision
from dsgen.deepstream.infer.read import infer_config
from dsgen.deepstream.reader import parse
from dsgen.deepstream.releases import Release
from dsgen.deepstream.syntax.document import Source
from dsgen.engine.backend import Backend, belongs_to, find_backend
from dsgen.engine.building import NoGpu, build_engine, is_up_to_date
from dsgen.engine.calibration import check_calibration
from dsgen.engine.fp16_check import TEST_NAME, stored_test
from dsgen.engine.from_config import build_job
from dsgen.engine.preflight import preflight
from dsgen.engine.request import BuildRequest
from dsgen.errors import DsgenError, concerning
from dsgen.manifest import Manifest
from dsgen.model.engine_file.header import copy_engine
from dsgen.model.onnx.write import write_graph
from dsgen.options import EngineMode
from dsgen.plan.gie import OwnModel
from dsgen.plan.model import CALIBRATION_NAME, LABELS_NAME, PICTURE_NAME, Plan
from dsgen.prepare.model import PreparedModel
from dsgen.render.build_script import SCRIPT_NAME, render_build_script
from dsgen.render.infer_config import render_infer_config, render_labels, render_own_config
from dsgen.render.parser import LIBRARY, render_parser


@dataclass(frozen=True)
class Builds:
    """Whether and with what engines are built in this run."""

    mode: EngineMode
    release: Release

    @cached_property
    def backend(self) -> Backend | str:
        """The back end, or why there is none."""
        if self.mode == "skip":
            return "--engine skip"
        found = find_backend(self.release)
        if found is None:
            return "TensorRT is not installed here"
        if not belongs_to(found, self.release):
            return f"DeepStream {self.release} cannot load what {found} builds"
        return found

    def check_possible(self) -> None:
        if self.mode == "require" and isinstance(self.backend, str):
            raise DsgenError(
                f"an engine is required, but {self.backend}",
                "run dsgen on the target, or use --engine auto and run build_engine.sh there",
            )


def write_model(plan: Plan, prepared: PreparedModel, out: Publication, builds: Builds) -> Bundle:
    """The manifest waits in `out` until the folder's other files are there too."""
    options = plan.model.options
    network, folder = plan.network, out.draft.path / plan.folder
    out.inputs += [*prepared.inputs, *filter(None, [options.calibration])]
    out.progress_of(plan.folder)("writing the model")
    _write_model(plan, prepared, out)
    is_unchanged = prepared.graph is None and plan.onnx_name and not plan.model.lost
    if is_unchanged and (out.folder / plan.folder / PICTURE_NAME).is_file():
        out.keep(plan.folder, PICTURE_NAME)
    else:
        from dsgen.engine.reference import made_up_picture

        made_up_picture().save(out.place(plan.folder, PICTURE_NAME), "PNG")
    if options.calibration:
        check_calibration(options.calibration)
        with concerning(options.calibration):
            shutil.copyfile(options.calibration, out.place(plan.folder, CALIBRATION_NAME))

    generated = network.spec.postprocessing.generated
    to_compile = [LIBRARY] if generated else []
    texts = {
        plan.config_name: render_infer_config(plan),
        LABELS_NAME: render_labels(network.spec),
    }
    for name, text in {**texts, **(render_parser(generated) if generated else {})}.items():
        out.write(plan.folder, name, text)
    with concerning(prepared.info.path):
        source = Source(folder / plan.config_name, texts[plan.config_name])
        config = infer_config(parse(source, plan.release), plan.release, {})
        # As `dsgen build` would ask, but a library on this machine must not change the files.
        request = replace(job.request, plugins=()) if (job := build_job(config)) else None
        if test := stored_test(config, job, out.folder / plan.folder) if job else "":
            out.write(plan.folder, TEST_NAME, test)
    script = render_build_script(folder, request, to_compile, bool(test))
    out.write(plan.folder, SCRIPT_NAME, script, executable=True)

    place, spec = out.folder / plan.folder, network.spec
    bundle = Bundle(
        folder=place,
        config=place / plan.config_name,
        engine=place / plan.engine_name,
        task=spec.task,
        classes=spec.classes,
        batch=plan.batch,
        parser=spec.postprocessing.summary,
        needs_compiling=bool(to_compile),
        changes=network.changes,
        proof=network.proof,
        decisions=plan.decisions,
        notes=plan.notes,
    )
    out.manifests[plan.folder] = _manifest(plan, prepared.manifest, to_compile)
    if request is None:
        return bundle
    with concerning(prepared.info.path):
        is_new = prepared.graph is not None
        return _with_engine(bundle, plan.folder, request, test, is_new, out, builds)


def write_own_model(own: OwnModel, out: Publication) -> Bundle:
    plan = {"model": None, "config": own.config_name, "batch": own.batch, "task": own.task}
    if not own.model.config:
        out.write(own.folder, own.config_name, render_own_config(own))
        out.manifests[own.folder] = Manifest(deepstream=str(own.release), plan=plan)
    return Bundle(
        folder=out.folder / own.folder,
        config=out.folder / own.config_path,
        engine=out.folder / (own.engine or own.folder),
        engine_note="the model is taken as it is",
        task=own.task,
        classes=own.config["num-detected-classes"] or None,
        batch=own.batch,
        parser=own.config.parser_name or "nvinfer's built-in parser",
        decisions={
            "deepstream": own.deepstream.shown(f"DeepStream {own.release}"),
            **dict.fromkeys(("family", "layout", "width, height"), Decision("as it is", "flag")),
        },
    )


def _write_model(plan: Plan, prepared: PreparedModel, out: Publication) -> None:
    if plan.onnx_name is None:
        copy_engine(prepared.info.path, out.place(plan.folder, plan.engine_name))
    elif prepared.graph:
        for path in write_graph(prepared.graph, out.place(plan.folder, plan.onnx_name)):
            out.claim(plan.folder, path.name)
    else:
        for name in out.model_files(plan.folder):
            out.keep(plan.folder, name)


def _with_engine(
    bundle: Bundle,
    part: str,
    request: BuildRequest,
    test: str,
    is_new: bool,
    out: Publication,
    builds: Builds,
) -> Bundle:
    backend, name = None if isinstance(builds.backend, str) else builds.backend, bundle.engine.name

    def told(state: EngineState, note: str, *notes: str) -> Bundle:
        return replace(bundle, engine_state=state, engine_note=note, notes=(*bundle.notes, *notes))

    record = out.earlier(part).engines.get(name)
    if is_up_to_date(replace(request, engine=bundle.engine), record, backend):
        out.draft.keep(str(bundle.engine.relative_to(out.folder)))
        return told("up to date", "built earlier from this model")
    reason, progress = str(builds.backend), out.progress_of(part)
    if backend:
        try:
            built = build_engine(request, backend, progress, test=test)
            out.manifests[part] = replace(out.manifests[part], engines={name: built.record})
            return told("built", f"with {backend}", *built.notes)
        except NoGpu as error:
            if builds.mode == "require":
                raise
            reason = error.cause
    if builds.mode == "skip" or not is_new:
        return told("not built", reason)
    progress("checking the model with TensorRT-RTX")
    checked = preflight(request, builds.release)
    return told("not built", reason, f"pre-flight {checked.status}: {checked.note}")


def _manifest(plan: Plan, known: Manifest, to_compile: list[str]) -> Manifest:
    network = plan.network
    return replace(
        known,
        deepstream=str(plan.release),
        plan={
            "model": plan.onnx_name,
            "engine": plan.engine_name,
            "config": plan.config_name,
            "input": {"name": network.input_name, "dims": list(plan.input_dims)},
            "batch": plan.batch,
            "precision": None if network.is_engine else plan.precision.value,
            "family": network.spec.family.value,
            "task": network.spec.task,
            "classes": network.spec.classes,
        },
        decisions=[{"name": name, **asdict(value)} for name, value in plan.decisions.items()],
        changes=list(network.changes),
        proof=asdict(network.proof) if network.proof else None,
        to_compile=to_compile,
        parser=network.spec.postprocessing.compiled_in,
    )
