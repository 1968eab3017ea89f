"""Runs the rules. A rule is one function, listed here or in `pipeline_checks`, and a manual."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from dsgen.deepstream.reader import System
from dsgen.deepstream.syntax.document import has_error
from dsgen.findings import Finding
from dsgen.validation.context import Context, platform_shown_by
from dsgen.validation.rules.infer import (
    engines,
    files,
    hardware,
    inputs,
    labels,
    libraries,
    operators,
    outputs,
    parsers,
    scaling,
    segmentation,
    values,
)
from dsgen.validation.rules.infer.keys import check_keys
from dsgen.validation.rules.infer.stray_text import as_meant
from dsgen.validation.subject import Subject

if TYPE_CHECKING:
    from dsgen.deepstream.app.config import AppConfig

RULES: tuple[Callable[[Subject], Iterable[Finding]], ...] = (
    values.unique_id,
    values.keys_without_effect,
    values.limits_that_keep_nothing,
    values.build_lists,
    hardware.jetson_only,
    hardware.small_objects,
    files.named_files,
    files.unusable_files,
    engines.something_to_run,
    engines.encrypted_model,
    engines.refused_engine,
    engines.precision_fall_back,
    engines.engine_name,
    engines.loaded_engine,
    engines.stale_engine,
    inputs.image_input,
    inputs.input_type,
    inputs.extra_inputs,
    inputs.batch,
    inputs.implicit_batch,
    operators.unparsed_operators,
    operators.foreign_quantisation,
    operators.half_precision,
    outputs.output_layout,
    outputs.output_types,
    outputs.output_names,
    libraries.exported_functions,
    libraries.parser_of_another_type,
    libraries.instance_masks,
    libraries.outputs_out_of_reach,
    parsers.parser_against_outputs,
    parsers.parser_without_outputs,
    parsers.class_count,
    parsers.cluster_mode,
    parsers.stock_parser_quirks,
    parsers.raw_scores,
    segmentation.built_in_segmentation,
    labels.labels,
    scaling.scale_and_offsets,
    scaling.preprocessing,
    scaling.mean_file,
)


_DEPEND_ON = {
    "batch-size": ("DS409", "DS412", "DS505"),
    "gie-unique-id": ("DS210",),
    "model-engine-file": ("DS401", "DS501", "DS505", "DS506", "DS507", "DS508", "DS509", "DS510"),
    "process-mode": ("DS211", "DS214"),
    "input-tensor-from-meta": ("DS402", "DS403", "DS406", "DS407", "DS408"),
    "output-tensor-meta": ("DS612", "DS704"),
    "output-instance-mask": ("DS608",),
}
"""The findings that a program may make untrue, by setting a key."""
_ECHOES = {
    "DS801": ("DS804", "DS805"),
    **dict.fromkeys(("DS803", "DS804"), ("DS804", "DS808", "DS811")),
    **dict.fromkeys(("DS807", "DS810"), ("DS805", "DS806")),
}
"""For a fault of an application, the findings on its wiring that would only follow from it."""


def check_system(system: System, context: Context) -> Iterator[Finding]:
    """A file that DeepStream refuses is judged only as written, since its values are unsure."""
    app, subjects = system.app, []
    platform = context.platform or platform_shown_by(system)
    app_is_read = app is None or not has_error(app.findings)
    for instance in system.instances:
        yield from instance.own.findings
        yield from check_keys(instance.document, instance.own)
        if app_is_read and not has_error(instance.own.findings):
            config, strays = as_meant(instance.config, context.disk)
            subject = Subject(instance, config, context, platform)
            refusals = list(files.unresolvable_paths(subject))
            yield from strays + refusals
            if not refusals:
                subjects.append(subject)
                yield from _of_subject(subject)
    faults = list(_of_app(app, subjects, context)) if app else []
    yield from faults
    if app_is_read and (system.topology or system.plugins):
        from dsgen.validation.pipeline_checks import check_pipeline  # one config needs none of it

        echoes = {code for fault in faults for code in _ECHOES.get(fault.code, ())}
        yield from (f for f in check_pipeline(system, subjects, context) if f.code not in echoes)


def _of_subject(subject: Subject) -> Iterator[Finding]:
    unsure = {code: key for key in subject.instance.unknown for code in _DEPEND_ON.get(key, ())}
    for finding in (finding for rule in RULES for finding in rule(subject)):
        if finding.code in unsure and finding.severity != "note":
            message = f"unless the program's `{unsure[finding.code]}` mends it, {finding.message}"
            yield replace(finding, severity="note", message=message, _edit=None)
        else:
            yield finding


def _of_app(app: "AppConfig", subjects: list[Subject], context: Context) -> Iterator[Finding]:
    from dsgen.validation.rules.app import chain, keys, sinks, sources

    yield from app.findings
    yield from keys.check_app_keys(app)
    if not has_error(app.findings):
        yield from keys.check_app_files(app, context.disk)
        yield from sources.check_sources(app)
        yield from sinks.check_sinks(app)
        yield from chain.check_chain(app, subjects)
