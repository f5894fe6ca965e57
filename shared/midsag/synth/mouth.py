"""The moving part of the face: skin that follows the jaw and lips, and the lips and teeth drawn on it."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from midsag.synth.canvas import Canvas, apply_light, compute_bell, compute_ramp
from midsag.synth.portrait import SHADOW

LOWER_FACE = (-82.0, 44.0, 82.0, 152.0)
MOUTH = (-40.0, 44.0, 40.0, 108.0)
# At rest, in mm. A speaker's mean posture has the lips apart.
UPPER_LIP_EDGE, LOWER_LIP_EDGE = 66.0, 72.5
UPPER_TEETH_EDGE, LOWER_TEETH_EDGE = 69.0, 72.5
HALF_WIDTH = 25.0
LIP = (190, 110, 102)


class Posture(NamedTuple):
    """How far each coil is from rest, in mm: x towards the camera and y up."""

    upper_x: float
    upper_y: float
    lower_x: float
    lower_y: float
    jaw_x: float
    jaw_y: float


class LowerFace:
    """A private copy of the portrait, whose lower face is redrawn for each posture."""

    def __init__(self, portrait: Canvas) -> None:
        self._image = cv2.convertScaleAbs(portrait.image)
        skin = portrait.crop_box(LOWER_FACE)
        self._still = cv2.convertScaleAbs(skin.image)
        self._moved = self._image[portrait.get_window(LOWER_FACE)]
        self._mouth = skin.crop_box(MOUTH)
        self._mouth_pixels = self._moved[skin.get_window(MOUTH)]

        x, y, scale = skin.x, skin.y, skin.pixels_per_mm
        self._columns, self._rows = np.meshgrid(*(np.arange(n, dtype=np.float32) for n in (x.size, y.size)))
        # Pixels that each point of skin moves when a part moves by 1 mm.
        self._with_jaw = scale * compute_ramp(y - 74, 44) * compute_ramp(137 - y, 28) * compute_ramp(66 - np.abs(x), 32)
        self._with_upper_lip = scale * skin.create_blob(0, 61, 26, 9) * compute_ramp(y - 49, 8)
        self._with_lower_lip = scale * skin.create_blob(0, 84, 26, 12)
        self._with_corners = scale * x / HALF_WIDTH * skin.create_blob(0, 70, 36, 14)

    def draw_posture(self, posture: Posture) -> np.ndarray:
        """The whole portrait as 8-bit RGB, valid until the next call."""
        narrowing = 12 * math.tanh((posture.upper_x + posture.lower_x) / 28)
        rise = (
            posture.jaw_y * self._with_jaw
            + posture.upper_y * 0.6 * self._with_upper_lip
            + (posture.lower_y - posture.jaw_y) * 0.6 * self._with_lower_lip
        )
        columns = self._columns + narrowing * self._with_corners
        self._moved[:] = cv2.remap(
            self._still, columns, self._rows + rise, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
        )
        self._mouth.image = self._mouth_pixels.astype(np.float32)
        _draw_mouth(self._mouth, posture, HALF_WIDTH - narrowing)
        self._mouth_pixels[:] = cv2.convertScaleAbs(self._mouth.image)
        return self._image


def _draw_mouth(canvas: Canvas, posture: Posture, half_width: float) -> None:
    x, y = canvas.x, canvas.y
    pixel = 1.3 / canvas.pixels_per_mm
    # A lip that comes forward turns outwards: it looks thicker, catches more light and casts more shadow.
    upper_out, lower_out = math.tanh(posture.upper_x / 7), math.tanh(posture.lower_x / 12)
    upper, lower = UPPER_LIP_EDGE - posture.upper_y, LOWER_LIP_EDGE - posture.lower_y
    middle, gap = (upper + lower) / 2, max(lower - upper, 0)
    # Lips that have met go on to press each other thin.
    squeeze = max(upper - lower, 0) / 2
    upper_thickness = max(7.2 + 3.2 * upper_out - squeeze, 1.5)
    lower_thickness = max(9.5 + 4.5 * lower_out - squeeze, 1.5)

    arch = np.maximum(1 - np.square(x / half_width), 0)
    opening = np.maximum(1 - np.square(x / (half_width * (0.86 - 0.08 * (upper_out + lower_out)))), 0) ** 0.75
    seam = middle - (1.5 + 0.25 * (middle - 69)) * (1 - arch)
    inner_top, inner_bottom = seam - gap / 2 * opening, seam + gap / 2 * opening
    top = seam - (gap / 2 + upper_thickness) * arch**0.85 + 1.3 * compute_bell(x, 3.2)
    bottom = seam + (gap / 2 + lower_thickness) * arch**0.7
    span = compute_ramp(half_width - np.abs(x), 2)

    below_lip = (0.3 + 0.26 * lower_out) * arch * compute_bell(y - bottom - 2.5, 4.5)
    chin_crease = (0.13 - 0.11 * math.tanh(posture.jaw_x / 3)) * canvas.create_blob(0, 91 - posture.jaw_y, 24, 4.5)
    corners = 0.3 * compute_bell(np.abs(x) - half_width, 3) * compute_bell(y - seam, 2.6)
    canvas.paint_mask(below_lip + chin_crease + corners, SHADOW)
    canvas.paint_mask(0.3 * (1 + upper_out) * arch * compute_bell(y - top + 3, 5), (252, 220, 198))

    upper_light = 0.84 + 0.2 * upper_out - 0.18 * compute_bell(y - inner_top, 2.5)
    gloss = compute_bell(y - (0.55 * inner_bottom + 0.45 * bottom), 0.25 * lower_thickness) * compute_bell(x + 2, 12)
    lower_light = 0.95 + 0.14 * lower_out + 0.2 * gloss - 0.14 * compute_bell(y - bottom, 2.5)
    light = (upper_light + (lower_light - upper_light) * compute_ramp(y - seam, pixel)) * (0.85 + 0.15 * arch)
    canvas.paint_mask(
        span * compute_ramp(y - top, 1.5 * pixel) * compute_ramp(bottom - y, 2 * pixel), apply_light(LIP, light)
    )
    canvas.paint_mask(0.6 * span * compute_bell(y - seam, pixel), (84, 36, 38))

    inside = compute_ramp(y - inner_top, pixel) - compute_ramp(y - inner_bottom, pixel)
    canvas.paint_mask(inside, _paint_teeth(canvas, posture, pixel, 1 - 0.45 * compute_bell(y - inner_top, 1.5)))


def _paint_teeth(canvas: Canvas, posture: Posture, pixel: float, light: np.ndarray) -> np.ndarray:
    """The inside of the mouth: two rows of teeth and darkness. The tongue is never drawn."""
    x, y = canvas.x, canvas.y
    row = compute_bell(x, 19) * (1 - 0.25 * np.cos(np.pi * x / 7.5) ** 40)
    upper = compute_ramp(UPPER_TEETH_EDGE - np.square(x / 17) - y, pixel)
    lower_edge = LOWER_TEETH_EDGE - posture.jaw_y - np.square(x / 20)
    lower = compute_ramp(y - lower_edge, pixel) * compute_ramp(lower_edge + 8 - y, 3) * (1 - upper)
    enamel = row * light * (upper + (0.62 + 0.25 * math.tanh(posture.jaw_x / 3)) * lower)
    return cv2.merge([dark + (bright - dark) * enamel for dark, bright in ((52, 240), (20, 234), (24, 222))])
