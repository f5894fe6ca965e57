"""Writing frames as an H.264 MP4 with their true times."""

import math
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
from av.container import OutputContainer

from midsag.core.errors import MidsagError
from midsag.core.files import write_atomically
from midsag.core.timebase import SECOND, TICK, TICK_RATE
from midsag.wire.messages import Audio, VideoFrame

TIME_BASE = Fraction(1, 90_000)
_BATCH_FRAMES = 8
_AAC_RATES = (8000, 16_000, 22_050, 24_000, 32_000, 44_100, 48_000)


def write_video(
    path: Path,
    frames: Iterable[VideoFrame],
    crf: int = 23,
    sound: Iterable[Audio] = (),
    comment: str = "",
    preset: str = "medium",
    is_private: bool = True,
    x264_params: str = "",
) -> None:
    """All frames take the size of the first, rounded up to even. A lower `crf` is finer and larger."""
    frames = iter(frames)
    first = next(frames, None)
    if first is None:
        raise MidsagError(f"{path}: there are no frames to write. Give at least one.")
    with (
        write_atomically(path, is_private) as partial,
        partial.open("wb") as file,
        av.open(file, "w", "mp4") as container,
    ):
        # Without B-frames, each packet lasts until the next, however uneven the times.
        options = {"crf": str(crf), "bf": "0", "preset": preset, "x264-params": x264_params}
        stream = container.add_stream("libx264", TICK_RATE, options, time_base=TIME_BASE)
        stream.height, stream.width = (side + side % 2 for side in first.image.shape[:2])
        stream.pix_fmt = "yuv420p"
        track = _SoundTrack(container, sound)
        if comment:
            container.metadata["comment"] = comment
        lengths: dict[int | None, int] = {}
        last_pts = -1

        def encode_picture(image: av.VideoFrame | None) -> None:
            for packet in stream.encode(image):
                packet.duration = lengths.pop(packet.pts)
                container.mux(packet)

        def encode_frames(batch: list[VideoFrame]) -> None:
            nonlocal last_pts
            for frame in batch:
                image = _convert_image(frame.image, (stream.width, stream.height))
                image.time_base = TIME_BASE
                image.pts = pts = max(last_pts + 1, _convert_time(frame.time))
                gap = pts - last_pts if last_pts >= 0 else _convert_time(TICK)
                lengths[pts] = gap if frame.end is None else max(1, _convert_time(frame.end) - pts)
                last_pts = pts
                track.write_until(frame.time)
                encode_picture(image)

        # Each batch is encoded while `frames` produces the next.
        with ThreadPoolExecutor(1) as encoder:
            batch = [first]
            while batch:
                encoding = encoder.submit(encode_frames, batch)
                batch = list(islice(frames, _BATCH_FRAMES))
                encoding.result()
        encode_picture(None)
        track.write_until(math.inf)


class _SoundTrack:
    """Mono AAC, from blocks that follow each other from time 0. With no blocks there is no track."""

    def __init__(self, container: OutputContainer, sound: Iterable[Audio]) -> None:
        self._container, self._blocks, self._samples = container, iter(sound), 0
        self._next = next(self._blocks, None)
        if self._next:
            rate = self._next.rate if self._next.rate in _AAC_RATES else max(_AAC_RATES)
            self._stream = container.add_stream("aac", rate, {"aac_coder": "fast"}, layout="mono")

    def write_until(self, time: float) -> None:
        while self._next and self._next.time <= time:
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(self._next.samples[None]), "fltp", "mono")
            frame.sample_rate, frame.time_base, frame.pts = self._next.rate, Fraction(1, self._next.rate), self._samples
            self._samples += frame.samples
            self._container.mux(self._stream.encode(frame))
            self._next = next(self._blocks, None)
            if self._next is None:
                self._container.mux(self._stream.encode(None))


def _convert_image(image: np.ndarray, size: tuple[int, int]) -> av.VideoFrame:
    """OpenCV converts several times as fast as FFmpeg's scaler."""
    if image.shape[1::-1] != size:
        image = cv2.resize(image, size)
    planes: np.ndarray = cv2.cvtColor(image, cv2.COLOR_RGB2YUV_I420)
    return av.VideoFrame.from_numpy_buffer(planes, "yuv420p")


def _convert_time(time: int) -> int:
    return round(time / TIME_BASE / SECOND)
