"""The config of nvdspreprocess, with the shape, name and batch of the model that it feeds."""

from dsgen.deepstream.releases import INSTALL_LINK
from dsgen.deepstream.vocabulary import ColorFormat
from dsgen.plan.model import Plan
from dsgen.plan.pipeline import FUNCTION_KEY, LIBRARY_KEY, Pipeline
from dsgen.recipe.key_table import keys_for
from dsgen.render.groups import KeyGroup, KeyLine, entries, overridden, render_groups

_STOCK_LIBRARY = f"{INSTALL_LINK}/lib/gst-plugins/libcustom2d_preprocess.so"
_PLACEHOLDER = "libcustom_preprocess.so"
_NCHW, _NHWC, _CUSTOM_ORDER = 0, 1, 2
_FLOAT32, _BILINEAR, _ON_GPU = 0, 1, 1
_SMALLEST_SIDE, _USUAL_SIDE = 16, 224


def render_preprocess(pipeline: Pipeline, plan: Plan) -> str:
    is_tensor = plan.network.tensor_dims is not None
    knows_objects = plan.release.preprocesses_objects
    keys = [
        *entries(
            enable=1,
            gpu_id=plan.gpu,
            target_unique_ids=plan.model.unique_id,
            process_on_frame=int(plan.parent_id is None) if knows_objects else None,
            operate_on_gie_id=plan.parent_id,
            tensor_name=plan.network.input_name,
            tensor_data_type=_FLOAT32,
            scaling_filter=_BILINEAR,
            scaling_pool_memory_type=0,
            scaling_pool_compute_hw=_ON_GPU,
        ),
        *(_tensor(plan) if is_tensor else _picture(plan)),
        KeyLine(FUNCTION_KEY, "CustomTensorPreparation"),
    ]
    given = plan.model.preprocess_keys
    known = {entry.key for entry in keys}
    for_library = {key: value for key, value in given.items() if key not in known}
    groups = [
        KeyGroup("property", overridden(keys, {k: v for k, v in given.items() if k in known})),
        KeyGroup("user-configs", overridden([] if is_tensor else _levels(plan), for_library)),
        KeyGroup("group-0", _sources(pipeline, plan)),
    ]
    header = [f"nvdspreprocess config for {plan.config_name}, written by dsgen."]
    if is_tensor:
        header += [
            "DeepStream has no library that makes this tensor, so you must supply one. It exports",
            "initLib, deInitLib and the function below, which fills the tensor for a batch.",
            "DeepStream's sources have an example in gst-nvdspreprocess/nvdspreprocess_lib.",
        ]
    return render_groups(header, groups, "txt")


def _tensor(plan: Plan) -> list[KeyLine]:
    sides = plan.input_dims[-2:]
    has_pictures = len(plan.input_dims) > 2 and min(sides) >= _SMALLEST_SIDE
    height, width = sides if has_pictures else (_USUAL_SIDE, _USUAL_SIDE)
    return [
        KeyLine("network-input-order", _CUSTOM_ORDER),
        KeyLine("network-input-shape", (plan.batch, *plan.input_dims)),
        KeyLine("processing-width", width, "your library gets the frames in this size and colour"),
        *entries(processing_height=height, network_color_format=ColorFormat.RGB),
        KeyLine("maintain-aspect-ratio", 0),
        KeyLine(LIBRARY_KEY, _PLACEHOLDER, "yours to supply"),
    ]


def _picture(plan: Plan) -> list[KeyLine]:
    network, (channels, height, width) = plan.network, plan.input_dims
    preprocessing, is_nhwc = network.spec.preprocessing, network.fed_layout == "NHWC"
    shape = (height, width, channels) if is_nhwc else (channels, height, width)
    fit = keys_for("resize", preprocessing.fed_resize)
    return entries(
        network_input_order=_NHWC if is_nhwc else _NCHW,
        network_input_shape=(plan.batch, *shape),
        processing_width=width,
        processing_height=height,
        network_color_format=ColorFormat[preprocessing.color.value.upper()],
        maintain_aspect_ratio=fit["maintain-aspect-ratio"],
        symmetric_padding=fit.get("symmetric-padding"),
        custom_lib_path=_STOCK_LIBRARY,
    )


def _levels(plan: Plan) -> list[KeyLine]:
    keys = keys_for("levels", plan.network.spec.levels.factor, plan.network.spec.levels.offsets)
    return entries(pixel_normalization_factor=keys["net-scale-factor"], offsets=keys.get("offsets"))


def _sources(pipeline: Pipeline, plan: Plan) -> list[KeyLine]:
    keys = entries(
        src_ids=range(len(pipeline.sources)),
        custom_input_transformation_function=(
            "CustomAsyncTransformation" if plan.on_regions else None
        ),
        interval=plan.model.interval or None,
    )
    if plan.parent_id:
        return keys + entries(process_on_all_objects=1, operate_on_class_ids=plan.class_ids or None)
    keys.append(KeyLine("process-on-roi", int(plan.on_regions)))
    for number, regions in sorted(pipeline.regions.items()):
        why = f"{pipeline.source_name(number)}: left, top, width and height of each region"
        keys.append(KeyLine(f"roi-params-src-{number}", [v for r in regions for v in r], why))
    return keys
