"""The doctor's last links: deepstream-app runs, finds the predicted objects, and keeps up."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageOps

from dsgen.deepstream.app.config import AppConfig
from dsgen.deepstream.infer.config import InferConfig
from dsgen.deepstream.vocabulary import NetworkMode
from dsgen.diagnosis.application import Run, frame_size, run_application
from dsgen.diagnosis.objects import Found, Tolerance, compare, read_dump
from dsgen.diagnosis.report import Check
from dsgen.diagnosis.try_engine import Bench
from dsgen.diagnosis.video import as_decoded, video_size, write_video
from dsgen.emulation.loading import load_chain
from dsgen.engine.verdict import first_error
from dsgen.errors import DsgenError

_SHORT, _LONG = 10, 200_000
"""Frames of the video for the objects, and of that for the speed."""
_BRING_A_PICTURE = "name a picture that shows what the model detects, with --picture"
_LOOK_AROUND_THE_ENGINE = (
    "if the outputs passed, the fault is in the scaling, the parser or the labels: "
    "run `dsgen validate`, and compile the parser again"
)


@dataclass(frozen=True)
class _Prediction:
    name: str
    frame: Image.Image
    objects: tuple[Found, ...] = ()
    refusal: DsgenError | None = None


@dataclass(frozen=True)
class AppTrial:
    program: str
    app: AppConfig
    primary: InferConfig
    bench: Bench
    may_build: bool
    """An engine is missing that only nvinfer can build."""

    def checks(self, pictures: Mapping[str, Image.Image], fps: float) -> Iterator[Check]:
        """It ends at a run that fails."""
        with tempfile.TemporaryDirectory(prefix="dsgen-") as name:
            video, dump = Path(name, "test.h264"), Path(name, "kitti")
            dump.mkdir()
            expected = self._prediction(pictures)
            self.bench.progress(f"running deepstream-app on {expected.name}")
            write_video(expected.frame, _SHORT, video)
            run, count = self._run(video, dump), self.app.source_count or 1
            frames = read_dump(dump)
            if failure := self._failure("application", run):
                yield failure
                return
            if len(frames) < count:
                detail = f"only {len(frames)} of {count} sources gave a frame"
                yield self.bench.failure("application", detail, "read its log", run.log)
                return
            yield Check("application", "passed", self._about(count))
            if self.primary.finds_objects:
                yield self._objects(expected, frames)
            self.bench.progress("measuring the frames a second")
            write_video(expected.frame, _LONG, video)
            run = self._run(video, None)
            yield self._failure("speed", run) or _speed(run.rate, fps, count)

    @property
    def _tolerance(self) -> Tolerance:
        classes = None, *self.primary.class_settings
        thresholds = (self.primary.class_value(n, "pre-cluster-threshold") for n in classes)
        is_coarse = self.primary["network-mode"] in (NetworkMode.INT8, NetworkMode.BEST)
        return Tolerance(min(thresholds), 0.2 if is_coarse else 0.1)

    def _run(self, video: Path, dump: Path | None) -> Run:
        seconds = self.bench.seconds if dump else min(self.bench.seconds, 300)
        return run_application(self.program, self.app, video, dump, seconds, self.may_build)

    def _failure(self, name: str, run: Run) -> Check | None:
        if run.rebuilds and not self.may_build:
            detail = "nvinfer does not take an engine, and began to build its own"
            return self.bench.failure(name, detail, "run `dsgen validate`", run.log)
        if run.succeeded:
            return None
        errors = [line for line in run.lines if "ERROR" in line or "[E]" in line]
        detail = f"deepstream-app failed: {first_error(next(iter(errors), run.log))}"
        return self.bench.failure(name, detail, "read its log", run.log)

    def _about(self, count: int) -> str:
        detail = f"deepstream-app ran with {count} source{'s' * (count > 1)}, without a window"
        if not self.primary.finds_objects:
            return f"{detail}; it writes out only a detector's results, so none were compared"
        if self.app.secondaries:
            return f"{detail}; it writes out only the primary's results"
        return detail

    def _prediction(self, pictures: Mapping[str, Image.Image]) -> _Prediction:
        """For the first picture that shows an object beyond doubt, else for the first of all."""
        size, tried = frame_size(self.app), []
        config = self.app.source if self.primary["input-tensor-from-meta"] else self.primary.source
        for name, picture in pictures.items():
            frame = ImageOps.pad(picture, video_size(*size), Image.Resampling.BILINEAR)
            if not self.primary.finds_objects:
                return _Prediction(name, frame)
            self.bench.progress(f"previewing {name}")
            try:
                chain = load_chain(config.path, str(self.app.release), 0)
                seen = chain.run(as_decoded(frame).resize(size)).objects
            except DsgenError as error:
                return _Prediction(name, frame, refusal=error)
            objects = tuple(Found(each.label or "", each.box, each.confidence) for each in seen)
            tried.append(_Prediction(name, frame, objects))
            if any(map(self._tolerance.is_firm, objects)):
                return tried[-1]
        return tried[0]

    def _objects(
        self, expected: _Prediction, frames: Mapping[int, Sequence[tuple[Found, ...]]]
    ) -> Check:
        if error := expected.refusal:
            return Check("objects", "not run", f"no prediction: {error.cause}", error.help)
        matched = []
        whole = f"the {len(expected.objects)} objects that preview finds in {expected.name}"
        for source, own in frames.items():
            # With `interval`, some frames have no objects.
            for seen in set(filter(None, own)) or {()}:
                agreement = compare(expected.objects, seen, self._tolerance)
                matched.append(agreement.matched)
                if not agreement.holds:
                    faults = [f"lacks {each}" for each in agreement.missing[:2]]
                    faults += [f"also has {each}" for each in agreement.extra[:2]]
                    detail = f"source {source} has {agreement.matched} of {whole}"
                    detail += "".join(f"; it {fault}" for fault in faults)
                    return Check("objects", "failed", detail, _LOOK_AROUND_THE_ENGINE)
        if not any(map(self._tolerance.is_firm, expected.objects)):
            detail = f"neither side finds a clear object in {expected.name}, so no box was compared"
            return Check("objects", "not run", detail, _BRING_A_PICTURE)
        return Check("objects", "passed", f"each source has {min(matched)} of {whole}")


def _speed(rate: float | None, needed: float, count: int) -> Check:
    if rate is None:
        return Check("speed", "not run", "deepstream-app printed no frame rate")
    each = f" for each of {count} sources" if count > 1 else ""
    detail = f"{rate:.0f} frames a second{each}, on a still picture; {needed:g} are needed"
    if rate >= needed:
        return Check("speed", "passed", detail)
    remedy = "use fewer sources, a smaller model, int8 or `interval`; --fps sets what is needed"
    return Check("speed", "failed", detail, remedy)
