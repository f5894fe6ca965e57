"""A speaker's linear articulatory model, learned by guided factor analysis.

Each parameter in turn is a named measure of the coils, less what the earlier parameters predict of it.
Its factor is the regression of the coils on it. Points are complex numbers, x + iy, in mm in the head's frame.
"""

import numpy as np
from msgspec import Struct

from midsag.tract.outline import Outliner

PARAMETERS = ("jaw", "body", "dorsum", "tip", "advance")
JAW_FRACTION = {"JAW": 1.0, "LL": 0.55}  # of a coil's rise, in order of preference
HINDMOST_TIP_COIL = -24.0  # in the typical head, for a coil that is not called TT
DORSUM_X = -42.0  # in the typical head
COIL_NOISE = 0.1  # mm; it also keeps the factors defined for coils that never moved
LINEARISED_AT = 1.5  # standard deviations each side of the mean


class TongueModel(Struct, kw_only=True, frozen=True, eq=False):
    """The contour is `mean + parameters @ factors`."""

    mean: np.ndarray  # points, tip to root
    factors: np.ndarray  # parameters × points; zero for a parameter that the corpus's coils cannot show
    spread: np.ndarray  # each parameter's standard deviation in training, or zero likewise
    coil_points: np.ndarray  # where on the contour each tongue coil sits
    has_tip_coil: bool
    jaw_coil: str | None
    jaw_height: float  # that coil's mean


def learn_tongue(tracks: dict[str, np.ndarray], tongue: tuple[str, ...], size: float) -> TongueModel:
    """`tracks` holds each coil's path, with NaN where it is missing. `tongue` names coils from the tip back."""
    jaw_coil = next((coil for coil in JAW_FRACTION if coil in tracks), None)
    paths = np.column_stack([tracks[coil] for coil in (*tongue, jaw_coil) if coil])
    centres = np.nanmean(paths, axis=0)
    rest = centres[: len(tongue)]
    has_tip_coil = bool(tongue[0] == "TT" or rest[0].real > HINDMOST_TIP_COIL * size)

    moved = paths - centres
    moved = moved[np.isfinite(moved).all(1)].view(float)
    covariance = moved.T @ moved / max(len(moved), 1) + COIL_NOISE**2 * np.eye(moved.shape[1])
    loadings, spread = _extract_guided_factors(covariance, _define_measures(rest / size, has_tip_coil, jaw_coil))

    outliner = Outliner(rest / size, has_tip_coil)
    factors = []
    for loading, step in zip(loadings.view(complex)[:, : len(tongue)], LINEARISED_AT * spread, strict=True):
        more, less = (size * outliner.fit_outline((rest + side * step * loading) / size) for side in (1, -1))
        factors.append((more - less) / (2 * step or 1))
    return TongueModel(
        mean=size * outliner.fit_outline(rest / size),
        factors=np.array(factors),
        spread=spread,
        coil_points=outliner.coil_points,
        has_tip_coil=has_tip_coil,
        jaw_coil=jaw_coil,
        jaw_height=float(centres[-1].imag) if jaw_coil else 0.0,
    )


def _define_measures(rest: np.ndarray, has_tip_coil: bool, jaw_coil: str | None) -> np.ndarray:
    """What each parameter measures, as weights on the x and y of the tongue's coils and then the jaw's."""
    measures = np.zeros((len(PARAMETERS), len(rest) + bool(jaw_coil)), complex)
    jaw, body, dorsum, tip, advance = measures
    if jaw_coil:
        jaw[-1] = 1j * JAW_FRACTION[jaw_coil]
    if behind := range(has_tip_coil, len(rest)):
        body[behind[-1]] = 1
        dorsum[min(behind, key=lambda coil: abs(rest[coil].real - DORSUM_X))] = 1j
    if has_tip_coil:
        tip[0], advance[0] = 1j, 1
    return measures.view(float)


def _extract_guided_factors(covariance: np.ndarray, measures: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    loadings, variances = np.zeros_like(measures), np.zeros(len(measures))
    for index in np.flatnonzero(measures.any(1)):
        shared = covariance @ measures[index]
        variances[index] = measures[index] @ shared
        loadings[index] = shared / variances[index]
        covariance = covariance - np.outer(loadings[index], shared)
    return loadings, np.sqrt(variances)
