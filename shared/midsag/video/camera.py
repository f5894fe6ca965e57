"""A live camera that always gives its newest frame."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from midsag.core.errors import MidsagError
from midsag.core.operating_system import (
    CAMERA_BACKENDS,
    CAMERA_DEVICE_DIRECTORY,
    CAMERA_PERMISSION_TIMEOUT_S,
    PERMISSION_REMEDY,
    read_clock_ns,
)
from midsag.core.progress import announce_step
from midsag.video.size import MAX_SIDE, fit_size

PROBED_CAMERAS = 6
CLOSE_SECONDS = 2.0
_RETRY_INTERVAL_S = 0.5


class Camera:
    """Drains the device in a thread, because a driver's queue would return stale frames."""

    def __init__(self, device: int | str, timeout_s: float = CAMERA_PERMISSION_TIMEOUT_S) -> None:
        self._timeout_s = timeout_s
        self._device = int(device) if re.fullmatch(r"\d{1,2}", str(device)) else str(device)
        self._changed = threading.Condition()
        self._newest: tuple[int, np.ndarray] | None = None
        self._problem = ""
        self._closing = False

    def __enter__(self) -> Self:
        capture, deadline = _open_capture(self._device), time.monotonic() + self._timeout_s
        if self._timeout_s and not capture.isOpened():
            announce_step(f"Waiting up to {self._timeout_s:.0f} s for permission to use camera {self._device}")
        while not capture.isOpened() and time.monotonic() < deadline:
            time.sleep(_RETRY_INTERVAL_S)
            capture = _open_capture(self._device)
        if not capture.isOpened():
            raise MidsagError(
                f"Camera {self._device}: cannot be opened; it is missing, in use or not permitted. "
                f"Close other programs that use it, {PERMISSION_REMEDY}, or pick one from `midsag devices`."
            )
        self._thread = threading.Thread(target=self._drain_frames, args=(capture,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self._thread.join(CLOSE_SECONDS)

    def read_frame(self, timeout_s: float) -> tuple[int, np.ndarray] | None:
        """The newest unread frame as (`read_clock_ns` at capture, RGB image), or None on time-out."""
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self._problem, timeout_s)
            newest, self._newest = self._newest, None
            if newest is None and self._problem:
                raise MidsagError(f"Camera {self._device}: {self._problem}")
        if newest is None:
            return None
        stamp, image = newest
        size = fit_size(image.shape[1], image.shape[0])
        if size != image.shape[1::-1]:
            image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
        return stamp, cv2.cvtColor(image, cv2.COLOR_BGR2RGB)

    def _drain_frames(self, capture: cv2.VideoCapture) -> None:
        problem = "gives no picture. Close other programs that use it, or pick one from `midsag devices`."
        try:
            with _silence_opencv():
                capture.set(cv2.CAP_PROP_FRAME_WIDTH, MAX_SIDE)
                capture.set(cv2.CAP_PROP_FRAME_HEIGHT, MAX_SIDE * 3 // 4)
                while not self._closing and capture.grab():
                    stamp = read_clock_ns()
                    decoded, image = capture.retrieve()
                    if decoded:
                        problem = "stopped giving pictures. Check that it is still plugged in."
                        with self._changed:
                            self._newest = stamp, image
                            self._changed.notify_all()
        finally:
            capture.release()
            with self._changed:
                self._problem = problem
                self._changed.notify_all()


def list_cameras() -> list[tuple[int, str]]:
    """Each camera's number and name. Only Linux gives names, and lists cameras without opening them."""
    if CAMERA_DEVICE_DIRECTORY:
        # A camera has several nodes, of which the one with index 0 gives pictures.
        return sorted(
            (int(node.name.removeprefix("video")), (node / "name").read_text(errors="replace").strip())
            for node in CAMERA_DEVICE_DIRECTORY.glob("video*")
            if (node / "index").read_text().strip() == "0"
        )
    return [(n, f"Camera {n}") for n in range(PROBED_CAMERAS) if _open_capture(n).isOpened()]


def _open_capture(device: int | str) -> cv2.VideoCapture:
    if isinstance(device, str) and not Path(device).is_char_device():
        raise MidsagError(f"Camera {device}: there is no such device. Pick a number from `midsag devices`.")
    with _silence_opencv():
        for backend in CAMERA_BACKENDS:
            if (capture := cv2.VideoCapture(device, getattr(cv2, backend))).isOpened():
                break
    return capture


@contextmanager
def _silence_opencv() -> Iterator[None]:
    level = cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    try:
        yield
    finally:
        cv2.utils.logging.setLogLevel(level)
