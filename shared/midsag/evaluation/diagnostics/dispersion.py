"""How far estimates shrink towards the middle of the tongue's space: the 2010 paper's figure 1."""

from dataclasses import dataclass

import numpy as np

from midsag.core.coils import TONGUE, find_columns, list_coils
from midsag.evaluation.diagnostics.tokens import find_complete_rows, find_token_centres, select_tongue
from midsag.evaluation.results import Evaluation

LARGE_ERROR_MM = 10
ELLIPSE_SD = 2
MIN_POINTS = 3


@dataclass(frozen=True)
class Ellipse:
    centre: tuple[float, float]
    radii: tuple[float, float]  # the longer first
    degrees: float  # of the longer, anticlockwise from x


@dataclass(frozen=True)
class Dispersion:
    """Of the tokens that are more than LARGE_ERROR_MM out on a tongue channel at their centre."""

    tokens: int  # all that have an estimate
    large_errors: int
    measured: dict[str, Ellipse]  # by coil; empty with fewer than MIN_POINTS
    estimated: dict[str, Ellipse]
    reach: float  # the estimates' RMS distance from the middle of all tokens, over that of the measurements


def compute_spread_ratio(evaluation: Evaluation, estimate: np.ndarray) -> float:
    """The estimated tongue's standard deviation over the measured one's: 1 keeps the space, 0 is one point."""
    estimated, measured = select_tongue(evaluation, estimate), select_tongue(evaluation, evaluation.truth)
    known = find_complete_rows(estimated, measured)
    if not known.any():
        return np.nan
    return _compute_size_ratio(*(rows[known] - rows[known].mean(axis=0) for rows in (estimated, measured)))


def compute_dispersion(evaluation: Evaluation, estimate: np.ndarray) -> Dispersion:
    ticks = find_token_centres(evaluation)
    estimated, measured = (select_tongue(evaluation, rows)[ticks] for rows in (estimate, evaluation.truth))
    known = find_complete_rows(estimated, measured)
    estimated, measured = estimated[known], measured[known]
    large = (np.abs(estimated - measured) > LARGE_ERROR_MM).any(axis=1)
    if large.sum() < MIN_POINTS:
        return Dispersion(len(large), int(large.sum()), {}, {}, np.nan)
    channels = [evaluation.channels[index] for index in find_columns(evaluation.channels, TONGUE)]
    pairs = {coil: index for coil in list_coils(channels) if len(index := find_columns(channels, [coil])) == 2}
    middle = measured.mean(axis=0)
    return Dispersion(
        tokens=len(large),
        large_errors=int(large.sum()),
        measured={coil: fit_ellipse(measured[large][:, index]) for coil, index in pairs.items()},
        estimated={coil: fit_ellipse(estimated[large][:, index]) for coil, index in pairs.items()},
        reach=_compute_size_ratio(estimated[large] - middle, measured[large] - middle),
    )


def fit_ellipse(points: np.ndarray) -> Ellipse:
    variances, axes = np.linalg.eigh(np.cov(points.T))
    short, long = (ELLIPSE_SD * np.sqrt(variances.clip(0))).tolist()
    x, y = points.mean(axis=0).tolist()
    return Ellipse((x, y), (long, short), float(np.degrees(np.arctan2(axes[1, 1], axes[0, 1])) % 180))


def _compute_size_ratio(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.linalg.norm(a) / np.linalg.norm(b)) if b.any() else np.nan
