"""Rotations with a shift, in two or three dimensions."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Rigid:
    """One motion, or with a leading axis, one for each sample."""

    rotation: np.ndarray
    shift: np.ndarray

    @classmethod
    def create_identity(cls, dimensions: int) -> "Rigid":
        return cls(np.eye(dimensions), np.zeros(dimensions))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        """`points` is points × axes, or samples × points × axes."""
        return points @ self.rotation.swapaxes(-1, -2) + self.shift[..., None, :]


def fit_rigid(points: np.ndarray, target: np.ndarray) -> Rigid:
    """The motion that brings `points` closest to `target` (Kabsch), never a reflection.

    Missing points are left out. The shift is NaN where those left do not fix a motion.
    """
    present = ~np.isnan(points).any(axis=-1, keepdims=True)
    count = present.sum(axis=-2, keepdims=True)
    points, target = np.where(present, points, 0), np.where(present, target, 0)
    centre, target_centre = (item.sum(axis=-2, keepdims=True) / np.maximum(count, 1) for item in (points, target))
    left, spread, right = np.linalg.svd(((target - target_centre) * present).swapaxes(-1, -2) @ (points - centre))
    left[..., -1] *= np.sign(np.linalg.det(left @ right))[..., None]
    rotation = left @ right
    shift = (target_centre - centre @ rotation.swapaxes(-1, -2))[..., 0, :]
    fixed = spread[..., -2] > 1e-3 * spread[..., 0] + 1e-9  # in space, points on one line leave the roll open
    return Rigid(rotation, np.where(fixed[..., None], shift, np.nan))


def compute_rms_distance(points: np.ndarray, others: np.ndarray) -> float:
    """Over the pairs that are present; NaN if there is none."""
    squares = ((points - others) ** 2).sum(axis=-1)
    squares = squares[~np.isnan(squares)]
    return float(np.sqrt(squares.mean())) if squares.size else float("nan")
