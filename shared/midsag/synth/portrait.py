"""The still picture of the synthetic speaker, with bare skin where the mouth will move."""

from functools import cache

import cv2
import numpy as np

from midsag.synth.canvas import Canvas, Points, apply_light, compute_bell, compute_ramp, mirror_outline

VIEW = (-230.0, -150.0, 230.0, 200.0)  # larger than the camera's field, so that the head can move
PAINTED_PIXELS_PER_MM = 2.5
SKIN = (226, 176, 146)
SHADOW = (122, 72, 56)
HAIR = (74, 50, 38)
LASH = (40, 27, 24)
SHIRT = (48, 92, 112)
HEAD = mirror_outline([(30, -100), (66, -72), (71, -20), (71, 18), (66, 56), (55, 88), (32, 109), (15, 117)])


@cache
def render_portrait(pixels_per_mm: float) -> Canvas:
    """Shared between callers, who paint only on crops of it."""
    painted = _paint_portrait()
    scale = pixels_per_mm / PAINTED_PIXELS_PER_MM
    image = cv2.resize(painted.image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return Canvas(image, painted.corner, pixels_per_mm)


@cache
def _paint_portrait() -> Canvas:
    left, top, right, bottom = VIEW
    height, width = (round(mm * PAINTED_PIXELS_PER_MM) for mm in (bottom - top, right - left))
    canvas = Canvas(np.full((height, width, 3), (150, 168, 180)), (left, top), PAINTED_PIXELS_PER_MM)
    rng = np.random.default_rng(0)
    canvas.paint_mask(canvas.create_blob(-30, -10, 240, 220), (216, 224, 228))
    hair = _create_hair(canvas, rng)
    _paint_hair_behind(canvas, hair)
    for side in (-1, 1):
        _paint_ear(canvas, side)
    _paint_neck_and_shirt(canvas)
    _paint_skin(canvas, rng)
    for side in (-1, 1):
        _paint_eye(canvas, side)
        _paint_brow(canvas, side, rng)
    _paint_nose(canvas)
    _paint_fringe(canvas, hair)
    return canvas


def _create_hair(canvas: Canvas, rng: np.random.Generator) -> np.ndarray:
    """Hair colour everywhere: strands that fall in arcs from the parting, and a sheen."""
    across, down = canvas.x + 24, np.maximum(canvas.y + 128, 1)
    strand = np.arcsinh(np.sign(across) * np.abs(across) ** 1.5 / down / 3)
    knots = np.linspace(-5, 5, 420)
    streaks = np.interp(strand, knots, rng.normal(0, 0.09, len(knots)))
    sheen = compute_bell(np.hypot(canvas.x * 1.1, canvas.y + 5) - 88, 13) * compute_ramp(-canvas.y - 30, 60)
    return apply_light(HAIR, canvas.blur_mask((1 + streaks) * (0.9 + 0.55 * sheen), 0.4))


def _paint_hair_behind(canvas: Canvas, hair: np.ndarray) -> None:
    canvas.paint_mask(
        canvas.create_shape(mirror_outline([(34, -114), (72, -92), (82, -45), (76, 0), (60, 30)]), 0.9), hair
    )


def _paint_ear(canvas: Canvas, side: int) -> None:
    outline = [(66, 0), (75, -10), (84, -4), (82, 20), (75, 40), (64, 42)]
    ear = canvas.create_shape([(side * x, y) for x, y in outline])
    fold = canvas.create_strokes([[(side * 73, -1), (side * 79, -3), (side * 78, 16), (side * 73, 27)]], 1.6, 1.1)
    canvas.paint_mask(ear, (212, 152, 128))
    canvas.paint_mask(ear * (0.45 * fold + 0.6 * canvas.create_blob(side * 69, 16, 5, 16)), SHADOW)


def _paint_neck_and_shirt(canvas: Canvas) -> None:
    shoulders = mirror_outline([(44, 124), (74, 142), (150, 158), (185, 200), (190, 300)])
    canvas.paint_mask(
        canvas.create_shape(shoulders, 0.6), apply_light(SHIRT, 0.75 + 0.4 * canvas.create_blob(-50, 160, 130, 60))
    )
    neck = canvas.create_shape(mirror_outline([(48, 60), (45, 105), (46, 128), (56, 140), (42, 160), (16, 168)]), 0.5)
    canvas.paint_mask(canvas.blur_mask(neck, 3) * compute_ramp(canvas.y - 140, 10), (24, 54, 70))
    canvas.paint_mask(neck, SKIN)
    shade = 0.5 * compute_bell(canvas.y - 104, 28) + 0.45 * (1 - compute_bell(canvas.x + 5, 48))
    canvas.paint_mask(neck * np.minimum(shade + 0.08, 1), SHADOW)


def _paint_skin(canvas: Canvas, rng: np.random.Generator) -> None:
    head = canvas.create_shape(HEAD, 0.5)
    rim = 1 - canvas.blur_mask(head, 9)
    grain = canvas.blur_mask(rng.standard_normal(head.shape, np.float32), 0.6)
    skin = Canvas(apply_light(SKIN, 1 + 0.05 * grain), canvas.corner, canvas.pixels_per_mm)
    skin.paint_mask(0.75 * rim + 0.16 * compute_ramp(canvas.x - 40, 80), SHADOW)
    for side in (-1, 1):
        skin.paint_mask(0.2 * skin.create_blob(side * 42, 38, 19, 16), (222, 126, 116))
        skin.paint_mask(0.42 * skin.create_blob(side * 30, -3, 19, 10), SHADOW)
        skin.paint_mask(0.26 * skin.create_blob(side * 15, -3, 6, 11), SHADOW)
        skin.paint_mask(0.3 * skin.create_blob(side * 36, 21, 17, 8), (248, 212, 186))
        skin.paint_mask(
            0.1 * skin.create_strokes([[(side * 19, 41), (side * 29, 50), (side * 34, 64)]], 3, 2.2), SHADOW
        )
    skin.paint_mask(0.45 * skin.create_blob(-6, -42, 36, 20) + 0.35 * skin.create_blob(-1, 100, 14, 8), (248, 212, 186))
    skin.paint_mask(0.13 * skin.create_blob(0, 55, 2.6, 7), SHADOW)
    freckles: list[Points] = [[(x, y), (x + 0.2, y)] for x, y in rng.normal((0, 22), (27, 6), (70, 2))]
    skin.paint_mask(0.14 * skin.create_strokes(freckles, 0.6, 0.4), SHADOW)
    canvas.paint_mask(head, skin.image)


def _paint_eye(canvas: Canvas, side: int) -> None:
    x = side * 31.5
    eye = canvas.crop_box(box := (x - 24, -18, x + 24, 16))
    along = side * (eye.x - x) / 14.5
    arch = np.maximum(1 - along**2, 0)
    upper, lower = 1.2 - along - 6.3 * arch**0.8, 1.2 - along + 3.9 * arch
    span = compute_ramp(1.05 - np.abs(along), 0.2)
    ball = eye.crop_box(box)
    ball.paint_mask(
        compute_ramp(along + 9, 1) * np.ones_like(eye.y),
        apply_light((238, 232, 226), 0.72 + 0.26 * ball.create_blob(x, 1, 13, 9)),
    )
    ball.paint_mask(ball.create_oval(x, -0.4, 6.2, 6.2), (46, 36, 30))
    ball.paint_mask(
        ball.create_oval(x, -0.1, 5.1, 5.1, 1.2),
        apply_light((112, 78, 46), 0.7 + 0.6 * ball.create_blob(x + 1, 3, 5, 3)),
    )
    ball.paint_mask(ball.create_oval(x, -0.4, 2.5, 2.5), (14, 12, 12))
    ball.paint_mask(0.55 * compute_bell(eye.y - upper, 2.2), LASH)
    ball.paint_mask(0.9 * ball.create_oval(x - 2, -2, 1.1, 1.1), (255, 255, 255))
    eye.paint_mask(compute_ramp(eye.y - upper, 0.5) * compute_ramp(lower - eye.y, 0.5) * span, ball.image)
    eye.paint_mask(0.45 * span * compute_bell(eye.y - lower - 0.2, 0.7), SHADOW)
    eye.paint_mask(0.45 * span * compute_bell(eye.y - (-2.5 - along - 6.2 * arch), 0.9), SHADOW)
    eye.paint_mask(
        compute_ramp(1.05 - np.abs(along - 0.08), 0.2) * compute_bell(eye.y - upper + 0.3, 1.05 + 0.3 * along), LASH
    )
    canvas.image[canvas.get_window(box)] = eye.image


def _paint_brow(canvas: Canvas, side: int, rng: np.random.Generator) -> None:
    outline = [(12, -14), (13, -20), (30, -22.5), (43, -23), (55, -13), (42, -18.5), (29, -17.5)]
    brow = canvas.create_shape([(side * x, y) for x, y in outline], 0.8)
    hairs = canvas.blur_mask(rng.standard_normal(brow.shape, np.float32), 0.35)
    canvas.paint_mask(brow * np.clip(0.88 + 0.3 * hairs, 0, 1), HAIR)


def _paint_nose(canvas: Canvas) -> None:
    for side, depth in ((-1, 0.17), (1, 0.3)):
        flank = [(side * 11, 0), (side * 8, 14), (side * 12, 31)]
        wing = [(side * 13, 31), (side * 18.5, 37), (side * 17, 43), (side * 12, 44)]
        canvas.paint_mask(depth * canvas.create_strokes([flank], 5, 2.6), SHADOW)
        canvas.paint_mask((depth + 0.2) * canvas.create_strokes([wing], 1.6, 1.1), SHADOW)
        canvas.paint_mask(0.85 * canvas.create_blob(side * 8.5, 42.2, 3.8, 1.8), (78, 42, 36))
    canvas.paint_mask(0.42 * canvas.create_blob(1, 44.5, 12, 3.4), SHADOW)
    canvas.paint_mask(
        0.45 * canvas.create_blob(-1, 14, 3.6, 19) + 0.4 * canvas.create_blob(-1, 33.5, 5, 4), (252, 220, 198)
    )


def _paint_fringe(canvas: Canvas, hair: np.ndarray) -> None:
    sweeps: list[Points] = [
        [
            (-34, -80),
            (-14, -58),
            (28, -54),
            (54, -56),
            (62, -28),
            (70, 12),
            (80, -35),
            (72, -92),
            (20, -120),
            (-30, -114),
        ],
        [(-20, -74), (-52, -62), (-62, -30), (-70, 12), (-80, -35), (-72, -88), (-40, -110), (-10, -112)],
    ]
    fringe = np.maximum(*(canvas.create_shape(sweep, 0.7) for sweep in sweeps))
    canvas.paint_mask(0.7 * canvas.blur_mask(fringe, 4) * canvas.create_shape(HEAD), SHADOW)
    canvas.paint_mask(fringe, hair)
