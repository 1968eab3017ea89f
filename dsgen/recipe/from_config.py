"""The section of a recipe that says what an nvinfer config says."""

from collections.abc import Collection, Sequence

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.infer.keys import KEYS
from dsgen.deepstream.syntax.values import text_of
from dsgen.recipe.key_table import OWNED, PLACE_KEYS, ROWS, THRESHOLD_KEYS, levels_of
from dsgen.recipe.passthrough import EVERY_FRAME
from dsgen.recipe.text import Tree


def stated(config: InferConfig) -> list[str]:
    return [*config.settings, *config.class_settings.get(None, {})]


def model_keys(
    config: InferConfig,
    names: Collection[str],
    as_is: bool = False,
    in_graph: Sequence[float] | None = None,
) -> tuple[Tree, list[str]]:
    """The section that gives these keys the config's values, and the keys that none can.

    `in_graph` are the factors for each channel that the config's model has built in.
    """
    section: Tree = {}
    passed, left = {}, []
    for name in names:
        value = config.in_force(name)
        is_owned = name in (PLACE_KEYS if as_is else OWNED)
        if not is_owned or (name, str(value)) == EVERY_FRAME:
            if value in (None, (), "") or KEYS[name].fault(text_of(value), config.release):
                left.append(name)  # a default that cannot be written
            else:
                passed[name] = text_of(value)
        elif (keys := _own_words(config, name, in_graph)) is not None:
            section |= keys
        else:
            left.append(name)
    return {**section, "nvinfer": passed}, left


def class_sections(config: InferConfig, as_is: bool) -> Tree | None:
    """None where only a model that is taken as it is can have these keys for single classes."""
    own = {
        str(number): {name: text_of(setting.value) for name, setting in keys.items()}
        for number, keys in config.class_settings.items()
        if number is not None and keys
    }
    if as_is:
        return {"class_attrs": own}
    if any(list(keys) != ["pre-cluster-threshold"] for keys in own.values()):
        return None
    return {"thresholds": {name: keys["pre-cluster-threshold"] for name, keys in own.items()}}


def _own_words(config: InferConfig, name: str, in_graph: Sequence[float] | None) -> Tree | None:
    row = OWNED[name]
    if row is ROWS["threshold"] and name != THRESHOLD_KEYS.get(config.network_type):
        return None
    values = levels_of(config, in_graph) if row is ROWS["levels"] else row.read(config)
    given = (item for item in (values or {}).items() if item[1] is not None)
    return None if values is None else {k: text_of(v).replace(";", ", ") for k, v in given}
