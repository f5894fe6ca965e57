"""Soft-edged painting in millimetres of face: the origin is between the eyes, and y grows downwards."""

from collections.abc import Sequence

import cv2
import numpy as np

Colour = tuple[float, float, float]
Points = Sequence[tuple[float, float]]
Box = tuple[float, float, float, float]  # left, top, right, bottom
FRACTION_BITS = 4


class Canvas:
    """A float RGB image with the face coordinates of its pixels. Masks run from 0 to 1."""

    def __init__(self, image: np.ndarray, corner: tuple[float, float], pixels_per_mm: float) -> None:
        self.image: np.ndarray = image.astype(np.float32)
        self.corner = corner
        self.pixels_per_mm = pixels_per_mm
        height, width = image.shape[:2]
        self.x = (corner[0] + np.arange(width, dtype=np.float32) / pixels_per_mm)[None, :]
        self.y = (corner[1] + np.arange(height, dtype=np.float32) / pixels_per_mm)[:, None]

    def get_window(self, box: Box) -> tuple[slice, slice]:
        """The rows and columns that `box` covers."""
        left, top, right, bottom = box
        return slice(*np.searchsorted(self.y[:, 0], [top, bottom])), slice(*np.searchsorted(self.x[0], [left, right]))

    def crop_box(self, box: Box) -> "Canvas":
        rows, columns = self.get_window(box)
        corner = float(self.x[0, columns.start]), float(self.y[rows.start, 0])
        return Canvas(self.image[rows, columns], corner, self.pixels_per_mm)

    def paint_mask(self, mask: np.ndarray, colour: Colour | np.ndarray) -> None:
        if isinstance(colour, tuple):
            colour = cv2.merge([np.full(mask.shape, level, np.float32) for level in colour])
        mask = mask.astype(np.float32, copy=False)
        self.image = cv2.blendLinear(colour.astype(np.float32, copy=False), self.image, mask, 1 - mask)

    def create_blob(self, x: float, y: float, width: float, height: float) -> np.ndarray:
        return compute_bell(self.x - x, width) * compute_bell(self.y - y, height)

    def create_oval(self, x: float, y: float, width: float, height: float, blur: float = 0.5) -> np.ndarray:
        radius = np.hypot((self.x - x) / width, (self.y - y) / height)
        return compute_ramp((1 - radius) * min(width, height), blur)

    def create_shape(self, points: Points, blur: float = 0.4) -> np.ndarray:
        """The inside of a smooth closed curve that `points` steer."""
        mask = np.zeros(self.image.shape[:2], np.uint8)
        cv2.fillPoly(mask, [self._sample_curve(points, closed=True)], (255,), cv2.LINE_AA, FRACTION_BITS)
        return self.blur_mask(mask / np.float32(255), blur)

    def create_strokes(self, lines: Sequence[Points], width: float, blur: float = 0.3) -> np.ndarray:
        mask = np.zeros(self.image.shape[:2], np.uint8)
        curves = [self._sample_curve(line, closed=False) for line in lines]
        thickness = max(1, round(width * self.pixels_per_mm))
        cv2.polylines(mask, curves, False, (255,), thickness, cv2.LINE_AA, FRACTION_BITS)
        return self.blur_mask(mask / np.float32(255), blur)

    def blur_mask(self, mask: np.ndarray, mm: float) -> np.ndarray:
        return cv2.GaussianBlur(mask, (0, 0), mm * self.pixels_per_mm)

    def _sample_curve(self, points: Points, closed: bool) -> np.ndarray:
        curve = np.array(points, float)
        for _ in range(4):  # Chaikin's corner cutting
            after = np.roll(curve, -1, axis=0)
            cut = np.stack([3 * curve + after, curve + 3 * after], axis=1).reshape(-1, 2) / 4
            curve = cut if closed else np.vstack([curve[0], cut[:-2], curve[-1]])
        return np.rint((curve - self.corner) * self.pixels_per_mm * 2**FRACTION_BITS).astype(np.int32)


def compute_ramp(distance: np.ndarray, width: float) -> np.ndarray:
    """An edge that rises from 0 to 1 over `width`, centred where `distance` is 0."""
    return np.clip(distance / width + 0.5, 0, 1)


def compute_bell(distance: np.ndarray, width: float | np.ndarray) -> np.ndarray:
    # The cap keeps the tail clear of subnormal floats, which are slow.
    return np.exp(-np.minimum(np.square(distance / width), 20))


def apply_light(colour: Colour, light: np.ndarray) -> np.ndarray:
    """An image of `colour` under `light`."""
    return cv2.merge([level * light for level in colour])


def mirror_outline(right_half: Points) -> Points:
    """A closed outline from its right half, which runs from the top to the bottom."""
    return [*right_half, *((-x, y) for x, y in reversed(right_half))]
