"""Where coils sit on a speaker, and how far they move, and the units and directions that files give them in."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from midsag.config.corpus import MILLIMETRES, CoilLayout
from midsag.formats.dispatch import read_sweep

# A rough adult, in mm from the tongue tip: x, y, and the standard deviation of each. It only ranks guesses.
_TYPICAL = {
    "TT": (0, 0, 4, 4),
    "TM": (-15, 6, 4, 4),
    "TB": (-29, 7, 4, 4),
    "JAW": (12, -20, 1, 2),
    "UL": (26, 10, 1, 1.2),
    "LL": (22, -18, 1.8, 3),
}
TONGUE_MOVEMENT = 6.0  # mm, in both axes together
_MOVEMENT_WEIGHT = 0.15


def compute_misfit(coils: Sequence[str], centres: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """How unlike a speaker each guess is, whatever its origin and size. Arrays are guesses × coils × 2."""
    typical = np.array([_TYPICAL[coil] for coil in coils], float)
    position = np.square(_normalise_points(centres) - _normalise_points(typical[:, :2])).sum(axis=(-2, -1))
    movement = np.log((spreads + 0.05 * spreads.max() + 1e-12) / typical[:, 2:])
    return np.asarray(position + _MOVEMENT_WEIGHT * movement.var(axis=(-2, -1)))


def compute_centre_and_spread(paths: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Of the median recording, so that a few bad ones change neither. NaN for a coil that is always missing."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        centres = np.nanmedian([np.nanmean(path, axis=0) for path in paths], axis=0)
        return centres, np.nanmedian([np.nanstd(path, axis=0) for path in paths], axis=0)


def resolve_layout(path: Path, layout: CoilLayout) -> CoilLayout:
    """With the directions and scale that the file's format supplies where `layout` is silent."""
    sweep, plain = read_sweep(path, layout), read_sweep(path, replace(layout, units=None, scale=1))
    scale = np.nansum(np.abs(sweep.positions)) / (np.nansum(np.abs(plain.positions)) or 1)
    typical = sweep.convention
    return replace(layout, x=layout.x or typical.x, y=layout.y or typical.y, units=None, scale=float(scale) or 1)


def format_unit_setting(millimetres: float) -> str:
    """The line of corpus.toml for files whose unit is so long."""
    names = [name for name, millimetre in MILLIMETRES.items() if np.isclose(millimetre, millimetres)]
    return f'units = "{names[0]}"' if names else f"scale = {millimetres:.3g}"


def _normalise_points(points: np.ndarray) -> np.ndarray:
    centred = points - points.mean(axis=-2, keepdims=True)
    return np.asarray(centred / (np.linalg.norm(centred, axis=(-2, -1), keepdims=True) + 1e-12))
