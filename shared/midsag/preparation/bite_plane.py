"""The speaker's own frame: origin at the incisors, x forwards along the bite plane, y up, z to the speaker's right."""

import numpy as np

from midsag.core.errors import MidsagError
from midsag.preparation.rigid import Rigid

_MIN_SPAN = 3.0  # mm; closer sensors leave the plane to their noise


def bite_plane(
    incisors: np.ndarray,
    back: np.ndarray | None = None,
    left: np.ndarray | None = None,
    right: np.ndarray | None = None,
) -> Rigid:
    """From plate positions, in right-handed axes. Two of `back` (on the midline), `left` and `right` are needed."""
    if back is None and left is not None and right is not None:
        back = (left + right) / 2
    if back is None:
        raise MidsagError("a bite plate needs two of `back`, `left` and `right`. Name another sensor.")
    forwards = incisors - back
    up = np.cross((back if right is None else right) - (back if left is None else left), forwards)
    length = np.linalg.norm(forwards)
    if not (length > _MIN_SPAN and np.linalg.norm(up) > _MIN_SPAN * length):
        raise MidsagError("the bite plate's sensors lie on one line. Name three that form a triangle.")
    forwards, up = forwards / length, up / np.linalg.norm(up)
    rotation = np.array([forwards, up, np.cross(forwards, up)])
    return Rigid(rotation, -rotation @ incisors)
