"""Runs the rules for the wiring, and for the other plugins' configs."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from dsgen.deepstream.reader import System
from dsgen.findings import Finding
from dsgen.validation.context import Context
from dsgen.validation.rules.plugins import analytics, converter, inferserver, preprocess, tracker
from dsgen.validation.rules.plugins.keys import check_plugin_keys
from dsgen.validation.rules.wiring import batches, devices, frames, order, programs
from dsgen.validation.subject import Subject
from dsgen.validation.wiring import Wiring

Rules = tuple[Callable[[Wiring], Iterable[Finding]], ...]
_FOR_PROGRAMS: Rules = (
    programs.files,
    programs.unknown_values,
    programs.property_names,
    programs.assembly,
    programs.addresses,
    programs.events,
    programs.added_objects,
    batches.no_muxer,
    frames.formats,
    frames.containers,
    frames.batches,
    frames.probed_pixels,
    order.repeated_ids,
    order.too_early,
)
RULES: Rules = (
    batches.muxer_batch,
    batches.muxer_size,
    batches.primary_batch,
    batches.frames_for_the_vic,
    devices.gpus,
    devices.decoders,
    devices.other_platform,
    order.parents,
    order.skipped_frames,
    order.untracked_objects,
    order.masks,
    order.shared_plugin,
    order.tensors,
    preprocess.preprocessors,
    tracker.libraries,
    tracker.models,
    analytics.areas,
    converter.sensors,
    inferserver.triton,
)


def check_pipeline(
    system: System, subjects: Sequence[Subject], context: Context
) -> Iterator[Finding]:
    for plugin in system.plugins:
        yield from plugin.findings
        yield from check_plugin_keys(plugin)
    wiring = Wiring(system, subjects, context)
    for rule in _FOR_PROGRAMS * wiring.topology.is_program + RULES:
        yield from rule(wiring)
