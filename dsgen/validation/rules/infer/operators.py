"""DS414 to DS416: what the release's TensorRT makes of the graph's operators."""

from collections.abc import Iterator

from dsgen.deepstream.releases import RELEASES, Release, Version, dotted
from dsgen.deepstream.vocabulary import NetworkMode
from dsgen.findings import Finding
from dsgen.model.ops import too_new
from dsgen.validation.subject import Subject

_OTHER_RUNTIMES = ("org.pytorch", "com.microsoft", "ai.onnx.ml", "mmdeploy", "mmcv", "Paddle")
_SPELT_OUT_IN = {"HardSwish": 13, "LayerNormalization": 16, "Mish": 17, "Gelu": 19}
"""Up to these opsets, exporters write them as simpler operators. Most others they refuse."""


def unparsed_operators(subject: Subject) -> Iterator[Finding]:
    graph, release = subject.onnx_graph, subject.release
    if graph is None or subject.loaded_engine:
        return
    # TensorRT takes a plugin of the operator's name in its place.
    plugins = " ".join(subject.exports or ())
    ops = frozenset(op for op in graph.ops if op not in plugins)
    possible = _tensorrts(release, subject)
    if lacking := too_new(ops, min(possible)):
        everywhere = too_new(ops, max(possible))
        version = dotted((max if everywhere else min)(possible)[:2])
        message = f"TensorRT {version} of DeepStream {release} cannot parse "
        message += ", ".join(everywhere or lacking)
        later = next((r for r in RELEASES if not too_new(ops, min(_tensorrts(r, subject)))), None)
        help = f"use DeepStream {later}, the first that builds this model, or " * bool(later)
        opset = min(_SPELT_OUT_IN.get(op, 0) for op in lacking)
        help += f"export it with opset {opset}" if opset else "export it without that operator"
        # dsgen warns of it when it writes a bundle, whose engine may be built elsewhere.
        yield subject.at_model.fault(
            everywhere and not subject.is_generated, "DS414", message, help
        )
    elif "custom-lib-path" not in subject.config and not graph.is_quantised:
        foreign = (node for node in graph.nodes if node.domain.startswith(_OTHER_RUNTIMES))
        if node := next(foreign, None):
            message = f"{node.op} is an operator of {node.domain}, for which no plugin is loaded"
            help = "export the model with standard operators, or set `custom-lib-path`"
            if node.op in graph.runtime_ops:
                help = f"{subject.rewrite_command()} writes it in standard operators"
            yield subject.at_model.warning("DS414", message, help)


def _tensorrts(release: Release, subject: Subject) -> list[Version]:
    versions = {"dgpu": release.dgpu_tensorrt, "jetson": release.jetson_tensorrt}
    return [version for name, version in versions.items() if subject.platform in (None, name)]


def foreign_quantisation(subject: Subject) -> Iterator[Finding]:
    if (graph := subject.onnx_graph) and not subject.loaded_engine:
        from dsgen.model.quantisation import unbuildable

        if why := unbuildable(graph):
            help = f"use the float model, or let {subject.generate_command()} restore it"
            yield subject.at_model.error("DS415", why, help)


def half_precision(subject: Subject) -> Iterator[Finding]:
    config, graph = subject.config, subject.onnx_graph
    mode = config["network-mode"]
    is_half = mode in (NetworkMode.FP16, NetworkMode.BEST) or config.precision() == "fp16"
    if graph is None or not is_half or config["strongly-typed"]:
        return
    from dsgen.model.half_precision import risks

    items = (item.rsplit(":", 2) for item in config["layer-device-precision"])
    kept = {item[0] for item in items if item[1:2] == ["fp32"]}
    if found := [risk for risk in risks(graph) if not kept.issuperset(risk.layers)]:
        places = f" ({len(found)} places)" if found[1:] else ""
        help = "keep those layers in FP32 with `layer-device-precision`, as "
        help += f"{subject.generate_command()} does, or set `network-mode=0`"
        if len(found[0].nodes) > 1:
            help += "; from opset 17 an exporter writes one safe node"
        yield config.at("network-mode").warning("DS416", found[0].reason + places, help)
