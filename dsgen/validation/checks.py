"""Runs the rules. A new rule is one function, listed here, and an entry in the manual."""

from collections.abc import Callable, Iterable, Iterator

from dsgen.findings import Finding
from dsgen.nvinfer.document import has_error
from dsgen.nvinfer.reader import Setup
from dsgen.validation import (
    engine_rules,
    file_rules,
    input_rules,
    label_rules,
    library_rules,
    output_rules,
    parser_rules,
    scaling_rules,
    segmentation_rules,
    value_rules,
)
from dsgen.validation.disk import Disk
from dsgen.validation.key_rules import check_keys
from dsgen.validation.stray_text import as_meant
from dsgen.validation.subject import Subject

RULES: tuple[Callable[[Subject], Iterable[Finding]], ...] = (
    value_rules.unique_id,
    value_rules.keys_without_effect,
    value_rules.limits_that_keep_nothing,
    value_rules.build_lists,
    file_rules.named_files,
    file_rules.unusable_files,
    engine_rules.something_to_run,
    engine_rules.refused_engine,
    engine_rules.precision_fall_back,
    engine_rules.engine_name,
    engine_rules.loaded_engine,
    engine_rules.stale_engine,
    input_rules.image_input,
    input_rules.input_type,
    input_rules.extra_inputs,
    input_rules.batch,
    input_rules.implicit_batch,
    output_rules.output_layout,
    output_rules.output_types,
    output_rules.output_names,
    library_rules.exported_functions,
    library_rules.parser_of_another_type,
    library_rules.instance_masks,
    library_rules.outputs_out_of_reach,
    parser_rules.parser_against_outputs,
    parser_rules.class_count,
    parser_rules.cluster_mode,
    parser_rules.stock_parser_quirks,
    parser_rules.raw_scores,
    segmentation_rules.built_in_segmentation,
    label_rules.labels,
    scaling_rules.scale_and_offsets,
    scaling_rules.mean_file,
)


def check_setup(setup: Setup, disk: Disk, release_is_guess: bool) -> list[Finding]:
    findings = list(_findings(setup, disk, release_is_guess))
    # That DeepStream is not installed is one cause, however many of its files are named.
    absent = [finding for finding in findings if finding.code == "DS302"]
    return [finding for finding in findings if finding.code != "DS302"] + absent[:1]


def _findings(setup: Setup, disk: Disk, release_is_guess: bool) -> Iterator[Finding]:
    """A file that DeepStream refuses is judged only as written, since its values are unsure."""
    app, subjects = setup.app, []
    app_is_read = app is None or not has_error(app.findings)
    for instance in setup.instances:
        yield from instance.own.findings
        yield from check_keys(instance.document, instance.own)
        if app_is_read and not has_error(instance.own.findings):
            config, strays = as_meant(instance.config, disk)
            subject = Subject(instance, config, disk, release_is_guess)
            refusals = list(file_rules.unresolvable_paths(subject))
            yield from strays + refusals
            if not refusals:
                subjects.append(subject)
                yield from (finding for rule in RULES for finding in rule(subject))
    if app is None:
        return
    from dsgen.validation import app_key_rules, chain_rules, source_rules

    yield from app.findings
    yield from app_key_rules.check_app_keys(app)
    if app_is_read:
        yield from app_key_rules.check_app_files(app, disk, release_is_guess)
        yield from source_rules.check_sources(app, subjects)
        yield from chain_rules.check_chain(app, subjects)
