"""Short tests of the microphone and the camera. Nothing that they capture is saved."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import numpy as np

from midsag.core.errors import MidsagError
from midsag.core.operating_system import PERMISSION_REMEDY, read_clock_ns
from midsag.core.timebase import SECOND
from midsag_services.runner.options import is_file_source

_TEST_DURATION_NS = 2 * SECOND
_MIN_PEAK_DB = -36
_CLIPPING_LEVEL, _MAX_CLIPPED_FRACTION = 0.99, 0.001
_MIN_FRAME_RATE = 12
_MIN_TRACKED_FRACTION = 0.8


def check_level(source: str | None, channel: int | None) -> str:
    samples = np.abs(np.concatenate(list(_read_samples(source, channel))))
    if not samples.any():
        raise MidsagError(f"The microphone gives only zeros. Unmute it, or {PERMISSION_REMEDY}.")
    peak_db = 20 * np.log10(samples.max())
    if peak_db < _MIN_PEAK_DB:
        raise MidsagError(
            f"The peak level is {peak_db:.0f} dBFS, below {_MIN_PEAK_DB}. Speak during the test, raise the gain, "
            "or choose another input with --audio or --audio-channel."
        )
    if (clipped_fraction := np.mean(samples >= _CLIPPING_LEVEL)) > _MAX_CLIPPED_FRACTION:
        raise MidsagError(f"{clipped_fraction:.1%} of the samples are clipped. Lower the gain, or move back.")
    return f"peak {peak_db:.0f} dBFS"


def check_face(source: str) -> str:
    from midsag.face.tracker import MouthTracker, learn_reference

    images = list(_read_images(source))
    if (frame_rate := len(images) * SECOND / _TEST_DURATION_NS) < _MIN_FRAME_RATE:
        raise MidsagError(
            f"The camera gives {frame_rate:.0f} frames a second, below {_MIN_FRAME_RATE}. "
            "Add light, or close other programs."
        )
    tracked_count = 0
    if reference := learn_reference(images):
        tracker = MouthTracker(reference)
        tracked_count = sum(tracker.track(image) is not None for image in images)
    description = f"face tracked in {tracked_count} of {len(images)} frames"
    if tracked_count < _MIN_TRACKED_FRACTION * len(images):
        raise MidsagError(f"{description.capitalize()}. Face the camera, at arm's length and in good light.")
    return description


def _read_samples(source: str | None, channel: int | None) -> Iterator[np.ndarray]:
    from midsag.audio.microphone import Microphone
    from midsag.audio.reader import read_audio

    if source and is_file_source(source):
        for block in takewhile(lambda block: block.time < _TEST_DURATION_NS, read_audio(Path(source))):
            yield block.samples[: (_TEST_DURATION_NS - block.time) * block.rate // SECOND]
        return
    with Microphone(source, channel) as microphone:
        duration_ns = 0
        while duration_ns < _TEST_DURATION_NS:
            duration_ns += (block := microphone.read_block()).duration
            yield block.samples


def _read_images(source: str) -> Iterator[np.ndarray]:
    from midsag.video.camera import Camera
    from midsag.video.reader import read_video

    if is_file_source(source):
        frames = takewhile(lambda frame: frame.time < _TEST_DURATION_NS, read_video(Path(source)))
        yield from (frame.image for frame in frames)
        return
    with Camera(source) as camera:
        camera.read_frame(5)  # the first frame can take seconds
        end_time = read_clock_ns() + _TEST_DURATION_NS
        while (captured := camera.read_frame(1)) and captured[0] < end_time:
            yield captured[1]
