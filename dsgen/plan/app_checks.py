"""Whether the release's deepstream-app, and the elements that it starts, can do what is asked."""

from collections.abc import Iterator

from dsgen.deepstream.app.keys import SECONDARY, kind_of_group
from dsgen.deepstream.releases import Release
from dsgen.errors import DsgenError
from dsgen.plan.model import Plan
from dsgen.plan.pipeline import Pipeline
from dsgen.recipe.broker import Broker
from dsgen.recipe.problems import Problems
from dsgen.recipe.values import Recipe


def check_release(recipe: Recipe, problems: Problems) -> None:
    """What shows without a model."""
    release = recipe.release
    with problems.noting(("pipeline",), "config_format"):
        if recipe.config_format == "yaml" and not release.reads_yaml:
            cause = f"DeepStream {release} reads no YAML configs"
            raise DsgenError(cause, "use txt, or DeepStream 6.1 or later")
    with problems.noting(("pipeline",), "max_sources"):
        if (count := len(recipe.sources)) > recipe.batch:
            cause = f"there are {count} sources, and the most is set to {recipe.batch}"
            raise DsgenError(cause, "raise it; the engines are then built again")
    if recipe.broker:
        with problems.noting(("broker",), "url"):
            _check_broker(recipe.broker, release)


def _check_broker(broker: Broker, release: Release) -> None:
    if not release.sends_objects:
        raise DsgenError(
            f"deepstream-app {release} sends only events, which a program of your own must make",
            "use DeepStream 6.0 or later",
        )
    if broker.protocol == "mqtt" and not release.has_mqtt:
        help = "use kafka, amqp or redis, or DeepStream 6.3 or later"
        raise DsgenError(f"DeepStream {release} has no MQTT adapter", help)
    if broker.protocol == "redis" and broker.password and not release.has_redis_password:
        cause = f"the Redis adapter of DeepStream {release} is not known to send a password"
        raise DsgenError(cause, "leave it out, or use DeepStream 8.0 or later")


def check_feeding(plan: Plan, primary_id: int) -> None:
    """Refuses what nvdspreprocess, or deepstream-app's way to it, would get wrong."""
    release = plan.release
    if not release.takes_tensor_meta:
        cause = f"DeepStream {release} has no nvdspreprocess"
        raise DsgenError(cause, "use DeepStream 6.0 or later", option="deepstream")
    if plan.model.interval and (plan.parent_id or not release.preprocess_has_interval):
        raise DsgenError(
            "nvinfer skips nothing that nvdspreprocess gives it",
            "remove `interval`; from DeepStream 8.0 it works for the primary",
        )
    if plan.on_regions and plan.network.tensor_dims:
        cause = "the stock library of nvdspreprocess makes only pictures"
        raise DsgenError(cause, "remove `tensor` or [regions]")
    pads = plan.network.feed.resize != "stretch"
    if plan.on_regions and pads and not release.pads_regions:
        cause = f"nvdspreprocess {release} reports a padded region's offset wrongly"
        raise DsgenError(cause, "set `resize = stretch`, or use DeepStream 6.1 or later")
    if plan.parent_id not in (None, primary_id):
        cause = "deepstream-app prepares tensors only from the primary's objects"
        raise DsgenError(cause, "make the primary its `parent`")
    if plan.parent_id and (not release.preprocesses_objects or plan.config_format == "yaml"):
        cause = "deepstream-app prepares a secondary's tensors only from 6.2, and not with YAML"
        raise DsgenError(cause, "use txt configs, and DeepStream 6.2 or later")


def check_app_groups(pipeline: Pipeline, problems: Problems) -> None:
    for group, keys in pipeline.app_keys.items():
        for fault in _faults(pipeline, group):
            problems.add(("app", group), "", fault)
        reason, owned = _owned(pipeline, group)
        for key in (key for key in keys if key in owned.split()):
            problems.add_owned(("app", group), key, reason)


def _faults(pipeline: Pipeline, group: str) -> Iterator[str]:
    kind, is_listed = kind_of_group(group) or "", "source-list" in pipeline.app_keys
    number = group.removeprefix(kind)
    count = len(pipeline.gies) - 1 if kind == SECONDARY else len(pipeline.sources)
    if kind in (SECONDARY, "source", "dewarper") and number and int(number) >= count:
        what = "secondaries" if kind == SECONDARY else "sources"
        yield f"the number of {what} is {count}, and they are numbered from 0"
    if kind == "source" and number and is_listed:
        yield "beside [[source-list]], keys hold for all sources; use [[source]]"
    if kind == "source-attr-all" and not is_listed:
        yield "this is read only beside [[source-list]]; use [[source]] for all sources"
    if kind == "source-list" and not pipeline.release.has_multi_uri_source:
        yield f"deepstream-app {pipeline.release} cannot add sources while it runs; use [uris]"
    if kind == "source-list" and len({gie.batch for gie in pipeline.gies[1:]}) > 1:
        yield "deepstream-app then gives all secondaries one batch size; set the same `batch`"
    if kind == "tracker" and pipeline.tracker is None:
        yield "there is no tracker; remove `tracker = none`"
    needs_file = kind in ("nvds-analytics", "pre-process", "secondary-pre-process", "dewarper")
    keys = pipeline.app_keys[group]
    is_enabled = keys.get("enable") != "0" and not _owned(pipeline, group)[1]
    if needs_file and is_enabled and "config-file" not in keys:
        yield "this group needs a `config-file`"


def _owned(pipeline: Pipeline, group: str) -> tuple[str, str]:
    """The reason, and the keys, that another section of this recipe takes for itself."""
    if group == "tracker" and pipeline.tracker and pipeline.tracker.reid:
        return "it follows from [reid]", "ll-lib-file ll-config-file"
    if group == "nvds-analytics" and pipeline.analytics:
        return "it follows from [analytics]", "enable config-file"
    if group == "segvisual" and isinstance(pipeline.primary, Plan):
        return "it must match the primary's class map", "width height batch-size"
    names = ["pre-process", *(f"secondary-pre-process{i}" for i in range(len(pipeline.gies)))]
    for name, gie in zip(names, pipeline.gies, strict=False):
        if name == group and gie in pipeline.fed_plans:
            return "it follows from `tensor` or [regions]", "enable config-file operate-on-gie-id"
    return "", ""
