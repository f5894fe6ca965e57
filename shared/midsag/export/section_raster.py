"""The section's video frames. Matplotlib draws the static parts once, and OpenCV the moving parts of each tick."""

from functools import cache

import cv2
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from midsag.core.arrays import clamp_values
from midsag.core.timebase import TICK_RATE
from midsag.export.section import EDGE, ESTIMATE, FILLS, HEIGHT, INK, WIDTH, Section

_FRACTION_BITS = 4  # of OpenCV's fixed-point coordinates
_SUBPIXELS = 2**_FRACTION_BITS
_MAX_COORDINATE = 10 * WIDTH * _SUBPIXELS
_DASH_PIXELS, _DASH_PERIOD_PIXELS = 4, 9
_COIL_RADIUS, _COIL_BORDER_RADIUS = 3.7, 5.0
_CLOCK_FONT_PIXELS, _CLOCK_HEIGHT, _CLOCK_TOP, _CLOCK_RIGHT = 15, 19, 10, WIDTH - 10


class SectionRasteriser:
    def __init__(self, section: Section) -> None:
        """`section` must show no tick yet."""
        self._head = section.head
        section.palate.set_visible(False)  # it lies above the moving parts
        canvas = FigureCanvasAgg(section.figure)
        canvas.draw()
        self._background = np.array(canvas.buffer_rgba())[..., :3].copy()
        self._top = round(HEIGHT - section.axes.bbox.y1)
        matrix = section.axes.transData.get_affine().get_matrix()
        self._scale = matrix[0, 0]
        # OpenCV's integer coordinates are pixel centres.
        self._origin = complex(matrix[0, 2] - 0.5, HEIGHT - self._top - matrix[1, 2] - 0.5)
        palate = self._head.palate
        curves = [palate] if section.palate.get_linestyle() == "-" else _split_into_dashes(palate, self._scale)
        self._palate = [self._convert_points(curve) for curve in curves]

    def render_tick(self, tick: int, row: np.ndarray, contour: np.ndarray) -> np.ndarray:
        """HEIGHT × WIDTH × RGB. At a tick with no input, nothing that moves is drawn."""
        image, has_input = self._background.copy(), not np.isnan(row).all()
        panel = image[self._top :]
        for name, outline in self._head.compute_outlines(row, contour).items() if has_input else ():
            if len(points := self._convert_points(outline)):
                cv2.fillPoly(panel, [points], _convert_colour(FILLS[name]), cv2.LINE_8, _FRACTION_BITS)
                _draw_curves(panel, [points], EDGE, is_closed=True)
        _draw_curves(panel, self._palate, INK)
        _draw_curves(panel, [self._convert_points(self._head.transform_points(contour))], ESTIMATE, thickness=2)
        for centre in self._convert_points(self._head.transform_points(row.reshape(-1, 2))).tolist():
            for radius, colour in ((_COIL_BORDER_RADIUS, "white"), (_COIL_RADIUS, ESTIMATE)):
                size = round(radius * _SUBPIXELS)
                cv2.circle(panel, centre, size, _convert_colour(colour), cv2.FILLED, cv2.LINE_AA, _FRACTION_BITS)
        _draw_clock(image, "No input at " * (not has_input) + f"{tick / TICK_RATE:.2f} s")
        return image

    def _convert_points(self, points: np.ndarray) -> np.ndarray:
        """From complex head coordinates to points × 2 in fixed point, without the missing ones."""
        subpixels = points[np.isfinite(points)].conj() * (self._scale * _SUBPIXELS) + self._origin * _SUBPIXELS
        pairs = clamp_values(subpixels.view(float), -_MAX_COORDINATE, _MAX_COORDINATE)
        return np.rint(pairs).astype(np.int32).reshape(-1, 2)


def _draw_clock(image: np.ndarray, text: str) -> None:
    pixels = np.hstack([_render_glyph(character) for character in text])
    image[_CLOCK_TOP : _CLOCK_TOP + _CLOCK_HEIGHT, _CLOCK_RIGHT - pixels.shape[1] : _CLOCK_RIGHT] = pixels


@cache
def _render_glyph(character: str) -> np.ndarray:
    font = ImageFont.truetype(str(findfont("DejaVu Sans")), _CLOCK_FONT_PIXELS)
    image = Image.new("RGB", (round(font.getlength(character)), _CLOCK_HEIGHT), "white")
    ImageDraw.Draw(image).text((0, 0), character, INK, font)
    return np.asarray(image)


def _draw_curves(
    image: np.ndarray, curves: list[np.ndarray], colour: str, thickness: int = 1, is_closed: bool = False
) -> None:
    cv2.polylines(image, curves, is_closed, _convert_colour(colour), thickness, cv2.LINE_AA, _FRACTION_BITS)


def _split_into_dashes(curve: np.ndarray, pixels_per_mm: float) -> np.ndarray:
    """Dashes × (start, end)."""
    distance = np.abs(np.diff(curve, prepend=curve[0])).cumsum() * pixels_per_mm
    starts = np.arange(0, distance[-1], _DASH_PERIOD_PIXELS)
    return np.interp(np.column_stack([starts, starts + _DASH_PIXELS]), distance, curve)


@cache
def _convert_colour(colour: str) -> tuple[int, ...]:
    return tuple(round(255 * value) for value in to_rgb(colour))
