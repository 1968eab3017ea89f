"""DS21x: values that are valid one by one, but useless or fatal together."""

import re
from collections.abc import Iterator

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.infer.keys import BUILD_LISTS
from dsgen.deepstream.syntax.document import quoted
from dsgen.deepstream.vocabulary import ClusterMode, NetworkType
from dsgen.findings import Finding
from dsgen.validation.subject import Subject

_SIZE_LIMITS = (
    ("input-object-min-width", "input-object-max-width"),
    ("input-object-min-height", "input-object-max-height"),
)


def unique_id(subject: Subject) -> Iterator[Finding]:
    if subject.config["gie-unique-id"] == 0:
        message = "nvinfer does not start without a `gie-unique-id` above 0"
        help = "add `gie-unique-id=1`"
        if subject.instance.element is None:
            help += "; if an application sets it, validate its config, or pass `--ignore DS210`"
        yield subject.config.at("gie-unique-id").error("DS210", message, help)


def keys_without_effect(subject: Subject) -> Iterator[Finding]:
    for key, reason, help in _idle_keys(subject.config):
        yield subject.config.at(key).warning("DS211", f"`{key}` has no effect {reason}", help)
    config = subject.config
    if config.cluster_mode == ClusterMode.NONE:
        for group in config.class_settings.values():
            if (setting := group.get("post-cluster-threshold")) and setting.value:
                message = "`post-cluster-threshold` is not applied in `cluster-mode=4`"
                yield setting.at.warning("DS211", message, "use `pre-cluster-threshold`")


def _idle_keys(config: InferConfig) -> Iterator[tuple[str, str, str]]:
    is_secondary = config["process-mode"] == 2
    if config["symmetric-padding"] and not config["maintain-aspect-ratio"]:
        help = "remove it; only for a model trained with padding, set `maintain-aspect-ratio=1`"
        yield "symmetric-padding", "while frames are stretched", help
    if config["classifier-async-mode"] and not (
        is_secondary and config.network_type == NetworkType.CLASSIFIER
    ):
        yield "classifier-async-mode", "except in a secondary classifier", "remove it"
    if config["offsets"] and "mean-file" in config:
        yield "offsets", "beside `mean-file`", "remove it"
    classes, is_fed = config["operate-on-class-ids"], config["input-tensor-from-meta"]
    has_parent = config["operate-on-gie-id"] != -1
    if (has_parent or classes) and not is_secondary and not is_fed:
        hiding = ", and hide classes with `filter-out-class-ids`" * bool(classes)
        help = f"remove it{hiding}; only for a secondary, set `process-mode=2`"
        yield "operate-on-gie-id" if has_parent else "operate-on-class-ids", "on whole frames", help
    if is_secondary and config["interval"] and not is_fed:
        yield "interval", "on objects", "use `secondary-reinfer-interval`, with a tracker"
    if "engine-create-func-name" in config and "custom-lib-path" not in config:
        help = "remove it; only if its library is to build the engine, name that"
        yield "engine-create-func-name", "without `custom-lib-path`", help


def limits_that_keep_nothing(subject: Subject) -> Iterator[Finding]:
    config = subject.config
    # One class may be hidden on purpose, so only what holds for all of them is judged.
    own_groups = [group for number, group in config.class_settings.items() if number is not None]
    for key, setting in config.class_settings.get(None, {}).items():
        value = config.class_value(None, key)
        if any(key in group for group in own_groups):
            continue
        if key == "topk" and value == 0:
            help = "remove the key to keep every box"
            yield setting.at.error("DS212", "`topk` is 0, which keeps no box", help)
        elif key.endswith("-cluster-threshold") and value >= 1:
            message = f"`{key}` is {value:g}, which scores from 0 to 1 do not pass"
            yield setting.at.warning("DS212", message, "give a fraction, such as 0.25")
        elif key.startswith("detected-max-"):
            low = key.replace("max", "min")
            if 0 < value < config.class_value(None, low) and not any(low in g for g in own_groups):
                message = f"`{key}` is below `{low}`, so no box is kept"
                yield setting.at.error("DS212", message, "correct one of them")
    classes, hidden = config["num-detected-classes"], set(config["filter-out-class-ids"])
    if config.finds_objects and 0 < classes <= len(hidden) and hidden >= set(range(classes)):
        message, help = "every class is filtered out", "list the classes to hide, not those to keep"
        yield config.at("filter-out-class-ids").warning("DS212", message, help)
    own_id = config["gie-unique-id"]
    is_alone = subject.instance.element is None  # an application's ids are judged together
    if is_alone and config["process-mode"] == 2 and config["operate-on-gie-id"] == own_id > 0:
        message = "the secondary waits for objects with its own `gie-unique-id`"
        yield config.at("operate-on-gie-id").warning("DS212", message, "give the detector's id")
    key = "classifier-threshold"
    if config.network_type == NetworkType.CLASSIFIER and config[key] >= 1:
        message = f"`{key}` is {config[key]:g}, which no probability exceeds"
        yield config.at(key).warning("DS212", message, "give a fraction, such as 0.5")
    for low, high in _SIZE_LIMITS:
        if config["process-mode"] == 2 and 0 < config[high] < config[low]:
            message = f"`{high}` is below `{low}`, so no object is inferred"
            yield config.at(high).error("DS212", message, "correct one of them")


def build_lists(subject: Subject) -> Iterator[Finding]:
    """Read only for a build, so a loaded engine hides the fault."""
    for key, (form, ending) in BUILD_LISTS.items():
        name = ".*" if subject.release.allows_colons_in_layer_names else "[^:]*"
        for item in subject.config[key]:
            if not re.fullmatch(rf"{name}:{ending}\s*", item, re.S):
                message = f"{quoted(item)} is not `{form}`, so a build fails"
                help = f"end each item with {ending}"
                yield subject.config.at(key).fault(
                    not subject.loaded_engine, "DS213", message, help
                )
                break
