"""Aligning a template of the upper face: inverse compositional Lucas-Kanade with robust weights."""

import cmath
import math
from typing import NamedTuple

import cv2
import numpy as np

from midsag.face.pose import Pose, get_centre_pose, get_pixel_grid, sample_grey, warp_view

DENSITY = 60  # template pixels a face width
TEMPLATE_SHAPE = (30, 46)
SURROUND_SHAPE = (42, 58)
SEARCH_SHAPE = (54, 70)
CONVERGED_STEP = 0.03 / DENSITY
# A residual of this size, in units of local contrast, counts half: blinks and glints count little.
OUTLIER = 1.2
SEARCH_TURNS = [cmath.rect(zoom, math.radians(roll)) for zoom in (0.88, 1, 1.14) for roll in (-10, 0, 10)]


class Match(NamedTuple):
    score: float  # correlation with the template
    pose: Pose


def compute_local_contrast(patch: np.ndarray) -> np.ndarray:
    """Detail divided by its local strength, which takes out light level, colour and shading."""
    # Finer detail would give a slightly turned head several poses that fit equally well.
    detail = cv2.GaussianBlur(patch, (7, 7), 1.25) - cv2.blur(patch, (11, 11))
    power = cv2.blur(detail * detail, (11, 11))
    return detail / np.sqrt(power + (0.3 * cv2.mean(power)[0] + 0.01))


def sample_appearance(image: np.ndarray, pose: Pose, shape: tuple[int, int] = TEMPLATE_SHAPE) -> np.ndarray:
    return compute_local_contrast(sample_grey(image, pose, shape, DENSITY).astype(np.float32))


class Aligner:
    def __init__(self, template: np.ndarray) -> None:
        self._template = template
        self._flat = template.ravel()
        self._norm = float(np.linalg.norm(template))
        dy, dx = np.gradient(template)
        rows, columns = template.shape
        y, x = np.mgrid[:rows, :columns] - np.array([rows - 1, columns - 1])[:, None, None] / 2
        slopes = [dx * DENSITY, dy * DENSITY, dx * x + dy * y, dy * x - dx * y]
        self._slopes = np.reshape(slopes, (4, -1)).astype(np.float32)

    def refine_pose(self, image: np.ndarray, start: Pose, steps: int = 8) -> Match:
        """The best pose near `start`."""
        surround = sample_grey(image, start, SURROUND_SHAPE, DENSITY).astype(np.float32)
        local = get_centre_pose(SURROUND_SHAPE, DENSITY)
        for _ in range(steps):
            seen = compute_local_contrast(warp_view(surround, local, TEMPLATE_SHAPE, DENSITY)).ravel()
            residual = seen - self._flat
            weighted = self._slopes / (OUTLIER**2 + residual * residual)
            _, step = cv2.solve(weighted @ self._slopes.T, weighted @ residual, flags=cv2.DECOMP_CHOLESKY)
            x, y, zoom, roll = step.ravel().tolist()
            local = local.apply_transform(-complex(x, y), cmath.exp(-complex(zoom, roll)))
            if math.hypot(x, y, zoom / 2, roll / 2) < CONVERGED_STEP:
                break
        score = float(seen @ self._flat) / (math.sqrt(seen @ seen) * self._norm + 1e-6)
        return Match(score, local.compose_pose(get_pixel_grid(start, SURROUND_SHAPE, DENSITY)))

    def search_pose(self, image: np.ndarray, guess: Pose) -> Match:
        """The best pose within about a fifth of a face width, 15° and 20% in size of `guess`."""
        shifts = (self.find_best_shift(image, guess.apply_transform(0, turn)) for turn in SEARCH_TURNS)
        rough = max(shifts, key=lambda match: match.score)
        return self.refine_pose(image, self.refine_pose(image, rough.pose, 15).pose, 15)

    def find_best_shift(self, image: np.ndarray, pose: Pose) -> Match:
        scores = cv2.matchTemplate(sample_appearance(image, pose, SEARCH_SHAPE), self._template, cv2.TM_CCORR_NORMED)
        _, score, _, (x, y) = cv2.minMaxLoc(scores)
        return Match(
            score, Pose(get_pixel_grid(pose, scores.shape, DENSITY).apply_transform(complex(x, y)).origin, pose.axis)
        )
