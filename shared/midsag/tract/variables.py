"""Tract variables: how far the lips are open and forward, and where and how far the tongue narrows the tract."""

from functools import lru_cache

import numpy as np

from midsag.tract.anatomy import Anatomy
from midsag.tract.tongue import TongueShapes, fit_tongue
from midsag.tract.walls import PLACE_STEP, get_walls

VARIABLES = ("lip_aperture", "lip_protrusion", "tip_place", "tip_degree", "body_place", "body_degree")
_PARTS = ("tip", "body")
# Along the mean contour from its tip, in mm of the typical head.
TIP_LENGTH = 14
BODY_START = 24
BEHIND_LAST_COIL = 15
BLOCK = 64  # ticks whose distances to the whole wall are held at once


def tract_variables(anatomy: Anatomy, rows: np.ndarray, shapes: TongueShapes | None = None) -> dict[str, np.ndarray]:
    """A value a tick for each of `VARIABLES`, in mm, or NaN. Pass `shapes` if they are fitted to `rows` already."""
    gauge = _gauge_of(anatomy)
    lips = anatomy.get_head_frame_coils(rows, ("UL", "LL")) - gauge.closed_lips
    upper, lower = lips[:, 0], lips[:, 1]
    variables = {"lip_aperture": np.maximum((upper - lower).imag, 0), "lip_protrusion": (upper + lower).real / 2}
    return variables | gauge.measure_constrictions(anatomy.to_head_frame((shapes or fit_tongue(anatomy, rows)).contour))


class _Gauge:
    """What stays the same from tick to tick."""

    def __init__(self, anatomy: Anatomy) -> None:
        self.closed_lips = anatomy.to_head_frame(np.array([anatomy.upper_lip, anatomy.lower_lip]))
        self._parts = _select_constriction_points(anatomy)
        wall = get_walls(anatomy).outer
        self._wall_terms = np.array([-2 * wall.real, -2 * wall.imag, np.ones(len(wall)), np.abs(wall) ** 2])

    def measure_constrictions(self, contour: np.ndarray) -> dict[str, np.ndarray]:
        """How far along the wall each part comes nearest to it, and how near."""
        terms = np.empty((*contour.shape, 4))  # so that |p - w|² is one matrix product
        terms[..., 0], terms[..., 1], terms[..., 2], terms[..., 3] = contour.real, contour.imag, np.abs(contour) ** 2, 1
        constrictions = np.full((len(_PARTS), 2, len(contour)), np.nan)
        for start in range(0, len(contour), BLOCK):
            ticks = slice(start, start + BLOCK)
            for part, points in self._parts.items():
                squares = (terms[ticks, points] @ self._wall_terms).min(1)
                constrictions[_PARTS.index(part), :, ticks] = squares.argmin(1), squares.min(1)
        degree = np.sqrt(np.abs(constrictions[:, 1]))
        place = np.where(np.isnan(degree), np.nan, constrictions[:, 0] * PLACE_STEP)
        return {"tip_place": place[0], "tip_degree": degree[0], "body_place": place[1], "body_degree": degree[1]}


_gauge_of = lru_cache(maxsize=8)(_Gauge)


def _select_constriction_points(anatomy: Anatomy) -> dict[str, slice]:
    """The points that make each constriction. A part with no coil on it has none, nor has the unseen root."""
    parts = {}
    if model := anatomy.tongue_model:
        along = np.append(0, np.cumsum(np.abs(np.diff(model.mean)))) / anatomy.size
        if model.has_tip_coil:
            parts["tip"] = slice(along.searchsorted(TIP_LENGTH))
        if len(model.coil_points) > model.has_tip_coil:
            end = max(along[model.coil_points[-1]], BODY_START) + BEHIND_LAST_COIL
            parts["body"] = slice(*along.searchsorted([BODY_START, end]))
    return parts
