"""The plan for one model: batch, size, precision, classes and file names, decided once."""

from dataclasses import dataclass, replace

from dsgen.decision import Decision
from dsgen.deepstream.engine_names import EngineName, built_precision
from dsgen.deepstream.releases import RELEASES, Release
from dsgen.errors import DsgenError, a_few
from dsgen.options import ModelOptions, Precision
from dsgen.plan.engine_fit import check_engine_batch
from dsgen.plan.gie import Gie
from dsgen.plan.spec import Network
from dsgen.shapes import size_text

LABELS_NAME = "labels.txt"
PICTURE_NAME = "test_picture.png"
CALIBRATION_NAME = "calibration.cache"


@dataclass(frozen=True, kw_only=True)
class Plan(Gie):
    network: Network
    precision: Decision[Precision]

    @property
    def calibrated(self) -> bool:
        return self.model.options.calibration is not None

    @property
    def built_precision(self) -> str:
        return built_precision(self.precision.value, self.calibrated)

    @property
    def onnx_name(self) -> str | None:
        return None if self.network.is_engine else f"{self.network.name}.onnx"

    @property
    def engine_name(self) -> str:
        if self.onnx_name is None:
            return f"{self.network.name}.engine"
        device = self.gpu, self.model.options.dla
        return str(EngineName.of(self.onnx_name, self.batch, self.built_precision, *device))

    @property
    def input_dims(self) -> tuple[int, ...]:
        return self.network.tensor_dims or (self.network.channels, *self.network.feed.size)

    @property
    def fp32_layers(self) -> tuple[str, ...]:
        """Beside a calibration cache, what is not INT8 is FP32 anyway."""
        overflow, is_half = self.network.overflow, self.precision.value != "fp32"
        return overflow.layers if overflow and is_half and not self.calibrated else ()

    @property
    def notes(self) -> tuple[str, ...]:
        if not (self.fp32_layers and self.network.overflow):
            return self.network.notes
        note = f"{len(self.fp32_layers)} layers stay in FP32: {self.network.overflow.reason}"
        if self.release.takes_layer_precision_as_hint:
            note += "; run build_engine.sh, since nvinfer's own build takes that as a hint"
        return (*self.network.notes, note)

    @property
    def decisions(self) -> dict[str, Decision[str]]:
        """Each decision in words, under the name of the option that overrides it."""
        network, spec = self.network, self.network.spec
        height, width = network.size.value
        numbers = spec.preprocessing.normalisation
        names = [name for head in spec.labels.value for name in head if name]
        decisions = {
            "deepstream": self.deepstream.shown(f"DeepStream {self.release}"),
            "family": spec.family,
            "layout": network.layout,
            "width, height": network.size.shown(f"{width}x{height}"),
            "color": spec.preprocessing.color,
            "scale, mean, std": numbers.shown(str(numbers.value)),
            "resize": spec.preprocessing.resize,
            **({"labels": spec.labels.shown(a_few(names, 3))} if names else {}),
            **spec.assumptions,
        }
        if network.tensor_dims:
            decisions["layout"] = network.layout.shown("tensor")
            decisions["width, height"] = network.size.shown(size_text(network.tensor_dims))
            for name in ("color", "scale, mean, std", "resize"):
                del decisions[name]
        return decisions if network.is_engine else {**decisions, "precision": self.precision}


def plan_model(network: Network, place: Gie) -> Plan:
    """The plan, with every check that concerns this model alone."""
    options, release = place.model.options, place.release
    keys = {**network.spec.postprocessing.properties, **place.model.passed_through}
    place = replace(
        place,
        takes_tensor_meta=place.on_regions or network.tensor_dims is not None,
        has_tensor_outputs=bool(int(keys.get("output-tensor-meta", 0))),
    )
    check_engine_batch(network, place.batch, release)
    if options.dla is not None:
        _check_dla(network, options, place.batch, release)
    return Plan(
        **vars(place),
        network=_with_threshold(network, options.threshold),
        precision=_choose_precision(network, options, release),
    )


def check_has_dla(release: Release) -> None:
    if not release.has_dla:
        last = max(one for one in RELEASES if one.has_dla)
        cause = f"the TensorRT of DeepStream {release} supports no DLA"
        raise DsgenError(cause, f"use the GPU, or DeepStream {last} or older")


def _check_dla(network: Network, options: ModelOptions, batch: int, release: Release) -> None:
    check_has_dla(release)
    if network.quantised:
        cause = "a DLA takes INT8 only from a calibration cache, and the model has Q/DQ nodes"
        raise DsgenError(cause, "use the float model in fp16 or with --calibration, or the GPU")
    if options.precision == "fp32":
        raise DsgenError("a DLA has no FP32", "set `precision` to fp16 or int8")
    if batch > 1 and not release.fills_small_batches:
        cause = f"a DLA takes only whole batches, which DeepStream {release} does not fill up"
        raise DsgenError(cause, "use a batch of 1, or DeepStream 6.0 or later")


def _choose_precision(
    network: Network, options: ModelOptions, release: Release
) -> Decision[Precision]:
    if network.is_engine and options.calibration:
        raise DsgenError("an engine cannot be calibrated afterwards", "give the ONNX file")
    if options.calibration:
        if options.precision not in (None, "int8"):
            raise DsgenError(
                f"a calibration cache is for int8, not {options.precision}",
                "leave out --precision or --calibration",
                option="precision",
            )
        return Decision("int8", "flag")
    if options.precision == "int8" and not (network.quantised or network.is_engine):
        raise DsgenError(
            "INT8 needs ranges, and the model has no Q/DQ nodes",
            "give --pictures to calibrate on, or " * (not network.tensor_dims)
            + "give a cache with --calibration; or use fp16",
            option="calibration",
        )
    overflow = network.overflow if options.precision != "fp32" else None
    if overflow and (overflow.is_widespread or not release.builds_layers_in_fp32):
        if options.dla is not None:
            cause = f"a DLA has no FP32, which the model needs: {overflow.reason}"
            raise DsgenError(cause, "leave out --dla", option="dla")
        no_choice = "and this release cannot spare single layers"
        why = overflow.extent if overflow.is_widespread else no_choice
        return Decision("fp32", "graph", f"{overflow.reason}, {why}")
    if options.precision:
        return Decision(options.precision, "flag")
    return Decision("fp16", "assumed", "the default")


def _with_threshold(network: Network, threshold: float | None) -> Network:
    """Only the config holds the threshold, so another one needs no new model."""
    if threshold is None:
        return network
    parser = network.spec.postprocessing
    keys = {"pre-cluster-threshold"}
    if not network.finds_objects:  # for instance masks, the second is the masks' own cut-off
        keys = {"classifier-threshold", "segmentation-threshold"}
    if keys.isdisjoint({*parser.properties, *parser.class_attributes}):
        return network.noted("--threshold has no effect on this model")
    parser = replace(
        parser,
        properties={k: threshold if k in keys else v for k, v in parser.properties.items()},
        class_attributes={
            k: threshold if k in keys else v for k, v in parser.class_attributes.items()
        },
    )
    return replace(network, spec=replace(network.spec, postprocessing=parser))
