import cv2
import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

from midsag.core.coils import LIPS_AND_JAW, STANDARD, list_channels
from midsag.core.errors import MidsagError
from midsag.core.timebase import TICK
from midsag.face.tracker import MouthTracker, learn_reference
from midsag.synth.face import LIPS, render_face, render_video
from midsag.video.reader import read_video

SMALL = (320, 240)
CHANNELS = list_channels(STANDARD)


def generate_random_coils(count, channels, seed=0):
    return np.arange(count) / 25, np.random.default_rng(seed).normal(0, 2, (count, len(channels)))


def render_frames(times, coils, channels=CHANNELS, **options):
    return np.array(list(render_face(times, coils, channels, **{"seed": 0, "size": SMALL, **options})))


def test_the_tongue_leaves_no_trace():
    times, coils = generate_random_coils(5, CHANNELS)
    other = coils.copy()
    other[:, :6] *= -3
    assert np.array_equal(render_frames(times, coils), render_frames(times, other))


def test_the_seed_moves_the_head_and_the_light():
    times, coils = generate_random_coils(2, CHANNELS)
    assert np.abs(render_frames(times, coils).astype(int) - render_frames(times, coils, seed=1)).mean() > 5


def test_rest_makes_the_origin_irrelevant():
    times, coils = generate_random_coils(3, CHANNELS)
    rest = np.zeros(len(CHANNELS))
    frames = render_frames(times, coils, rest=rest).astype(int)
    assert np.abs(frames - render_frames(times, coils + 64, rest=rest + 64)).mean() < 0.001
    assert np.abs(frames - render_frames(times, coils + 3, rest=rest)).max() > 50


def test_a_loop_ends_where_it_began():
    first, middle, last = render_frames(np.array([0, 9, 20.0]), np.zeros((3, 4)), LIPS, loop_s=20).astype(int)
    assert np.abs(first - last).mean() < 3 < np.abs(first - middle).mean()


@pytest.mark.parametrize("size", [(640, 480), SMALL, (360, 288), (270, 480)])
def test_the_haar_cascade_finds_the_face(size):
    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    for seed in range(4):
        [image] = render_frames(*generate_random_coils(1, LIPS), LIPS, seed=seed, size=size)
        assert image.shape == (size[1], size[0], 3)
        assert len(cascade.detectMultiScale(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), minSize=(80, 80))) == 1


@pytest.mark.parametrize("channels", [LIPS, list_channels(LIPS_AND_JAW)])
def test_each_channel_can_be_read_from_the_tracked_mouth(channels):
    times, coils = generate_random_coils(500, channels)
    frames = render_frames(times, coils, channels)
    tracker = MouthTracker(learn_reference(frames))
    crops = np.array([tracker.track(frame).image.ravel() for frame in frames], float)
    read = RidgeCV(np.logspace(2, 6, 5)).fit(crops[:400], coils[:400]).predict(crops[400:])
    for channel, estimate, truth in zip(channels, read.T, coils[400:].T, strict=True):
        assert np.corrcoef(estimate, truth)[0, 1] > 0.9, channel


def test_video_has_a_frame_a_tick_whatever_the_coil_rate(tmp_path):
    times = np.arange(100) / 250
    render_video(tmp_path / "a.mp4", times, generate_random_coils(100, LIPS)[1], LIPS, seed=0, size=SMALL)
    assert [frame.time for frame in read_video(tmp_path / "a.mp4")] == [k * TICK for k in range(10)]


def test_coils_that_cannot_drive_a_face_are_refused():
    times, coils = generate_random_coils(3, LIPS)
    with pytest.raises(MidsagError, match="LL_x, LL_y"):
        render_frames(times, coils[:, :2], LIPS[:2])
    coils[1, 0] = np.nan
    with pytest.raises(MidsagError, match="missing samples"):
        render_frames(times, coils, LIPS)
