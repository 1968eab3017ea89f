"""The test video, and the readers and judges of what comes back."""

import av
import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from PIL import Image

from dsgen.diagnosis.objects import Found, Tolerance, compare, read_dump
from dsgen.diagnosis.video import as_decoded, video_size, write_video
from dsgen.graph.scenes import scene


@settings(max_examples=12)
@given(st.integers(8, 90), st.integers(8, 60), st.sampled_from([1, 2, 40]))
def test_ffmpeg_decodes_the_video_to_the_picture(tmp_path, across, down, count):
    picture = Image.fromarray(scene(2 * down, 2 * across))
    write_video(picture, count, tmp_path / "v.h264")
    with av.open(str(tmp_path / "v.h264")) as video:
        frames = list(video.decode(video=0))
        assert video.streams[0].codec_context.framerate == 30
    assert len(frames) == count and not any(frame.is_corrupt for frame in frames)
    decoded = np.asarray(frames[-1].to_image(), int)
    assert np.abs(decoded - np.asarray(as_decoded(picture))).max() <= 4
    assert np.abs(decoded - np.asarray(picture)).mean() < 6


def test_a_large_frame_shrinks_and_keeps_its_shape():
    assert video_size(1920, 1080) == (1920, 1080) and video_size(641, 481) == (640, 480)
    width, height = video_size(3840, 2160)
    assert width * height <= 1920 * 1088 and width / height == pytest.approx(16 / 9, abs=0.005)


@given(st.text(st.characters(exclude_characters="\n", codec="utf-8"), max_size=30))
def test_any_label_comes_through_the_dump(tmp_path, label):
    line = f"{label} 0.0 0 0.0 1.500000 2.0 30.0 40.0 0.0 0.0 0.0 0.0 0.0 0.0 0.0 0.750000\n"
    (tmp_path / "00_003_000000.txt").write_bytes(line.encode())
    assert read_dump(tmp_path) == {3: [(Found(label, (1.5, 2, 30, 40), 0.75),)]}


def test_only_what_is_near_the_threshold_may_come_and_go():
    car, faint = Found("car", (0, 0, 100, 100), 0.9), Found("car", (200, 0, 300, 90), 0.3)

    def holds(predicted, seen):
        return compare(predicted, seen, Tolerance(0.25, 0.1)).holds

    assert holds([car, faint], [Found("car", (3, 5, 104, 99), 0.85)]) and holds([car], [faint, car])
    assert not holds([car], [Found("bus", car.box, 0.9)])
    assert not holds([car], [Found("car", car.box, 0.4)])
    assert not holds([car], [car, car]) and not holds([], [car])
