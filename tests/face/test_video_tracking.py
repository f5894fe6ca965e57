import cv2
import numpy as np
import pytest

from midsag.core.errors import MidsagError
from midsag.core.timebase import TICK
from midsag.face.preview import create_view
from midsag.face.tracker import MouthTracker
from midsag.face.video_tracking import track_video
from midsag.video.reader import read_video
from midsag.video.writer import write_video
from midsag.wire.messages import VideoFrame


def write_images(path, images):
    write_video(path, (VideoFrame(time=k * TICK, image=image) for k, image in enumerate(images)))
    return path


def test_the_summary_and_preview_show_where_the_face_was_lost(tmp_path, clip):
    video = write_images(tmp_path / "a.mp4", clip[:10] + [np.zeros_like(clip[0])] * 5 + clip[10:])
    summary = track_video(video, tmp_path / "preview.mp4")
    assert (summary.frames, summary.tracked, summary.seconds, summary.gaps) == (35, 30, 1.4, [(0.4, 0.6)])
    panels = [frame.image[:, 400:].mean() > 40 for frame in read_video(tmp_path / "preview.mp4")]
    assert panels == [True] * 10 + [False] * 5 + [True] * 20


def test_no_face_gives_one_message_and_no_preview(tmp_path, rendered_reference):
    video = write_images(tmp_path / "wall.mp4", [np.full((120, 160, 3), 90, np.uint8)] * 5)
    for reference in (None, rendered_reference):
        with pytest.raises(MidsagError, match=r"wall\.mp4: no face.*--region"):
            track_video(video, tmp_path / "preview.mp4", reference)
    assert list(tmp_path.iterdir()) == [video]


def test_the_preview_never_replaces_the_video(tmp_path, clip):
    video = write_images(tmp_path / "a.mp4", clip[:2])
    with pytest.raises(MidsagError, match="another name"):
        track_video(video, video)


def test_a_view_holds_a_small_picture_and_the_outline(clip, rendered_reference):
    frame = VideoFrame(time=7, image=clip[0])
    mouth = MouthTracker(rendered_reference).track(clip[0])
    view, empty = create_view(frame, mouth), create_view(frame, None)
    image = cv2.imdecode(np.frombuffer(view.camera, np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
    assert np.abs(image.astype(int) - cv2.resize(clip[0], (320, 240))).mean() < 5
    assert np.allclose(np.multiply(view.outline, (400, 300)), mouth.corners + 0.5)
    assert (view.time, view.valid, empty.valid, empty.outline) == (7, True, False, ())
