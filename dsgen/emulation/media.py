"""Where the pictures of a preview come from, and where the drawn ones go."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from dsgen.disk.files import replacing, resolved
from dsgen.emulation.drawing import is_preview, save_preview
from dsgen.emulation.pictures import SUFFIXES, ahead, find_pictures, read_picture
from dsgen.errors import DsgenError, concerning
from dsgen.progress import Progress, counted

WRITTEN_VIDEOS = (".mp4", ".mkv", ".mov", ".m4v", ".avi")
VIDEOS = (
    *WRITTEN_VIDEOS,
    ".webm",
    ".ts",
    ".mpg",
    ".mpeg",
    ".flv",
    ".wmv",
    ".h264",
    ".h265",
    ".264",
)
_Saver = Callable[[Image.Image, Path, int], None]


def is_series(source: Path) -> bool:
    return source.is_dir() or source.suffix.lower() in VIDEOS


def pictures_of(
    source: Path, target: Path | None, notes: dict[str, None], progress: Progress
) -> Iterator[tuple[Path, Image.Image]]:
    def skip(path: Path, cause: str) -> None:
        notes[f"skipped {path}: {cause}"] = None

    if source.is_dir():
        drawn = target and resolved(target)
        paths = [path for path in find_pictures(source) if drawn not in resolved(path).parents]
        yield from ahead(read_picture, counted(paths, "pictures", progress), skip)
    elif is_series(source):
        from dsgen.emulation import video

        length, _ = video.length_and_rate(source)
        for frame in counted(video.read_frames(source), "frames", progress, length):
            yield source, frame
    else:
        yield source, read_picture(source)


@contextmanager
def saving(source: Path, target: Path | None, force: bool) -> Iterator[_Saver | None]:
    if target is None:
        yield None
    elif not is_series(source):
        if target.suffix.lower() != ".png" and not target.exists():
            raise DsgenError("the preview is a PNG", "give -o a name that ends in .png", target)
        _check_free(target, source, force, is_preview)
        yield lambda picture, path, index: _save(picture, target)
    elif target.suffix.lower() in WRITTEN_VIDEOS:
        from dsgen.emulation import video

        _check_free(target, source, force, video.is_preview)
        rate = None if source.is_dir() else video.length_and_rate(source)[1]
        with (
            concerning(target),
            replacing(target) as draft,
            video.writing(draft, target.suffix.lower(), rate) as add,
        ):
            yield lambda picture, path, index: add(picture)
    elif target.suffix.lower() in (*SUFFIXES, *VIDEOS) or resolved(target) == resolved(source):
        cause = "the frames cannot be written under this name"
        raise DsgenError(cause, "give -o a name that ends in .mp4, or a new folder", target)
    else:

        def save(picture: Image.Image, path: Path, index: int) -> None:
            name = path.relative_to(source) if source.is_dir() else Path(f"{index:06}")
            place = target / (name if name.suffix == ".png" else f"{name}.png")
            _check_free(place, path, force, is_preview)
            with concerning(place):
                place.parent.mkdir(parents=True, exist_ok=True)
            _save(picture, place)

        yield save


def _save(picture: Image.Image, path: Path) -> None:
    with concerning(path), replacing(path) as draft:
        save_preview(picture, draft)


def _check_free(output: Path, source: Path, force: bool, is_own: Callable[[Path], bool]) -> None:
    with concerning(output):
        if not output.exists():
            return
        if not output.is_file() or (source.exists() and output.samefile(source)):
            raise DsgenError("the preview cannot be written over this", "name a new file with -o")
        if not force and output.stat().st_size and not is_own(output):
            raise DsgenError("the file exists", "name another with -o, or pass --force")
