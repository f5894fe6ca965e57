import queue
import time

import cv2
import numpy as np
import pytest

from midsag.core.errors import MidsagError
from midsag.video import camera
from midsag.video.camera import Camera, list_cameras


class FakeCapture:
    """Gives a 720p picture for each blue level in `levels`, and is unplugged by None."""

    def __init__(self):
        self.levels = queue.Queue()
        self.released = False

    def isOpened(self):
        return True

    def set(self, *_):
        return True

    def grab(self):
        self.level = self.levels.get(timeout=10)
        return self.level is not None

    def retrieve(self):
        return True, np.full((720, 1280, 3), (self.level, 0, 0), np.uint8)

    def release(self):
        self.released = True


@pytest.fixture
def capture(monkeypatch):
    fake = FakeCapture()
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: fake)
    return fake


def test_only_the_newest_frame_is_given_and_unplugging_is_reported(capture):
    before = time.perf_counter_ns()
    with Camera("0") as device:
        assert device.read_frame(0.01) is None
        for level in (1, 2, 3, None):
            capture.levels.put(level)
        while not capture.released:
            time.sleep(0.01)
        stamp, image = device.read_frame(1)
        assert before < stamp < time.perf_counter_ns()
        assert image.shape == (360, 640, 3)
        assert image[0, 0].tolist() == [0, 0, 3]
        with pytest.raises(MidsagError, match="plugged in"):
            device.read_frame(10)


def test_a_busy_camera_is_reported(capture):
    capture.levels.put(None)
    with Camera(0) as device, pytest.raises(MidsagError, match="other programs"):
        device.read_frame(10)


@pytest.mark.parametrize("device", [97, "no-such-camera", "9" * 20])
def test_a_missing_camera_gives_one_message(device, capfd):
    with pytest.raises(MidsagError, match="midsag devices"), Camera(device, timeout_s=0):
        pass
    assert capfd.readouterr() == ("", "")


def test_linux_lists_each_camera_once(tmp_path, monkeypatch):
    for number, index in ((10, 0), (2, 0), (3, 1)):
        node = tmp_path / f"video{number}"
        node.mkdir()
        (node / "name").write_text(f"Webcam {number}\n", "utf-8")
        (node / "index").write_text(f"{index}\n", "utf-8")
    monkeypatch.setattr(camera, "CAMERA_DEVICE_DIRECTORY", tmp_path)
    assert list_cameras() == [(2, "Webcam 2"), (10, "Webcam 10")]


def test_a_later_back_end_is_tried_only_if_the_first_fails(capture, monkeypatch):
    backends, results = [], iter([True, False, True])
    monkeypatch.setattr(camera, "CAMERA_BACKENDS", ("CAP_DSHOW", "CAP_MSMF"))
    monkeypatch.setattr(cv2, "VideoCapture", lambda _, backend: backends.append(backend) or capture)
    capture.isOpened = lambda: next(results)
    camera._open_capture(0)
    camera._open_capture(0)
    assert backends == [cv2.CAP_DSHOW, cv2.CAP_DSHOW, cv2.CAP_MSMF]


def test_opening_is_retried_until_permission_is_given(capture, monkeypatch, capsys):
    attempts = []
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: attempts.append(1) or capture)
    capture.isOpened = lambda: len(attempts) > 2
    capture.levels.put(1)
    capture.levels.put(None)
    with Camera(0, timeout_s=60) as device:
        assert device.read_frame(10)
    assert capsys.readouterr().err.count("permission to use camera 0") == 1
