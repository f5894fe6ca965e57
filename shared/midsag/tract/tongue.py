"""Fitting the speaker's tongue model to the coils of each tick (the audiovisual paper, 5.2)."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from midsag.tract.anatomy import Anatomy
from midsag.tract.outline import POINTS
from midsag.tract.tongue_model import JAW_FRACTION, PARAMETERS, TongueModel
from midsag.tract.walls import get_walls

__all__ = ["PARAMETERS", "TongueShapes", "compute_coil_distances", "fit_tongue", "palate_of"]

# Weights of squared errors, where a coil's distance from the contour has 1.
CONSTRAINT = 1e6  # the tip and the jaw
SLIDING = 0.02  # a coil's distance from its own spot on the tongue
PRIOR = 0.02  # a parameter, in standard deviations; it settles those that a missing coil leaves open
DAMPING = 0.01  # the step, for each mm of distance left; far from the contour, its tangent is a poor guide
FARTHEST_COIL = 50.0  # mm from its mean, along each axis
BLOCK = 1024  # ticks fitted at once


@dataclass(frozen=True)
class TongueShapes:
    """NaN for a tick with no tongue coil."""

    parameters: np.ndarray  # ticks × PARAMETERS, in mm from the speaker's mean; up and forward are positive
    contour: np.ndarray  # ticks × points × 2, in mm in the corpus's frame, from tip to root

    def __getitem__(self, parameter: str) -> np.ndarray:
        return self.parameters[:, PARAMETERS.index(parameter)]


def fit_tongue(anatomy: Anatomy, rows: np.ndarray) -> TongueShapes:
    """`rows` is ticks × `anatomy.channels`, with NaN where a coil is missing."""
    coils = anatomy.get_head_frame_coils(rows, _list_input_coils(anatomy))
    known = np.isfinite(coils)
    parameters, contour = np.empty((len(coils), len(PARAMETERS))), np.empty((len(coils), POINTS), complex)
    if model := anatomy.tongue_model:
        for start in range(0, len(coils), BLOCK):
            ticks = slice(start, start + BLOCK)
            parameters[ticks] = fitted = _fitter_of(model).fit_parameters(coils[ticks], known[ticks])
            contour[ticks] = get_walls(anatomy).confine_contours(_compute_contour(model, fitted))
    if not (model and known.all()):
        unseen = ~known[:, : len(anatomy.tongue)].any(1)
        parameters[unseen], contour[unseen] = np.nan, complex(np.nan, np.nan)
    return TongueShapes(parameters, anatomy.to_corpus_frame(contour))


def palate_of(anatomy: Anatomy) -> np.ndarray:
    """Points × 2, in mm in the corpus's frame, from the soft palate to the gum."""
    return anatomy.palate


def compute_coil_distances(anatomy: Anatomy, rows: np.ndarray, contour: np.ndarray) -> np.ndarray:
    """Ticks × `anatomy.tongue`: how far each coil lies from its tick's contour, in mm."""
    line = anatomy.to_head_frame(contour)[:, None]
    offsets, segments = anatomy.get_head_frame_coils(rows, anatomy.tongue)[..., None] - line[..., :-1], np.diff(line)
    fractions = (offsets * segments.conj()).real / (np.abs(segments) ** 2 + 1e-12)
    return np.abs(offsets - fractions.clip(0, 1) * segments).min(2)


def _list_input_coils(anatomy: Anatomy) -> tuple[str, ...]:
    return (*anatomy.tongue, (anatomy.tongue_model and anatomy.tongue_model.jaw_coil) or "JAW")


def _compute_contour(model: TongueModel, parameters: np.ndarray) -> np.ndarray:
    """As a product of real matrices, which is half the work of a complex one."""
    return model.mean + (parameters @ model.factors.view(float)).view(complex)


class _Fitter:
    """Weighted least squares over all the parameters at once."""

    def __init__(self, model: TongueModel) -> None:
        self._model = model
        self._rest = np.append(model.mean[model.coil_points], 1j * model.jaw_height)
        self._sliding = slice(int(model.has_tip_coil), len(model.coil_points))
        # How each coil's spot moves with the parameters. Of the jaw's coil only the height counts.
        moves = np.zeros((len(self._rest), len(PARAMETERS)), complex)
        moves[:-1] = model.factors.T[model.coil_points]
        moves[-1, 0] = 1j / JAW_FRACTION[model.jaw_coil] if model.jaw_coil else 0
        weights = np.full((len(moves), 1), CONSTRAINT)
        weights[self._sliding] = SLIDING
        self._pull = weights * moves.conj()
        self._stiffness = (self._pull[:, :, None] * moves[:, None]).real.reshape(len(moves), -1)
        self._prior = np.diag(PRIOR / np.where(model.spread > 0, model.spread, 1) ** 2)
        self._damping = DAMPING * np.eye(len(PARAMETERS))

    def fit_parameters(self, coils: np.ndarray, known: np.ndarray) -> np.ndarray:
        moved = np.where(known, coils - self._rest, 0)
        moved = np.minimum(np.maximum(moved.view(float), -FARTHEST_COIL), FARTHEST_COIL).view(complex)
        stiffness = (known @ self._stiffness).reshape(-1, *self._prior.shape) + self._prior
        pull = (moved @ self._pull).real[..., None]
        parameters = np.linalg.solve(stiffness, pull)[..., 0]

        # From that fit of each coil to its own spot, one Levenberg-Marquardt step on the distances to the contour.
        contour = _compute_contour(self._model, parameters)
        sliding = (self._rest + moved)[:, self._sliding]
        nearest = np.abs(sliding[..., None] - contour[:, None, 1:-1]).argmin(2) + 1
        flat = nearest + np.arange(0, contour.size, POINTS)[:, None]
        tangent = (contour.take(flat + 1) - contour.take(flat - 1)).conj()
        tangent *= known[:, self._sliding] / (np.abs(tangent) + 1e-9)
        slopes = (self._model.factors.T.take(nearest, axis=0) * tangent[..., None]).imag
        gaps = ((sliding - contour.take(flat)) * tangent).imag[..., None]
        stiffness += slopes.mT @ slopes + np.abs(gaps).sum(1, keepdims=True) * self._damping
        return parameters + np.linalg.solve(stiffness, slopes.mT @ gaps)[..., 0]


_fitter_of = lru_cache(maxsize=8)(_Fitter)
