"""What the tongue cannot pass: the teeth, palate, velum, pharynx wall and epiglottis.

Points are complex numbers, x + iy, in mm in the head's frame.
"""

from functools import lru_cache

import numpy as np

from midsag.tract.anatomy import Anatomy
from midsag.tract.outline import CENTRE

# In mm of the typical head.
LOWER_TEETH = np.array([-3 - 18j, -2.6 - 6j, -1.1 + 0.4j])
UPPER_TEETH = np.array([-1.1 + 0.4j, -2.8 + 4j])
UVULA_FRONT = 0.9 + 2.4j  # from its end
EPIGLOTTIS = np.array([-73 - 35.6j, -70.6 - 38.5j, -67.6 - 45j])
OUTER_RADIUS = 60.0
MAX_RADIUS_STEP = 0.6  # a ray; without this limit the tongue would get a step where it passes the uvula

RAYS = 360
CLEARANCE = 0.25  # mm
PLACE_STEP = 0.5  # mm between the points of `Walls.outer`


class Walls:
    def __init__(self, anatomy: Anatomy) -> None:
        size = anatomy.size
        palate, uvula, pharynx = map(anatomy.to_head_frame, (anatomy.palate, anatomy.uvula, anatomy.pharynx))
        roof = np.append(size * UPPER_TEETH, palate[::-1])
        back = pharynx.real + 1j * np.array([uvula.imag, size * EPIGLOTTIS[0].imag])
        # Constrictions are measured to this line, from the incisors to the epiglottis, with the velum raised.
        self.outer = _resample_line(np.append(roof, back), PLACE_STEP)

        self._centre = size * CENTRE
        whole_back = pharynx.real + 1j * size * np.array([OUTER_RADIUS, -2 * OUTER_RADIUS])
        velum = np.array([palate[0], uvula + size * UVULA_FRONT, uvula])
        lines = (size * LOWER_TEETH, roof, velum, whole_back, size * EPIGLOTTIS)
        points = np.concatenate([_resample_line(line, CLEARANCE / 2) for line in lines]) - self._centre
        reach = np.full(RAYS + 2, size * OUTER_RADIUS)
        np.minimum.at(reach, _get_ray_index(points), np.abs(points))
        rays = np.arange(len(reach))
        self._reach = (reach + size * MAX_RADIUS_STEP * np.abs(rays[:, None] - rays)).min(1) - CLEARANCE

    def confine_contours(self, contours: np.ndarray) -> np.ndarray:
        """Pull points towards the tongue's centre until neither they nor the lines between them pass a wall."""
        spokes = contours - self._centre
        rays = _get_ray_index(spokes)
        # A line stays inside the circle that holds its ends, so the nearest wall in its sector limits both.
        sectors = np.empty((len(rays), rays.shape[1] - 1, 2), int)
        first = np.minimum(rays[:, :-1], rays[:, 1:], out=sectors[..., 0])
        end = np.add(np.maximum(rays[:, :-1], rays[:, 1:]), 1, out=sectors[..., 1])
        free = np.minimum.reduceat(self._reach, sectors.ravel())[::2].reshape(first.shape)
        free[end - first > RAYS // 2] = self._reach.min()  # it may go round the other way
        far = np.abs(spokes) + 1e-9
        allowed = far.copy()
        for ends in (allowed[:, :-1], allowed[:, 1:]):
            np.minimum(ends, free, out=ends)
        return self._centre + spokes * (allowed / far)


@lru_cache(maxsize=8)
def get_walls(anatomy: Anatomy) -> Walls:
    return Walls(anatomy)


def _get_ray_index(spokes: np.ndarray) -> np.ndarray:
    """Counted anticlockwise from straight down."""
    return (np.arctan2(-spokes.real, spokes.imag) * (RAYS / (2 * np.pi)) + RAYS / 2).astype(int)


def _resample_line(line: np.ndarray, step: float) -> np.ndarray:
    along = np.append(0, np.cumsum(np.abs(np.diff(line))))
    return np.interp(np.arange(0, along[-1], step), along, line)
