"""A whole tongue through a few coils, after a typical one. The tongue model is learned from such outlines.

Points are complex numbers, x + iy, in mm of the typical head.
"""

from itertools import pairwise

import numpy as np

POINTS = 64
CENTRE = -36 - 16j  # inside the tongue; the whole roof and the pharynx wall can be seen from here
ROOT = -67 - 19j
VALLECULA = -63.4 - 47.6j
# From the tip coil, along the blade and up: the tip's underside, the tip itself, and its upper edge.
ROUND_THE_TIP = np.array([3 - 7.6j, 6.4 - 3.6j, 4 - 0.7j])
TO_THE_BLADE = 14 - 3j  # from the foremost coil, where that is not on the tip
TIP_TURN = 1 / 32  # radians that the tip turns up for each mm that its coil rises


class Outliner:
    """Draws `POINTS` points from tip to root, each of which stays on its own spot of the tongue."""

    def __init__(self, rest: np.ndarray, has_tip_coil: bool) -> None:
        self._rest = rest
        self._has_tip_coil = has_tip_coil
        along = _accumulate_lengths(self._compute_knots(rest)[1:])
        order = np.arange(len(along))
        self._knot_points = order + np.round(along / along[-1] * (POINTS - len(along))).astype(int)
        self.coil_points = self._knot_points[2 if has_tip_coil else 3 :: 2][: len(rest)]

    def fit_outline(self, coils: np.ndarray) -> np.ndarray:
        knots = self._compute_knots(coils)
        along = _accumulate_lengths(knots)
        return _evaluate_spline(along, knots, np.interp(np.arange(POINTS), self._knot_points, along[1:]))

    def _compute_knots(self, coils: np.ndarray) -> np.ndarray:
        between = [knot for front, back in pairwise(coils) for knot in (_compute_dome(front, back), back)]
        return np.array([*self._compute_front_knots(coils[0]), coils[0], *between, *self._compute_back_knots(coils)])

    def _compute_front_knots(self, coil: complex) -> np.ndarray:
        """It depends on the foremost coil alone, which is how the tip is inferred from that coil."""
        slope = _normalise_vector(self._rest[0] - self._rest[1]) if len(self._rest) > 1 else 0.9 - 0.4j
        ahead = _normalise_vector(slope + 0.9 - 0.1j) * (1 + 1j * TIP_TURN * (coil - self._rest[0]).imag)
        offsets = ROUND_THE_TIP if self._has_tip_coil else TO_THE_BLADE + np.append(ROUND_THE_TIP, 0)
        return coil + ahead * offsets

    def _compute_back_knots(self, coils: np.ndarray) -> list[complex]:
        """The tongue keeps its volume, so the root comes forward as the body rises or advances."""
        last, moved = coils[-1], coils[-1] - self._rest[-1]
        chord = last - coils[-2] if len(coils) > 1 else 0j
        # A last coil that is already on the way down shows where the root is.
        descent = np.clip((-_normalise_vector(chord).imag - 0.3) / 0.5, 0, 1) * np.clip(
            (CENTRE.real - 10 - last.real) / 10, 0, 1
        )
        typical = ROOT.real + np.clip(0.45 * moved.real + 0.35 * moved.imag, -9, 9)
        behind = last.real - np.clip((last.imag + 17) * 0.4, -1, 6)
        root = complex(min(typical + (behind - typical) * descent, behind), min(ROOT.imag, last.imag - 18))
        onward = _normalise_vector(
            1j * _normalise_vector(last - CENTRE)
            + _normalise_vector(chord) * (np.clip(1.6 - abs(chord) / 18, 0, 0.8) + descent)
        )
        return [(last + root) / 2 + 0.16 * abs(last - root) * (onward + 1j), root, VALLECULA]


def _normalise_vector(vector: complex) -> complex:
    return vector / (abs(vector) or 1)


def _accumulate_lengths(knots: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(np.abs(np.diff(knots)) + 1e-3))


def _compute_dome(front: complex, back: complex) -> complex:
    """Rounds the back of the tongue between two distant coils. The blade can be hollow, so it stays flat."""
    middle, chord = (front + back) / 2, back - front
    bulge = np.clip((abs(chord) - 10) / 10, 0, 1) * np.clip((CENTRE.real + 4 - middle.real) / 10, 0, 1)
    return middle - 0.11j * bulge * chord


def _evaluate_spline(along: np.ndarray, knots: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """The natural cubic spline, as a sum of |distance|³ terms and a line."""
    line = np.column_stack([np.ones(len(along)), along])
    system = np.block([[np.abs(along[:, None] - along) ** 3, line], [line.T, np.zeros((2, 2))]])
    weights = np.linalg.solve(system, np.append(knots, [0, 0]))
    return np.abs(queries[:, None] - along) ** 3 @ weights[:-2] + weights[-2] + weights[-1] * queries
