"""`dsgen preview`: what DeepStream would report for pictures or a video, computed on the CPU."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from dsgen.emulation.detection import Lack
from dsgen.emulation.drawing import draw
from dsgen.emulation.loading import load_chain
from dsgen.emulation.media import is_series, pictures_of, saving
from dsgen.emulation.pictures import NOTE
from dsgen.emulation.report import Preview, PreviewFrame
from dsgen.errors import DsgenError, concerning
from dsgen.options import StrPath
from dsgen.progress import Progress, silent

_MOST_NOTES = 30


def preview(
    config: StrPath,
    image: StrPath,
    output: StrPath | None = None,
    *,
    deepstream: str | None = None,
    force: bool = False,
    stream: int = 0,
    tensors: bool = False,
    on_frame: Callable[[PreviewFrame], None] | None = None,
    progress: Progress = silent,
) -> Preview:
    """Run an nvinfer config, or all models of an application, on a picture, a folder or a video.

    With `output`, the results are drawn into that PNG, folder or video. It replaces an earlier
    preview, and any other file only with `force`. `stream` is the number of the source whose lines
    and zones are drawn. With `tensors`, each tensor has its values. `on_frame` gets the frames of
    a folder or a video one by one, in the place of `Preview.frames`.
    """
    source, target = Path(image), None if output is None else Path(output)
    progress("loading the models")
    chain = load_chain(Path(config), deepstream, stream)
    notes = dict.fromkeys(chain.notes)
    frames: list[PreviewFrame] = []
    size = None
    with saving(source, target, force) as save:
        for index, (path, picture) in enumerate(pictures_of(source, target, notes, progress)):
            with concerning(chain.primary.config.path):
                shown = chain.run(picture, tensors)
            results = tuple(shown.objects), tuple(shown.segments), tuple(shown.tensors)
            frame, size = PreviewFrame(path, index, picture.size, *results), size or picture.size
            (on_frame if on_frame and is_series(source) else frames.append)(frame)
            own = [str(n) for n in shown.notes if not (isinstance(n, Lack) and is_series(source))]
            if len(notes) < _MOST_NOTES:
                notes.update(dict.fromkeys(filter(None, [picture.info.get(NOTE), *own])))
            if save:
                save(draw(picture, shown), path, index)
        if size is None:
            raise DsgenError("not one picture could be read", "check the files", source)
    result = Preview(
        chain.primary.config.path, chain.primary.parser, size, (), (), (), tuple(notes)
    )
    if is_series(source):
        return replace(result, frames=tuple(frames))
    (only,) = frames
    return replace(result, objects=only.objects, segments=only.segments, tensors=only.tensors)
