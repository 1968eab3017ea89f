"""DS60x: the functions that a config names, against its library and its network type."""

from collections.abc import Iterator

from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.parsers import PARSER_KEYS, PARSERS, STOCK_LIBRARY
from dsgen.deepstream.releases import INSTALL_ROOT, dotted
from dsgen.deepstream.syntax.document import quoted
from dsgen.deepstream.vocabulary import ClusterMode, NetworkType
from dsgen.errors import near_match
from dsgen.findings import Finding
from dsgen.validation.subject import Subject


def uses_stock_library(config: InferConfig) -> bool:
    path = config.file("custom-lib-path")
    return path is not None and path.name == STOCK_LIBRARY and path.is_relative_to(INSTALL_ROOT)


def exported_functions(subject: Subject) -> Iterator[Finding]:
    config = subject.config
    for key in (PARSER_KEYS.get(config.network_type), "engine-create-func-name"):
        name = config.function(key) if key else None
        if key is None or name is None:
            continue
        exports = subject.exports
        if exports is None and uses_stock_library(config):
            exports = frozenset(n for n, p in PARSERS.items() if p.ships_with(config.release))
        if exports is not None and name not in exports:
            is_needed = key != "engine-create-func-name" or not subject.loaded_engine
            message = f"the library does not export {quoted(name)}"
            yield config.at(key).fault(is_needed, "DS603", message, _what_it_has(name, exports))
        elif exports is None:
            yield from _against_sources(subject, key, name)


def _against_sources(subject: Subject, key: str, name: str) -> Iterator[Finding]:
    library, at = subject.config.file("custom-lib-path"), subject.config.at(key)
    if library is None or subject.presence("custom-lib-path") != "missing":
        return
    words = subject.disk.words_in_sources(library)
    if words and name not in words:
        message = f"the sources beside the library do not have {quoted(name)}"
        yield at.warning("DS603", message, _what_it_has(name, words))
    elif words and "extern" not in words:
        message = f'the sources have no `extern "C"`, so nvinfer cannot find {quoted(name)}'
        yield at.warning("DS603", message, "declare the function so")


def parser_of_another_type(subject: Subject) -> Iterator[Finding]:
    config, kind = subject.config, subject.config.network_type
    name, parser = config.parser_name, config.parser
    if parser and (own := parser.network_type) != kind:
        message = f"`{name}` is a parser for `network-type={own.value}`, not {kind.value}"
        help = f"set that type, and name the parser in `{PARSER_KEYS[own]}`"
        # Others have given the names of DeepStream-Yolo's relatives to parsers of their own.
        is_borrowed = parser.since is None and own == NetworkType.INSTANCE_SEGMENTATION
        is_sure = parser.is_generated or not is_borrowed
        yield config.at(PARSER_KEYS[kind]).fault(is_sure, "DS605", message, help)
    for other, key in PARSER_KEYS.items():
        if other != kind and config[key] and not name and kind != NetworkType.INSTANCE_SEGMENTATION:
            message = f"`{key}` is ignored, since `network-type` is {kind.value}"
            help = f"remove it; only if that parser is to run, set `network-type={other.value}`"
            yield config.at(key).warning("DS605", message, help)


def instance_masks(subject: Subject) -> Iterator[Finding]:
    config = subject.config
    has_masks = config.network_type == NetworkType.INSTANCE_SEGMENTATION
    if (has_masks or config["output-instance-mask"]) and config["cluster-mode"] != ClusterMode.NONE:
        cause = "instance segmentation" if has_masks else "`output-instance-mask`"
        message = f"nvinfer does not start with {cause} unless `cluster-mode` is 4"
        help, edit = "set `cluster-mode=4`", subject.edit("cluster-mode", 4)
        if not has_masks:  # a detector would lose its NMS
            help, edit = f"remove {cause}; masks need `network-type=3` and `cluster-mode=4`", None
        yield config.at("cluster-mode").error("DS608", message, help, edit)
    if not has_masks:
        return
    key = PARSER_KEYS[config.network_type]
    if not config.parser_name:
        message = "instance segmentation has no built-in parser, and none is loaded"
        at = config.at("custom-lib-path" if config[key] else key)
        yield at.error("DS608", message, f"set both `custom-lib-path` and `{key}`")
    if not config["output-instance-mask"]:
        message = "the masks are computed but not attached to the objects"
        yield _to_switch_on(subject, "output-instance-mask", "DS608", message)


def outputs_out_of_reach(subject: Subject) -> Iterator[Finding]:
    config, name = subject.config, subject.config.parser_name
    if config.network_type == NetworkType.OTHER:
        if not (config["output-tensor-meta"] or config["raw-output-file-write"]):
            message = "`network-type=100` parses nothing, and the raw outputs are not passed on"
            yield _to_switch_on(subject, "output-tensor-meta", "DS612", message)
        return
    is_on_cpu = name is None or (name in PARSERS and not name.endswith("Cuda"))
    if config["disable-output-host-copy"] and is_on_cpu:
        message = "the outputs stay on the GPU, where this parser cannot read them"
        yield config.at("disable-output-host-copy").error("DS611", message, "remove the key")


def _to_switch_on(subject: Subject, key: str, code: str, message: str) -> Finding:
    """A 0 that is written out may be meant."""
    edit = None if key in subject.config else subject.edit(key, 1)
    return subject.config.at(key).warning(code, message, f"set `{key}=1`", edit)


def _what_it_has(name: str, exports: frozenset[str]) -> str:
    if any(f"{len(name)}{name}" in symbol for symbol in exports if symbol.startswith("_Z")):
        return 'it is there as a C++ function: declare it `extern "C"`'
    if name in PARSERS and (since := PARSERS[name].since):
        return f"NVIDIA's {STOCK_LIBRARY} has it from about DeepStream {dotted(since)} on"
    near = near_match(name[:200], (symbol for symbol in exports if not symbol.startswith("_")))
    if near and name not in PARSERS:
        return f"did you mean `{near}`?"
    return "name the library that has this function in `custom-lib-path`"
