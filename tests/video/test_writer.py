import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from midsag.core.errors import MidsagError
from midsag.core.timebase import MILLISECOND
from midsag.video.reader import measure_video_duration, read_video
from midsag.video.writer import write_video
from midsag.wire.messages import VideoFrame

IMAGE = np.full((31, 45, 3), (200, 100, 50), np.uint8)


@given(st.lists(st.integers(1, 900), min_size=1, max_size=12))
def test_uneven_times_and_colours_come_back(tmp_path_factory, gaps):
    path = tmp_path_factory.mktemp("video") / "a.mp4"
    *times, end = (np.cumsum([0, *gaps]) * MILLISECOND).tolist()
    write_video(path, (VideoFrame(time=t, image=IMAGE, end=end if t == times[-1] else None) for t in times))
    frames = list(read_video(path))
    assert [frame.time for frame in frames] == times
    assert frames[-1].end == measure_video_duration(path) == end
    assert np.abs(frames[-1].image[:31, :45].astype(int) - IMAGE).max() < 8


def test_a_failure_leaves_the_old_file(tmp_path):
    def generate_then_fail():
        yield VideoFrame(time=0, image=IMAGE)
        raise MidsagError("the source broke")

    path = tmp_path / "a.mp4"
    path.write_text("old")
    for frames in (generate_then_fail(), []):
        with pytest.raises(MidsagError):
            write_video(path, frames)
    assert [file.read_text("utf-8") for file in tmp_path.iterdir()] == ["old"]
