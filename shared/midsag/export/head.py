"""Outlines of a typical head, bent to the speaker's palate and moved by the lip and jaw coils.

Points are complex numbers, x + iy, in mm of the typical head, with the bite plane level.
"""

import json
from functools import cache

import numpy as np

from midsag.tract.anatomy import Anatomy
from midsag.tract.head_outline import HEAD_OUTLINE_JSON
from midsag.tract.velum import compute_velum_opening
from midsag.tract.walls import UVULA_FRONT


def _read_outline(*parts: str) -> tuple[np.ndarray, np.ndarray]:
    """The points of `parts`, and the fraction of its coil's movement that each follows."""
    points = np.array([[*point, 1][:3] for part in parts for point in _OUTLINE[part]])
    return points[:, 0] + 1j * points[:, 1], points[:, 2]


LEFT, RIGHT, BOTTOM, TOP = -98, 40, -72, 52
_OUTLINE = json.loads(HEAD_OUTLINE_JSON)
_UPPER_LIP, _UPPER_FRACTIONS = _read_outline("UPPER_LIP")
_LOWER_LIP, _LOWER_FRACTIONS = _read_outline("LOWER_LIP")
_CHIN, _CHIN_FRACTIONS = _read_outline("CHIN", "NECK")
_NOSE, _LARYNX, _MOUTH_FLOOR = (_read_outline(part)[0] for part in ("NOSE", "LARYNX", "MOUTH_FLOOR"))
_UPPER_TOOTH, _LOWER_TOOTH = (_read_outline(f"{jaw}_CROWN", f"{jaw}_ROOT")[0] for jaw in ("UPPER", "LOWER"))
_TONGUE_BASE = np.array([-15 - 18j, -15 - 31j, -36 - 42j])
_JAW_FRACTION_OF_LIP = 0.55


class Head:
    def __init__(self, anatomy: Anatomy) -> None:
        self._anatomy = anatomy
        self._closed = self.transform_points(np.array([anatomy.upper_lip, anatomy.lower_lip, anatomy.jaw]))
        self._forward = (
            _compute_lip_shift(_UPPER_LIP[:5], self._closed[0]),
            _compute_lip_shift(_LOWER_LIP[5:], self._closed[1]),
        )
        self.palate = palate = self.transform_points(anatomy.palate)
        uvula, wall = self.transform_points(np.array([anatomy.uvula, anatomy.pharynx]))
        floor = 1j * (palate.imag.max() + 7)
        self._velum = np.array(
            [palate[0], uvula + UVULA_FRONT, uvula - 1.5, uvula - 4.5 + 6j, -66 + floor - 6j, -52 + floor]
        )
        knee = complex(wall.real + 0.2, uvula.imag + 11)  # where it touches the pharynx wall
        self._shut_velum = self._velum + np.array([0, -2.2 + 3j, -3.6 + 3.4j, knee - self._velum[3], -5 + 1j, 0])
        self._open_velum = self._velum + np.array([0, 3.6 - 1.6j, 4 - 1.6j, 4.4 - 2j, 2 - 2j, 0])
        nasal = _smooth_curve(
            [-52 + floor, -20 + floor, 8 + floor + 1j, 4 + floor + 13j, -30 + floor + 17j, -66 + floor + 11j]
        )
        back = _smooth_curve(
            [nasal[-1], wall.real + 3 + floor, wall.real + floor - 14j, wall, wall.real + 1j * (BOTTOM - 9)]
        )
        corners = [complex(LEFT - 9, BOTTOM - 9), complex(LEFT - 9, TOP + 9)]
        self._behind_the_velum = np.concatenate([nasal, back, corners])

    def transform_points(self, points: np.ndarray) -> np.ndarray:
        return self._anatomy.to_head_frame(points) / self._anatomy.size

    def compute_outlines(self, row: np.ndarray, contour: np.ndarray) -> dict[str, np.ndarray]:
        """Closed shapes, from one tick's coils and tongue contour. A part with no coil follows a neighbour."""
        moved = (
            self._anatomy.get_head_frame_coils(row[None], ("UL", "LL", "JAW"))[0] / self._anatomy.size - self._closed
        )
        upper, lower, jaw = moved
        jaw = next(item for item in (jaw, _JAW_FRACTION_OF_LIP * lower, -1 - 4j) if np.isfinite(item))
        jaw = complex(min(max(jaw.real, -12), 2), min(max(jaw.imag, -25), 1.5))
        upper, lower = np.where(np.isfinite([upper, lower]), [upper, lower], [0, jaw])
        pressed = 0.5j * max((lower - upper).imag, 0)
        upper_lip = _UPPER_LIP + (upper + pressed + self._forward[0]) * _UPPER_FRACTIONS
        lower_lip = _LOWER_LIP + jaw + (lower - pressed + self._forward[1] - jaw) * _LOWER_FRACTIONS
        face = _smooth_curve([*(_NOSE + self._forward[0]), *upper_lip])
        (opening,) = compute_velum_opening(self._anatomy, row[None])
        velum = self._velum if np.isnan(opening) else (1 - opening) * self._shut_velum + opening * self._open_velum
        return {
            "jaw": np.concatenate(
                [
                    _smooth_curve([*lower_lip, *(_CHIN + jaw * _CHIN_FRACTIONS)]),
                    _smooth_curve(_LARYNX),
                    _MOUTH_FLOOR + jaw,
                ]
            ),
            "tongue": _close_tongue_outline(self.transform_points(contour), jaw),
            "skull": np.concatenate([face, self.palate[::-1], _smooth_curve(velum), self._behind_the_velum]),
            "lower-tooth": _smooth_curve(_LOWER_TOOTH + jaw),
            "upper-tooth": _smooth_curve(_UPPER_TOOTH),
        }


def _compute_lip_shift(skin: np.ndarray, coil: complex) -> float:
    """How far forward a lip must stand for its coil to lie on the skin."""
    return float(np.clip(coil.real - np.interp(coil.imag, skin.imag[::-1], skin.real[::-1]), -3, 6))


def _close_tongue_outline(surface: np.ndarray, jaw: complex) -> np.ndarray:
    """The surface, with an underside and a base that no coil measures."""
    if np.isnan(surface).any():
        return surface[:1]
    floor, *base = _TONGUE_BASE + jaw * np.array([1, 1, 0.5])
    under = surface[0] - 4 - 3j
    frenulum = complex(min(floor.real, under.real - 4), min(floor.imag, under.imag - 4))
    return np.append(surface, _smooth_curve([surface[-1], *base[::-1], frenulum, under, surface[0]]))


def _smooth_curve(points: np.ndarray | list[complex]) -> np.ndarray:
    return _compute_spline_weights(len(points)) @ points


@cache
def _compute_spline_weights(count: int) -> np.ndarray:
    """A natural cubic spline, as a cubic radial basis plus a line. Importing SciPy's takes as long as 100 frames."""
    knots, samples = np.arange(count), np.linspace(0, count - 1, 8 * count - 7)
    at_knots, at_samples = (
        np.column_stack([np.abs(x[:, None] - knots) ** 3, np.ones(len(x)), x]) for x in (knots, samples)
    )
    constraints = np.pad(at_knots[:, count:].T, ((0, 0), (0, 2)))
    return (at_samples @ np.linalg.inv(np.vstack([at_knots, constraints]))[:, :count]).astype(complex)
