"""A film of the section beside the face, with the sound."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

from midsag.core.files import announce_private_file
from midsag.core.progress import show_progress
from midsag.core.timebase import TICK
from midsag.export.inversion_result import InversionResult
from midsag.export.section import HEIGHT, Section, open_section
from midsag.export.section_raster import SectionRasteriser
from midsag.tract.tongue import fit_tongue
from midsag.video.writer import write_video
from midsag.wire.messages import VideoFrame

_WIDEST_FACE = 720  # pixels
_OLDEST_FRAME = 6 * TICK
_X264_PARAMS = "cabac=1:deblock=1:qp=26"  # three times as fast as the preset veryfast, at twice the size


def write(path: Path, result: InversionResult) -> None:
    recording = result.recording
    with open_section(result) as section:
        images = _render_sections(result, section)
        if recording.video:
            images = map(cv2.hconcat, zip(_render_faces(recording.read_frames(), result.ticks), images, strict=True))
        frames = (VideoFrame(time=tick * TICK, image=np.ascontiguousarray(image)) for tick, image in enumerate(images))
        sound = recording.read_sound() if recording.get_file("audio") else ()
        rendered_frames = show_progress(frames, f"Filming {recording.stem}", result.ticks)
        write_video(
            path,
            rendered_frames,
            sound=sound,
            comment=result.note,
            preset="ultrafast",
            is_private=bool(recording.video),
            x264_params=_X264_PARAMS,
        )
    if recording.video:
        announce_private_file(path, "the speaker's face")


def _render_sections(result: InversionResult, section: Section) -> Iterator[np.ndarray]:
    rasteriser = SectionRasteriser(section)
    for start, stop in result.iterate_spans():
        rows, _ = result.read_positions(start, stop)
        contours = fit_tongue(result.model.anatomy, rows).contour
        for tick, row, contour in zip(range(start, stop), rows, contours, strict=True):
            yield rasteriser.render_tick(tick, row, contour)


def _render_faces(frames: Iterator[VideoFrame], ticks: int) -> Iterator[np.ndarray]:
    """The current frame at each tick; black before the video starts, after it ends and where it stalls."""
    first = next(frames)
    height, width = first.image.shape[:2]
    scale = min(HEIGHT / height, _WIDEST_FACE / width)
    height, width = max(1, round(height * scale)), 2 * max(1, round(width * scale / 2))
    interpolation = cv2.INTER_LINEAR if scale >= 0.5 else cv2.INTER_AREA  # the faster reads every pixel down to half
    top = (HEIGHT - height) // 2
    frames = chain([first], frames)
    shown, upcoming = None, next(frames, None)
    for time in range(0, ticks * TICK, TICK):
        while upcoming and upcoming.time <= time + TICK // 4:
            shown, upcoming = upcoming, next(frames, None)
        panel = np.zeros((HEIGHT, width, 3), np.uint8)
        if shown and time < (shown.end or shown.time + _OLDEST_FRAME):
            panel[top : top + height] = cv2.resize(shown.image, (width, height), interpolation=interpolation)
        yield panel
