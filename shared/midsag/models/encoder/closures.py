"""Completing the closures that a linear head leaves open, since its estimate is a conditional mean."""

import numpy as np

from midsag.core.arrays import clamp_values
from midsag.core.coils import STANDARD, VELUM, list_channels
from midsag.phones.english import PHONES
from midsag.tract.anatomy import COIL_HEIGHT, RESTING, ROOF_X, ROOF_Y

CHANNELS = list_channels((*STANDARD, VELUM))
VELUM_RAISED, VELUM_TRAVEL = np.array([-67.0, 9.0]), np.array([3.0, -7.0])
GESTURES = {
    "tip": ("T", "D", "N", "CH", "JH"),
    "back": ("K", "G", "NG"),
    "lips": ("P", "B", "M"),
    "velum open": ("M", "N", "NG"),
    "velum shut": ("P", "B", "T", "D", "K", "G", "CH", "JH", "F", "V", "TH", "DH", "S", "Z", "SH", "ZH"),
}
GESTURE_MEMBERSHIP = np.array([np.isin(PHONES, labels) for labels in GESTURES.values()], np.float32).T
_ONSET, _COMPLETE = 0.35, 0.8  # the gesture's probability
_TONGUE_X, _TONGUE_Y, _VELUM = slice(0, 6, 2), slice(1, 6, 2), slice(-2, None)
_UPPER_LIP_Y, _LOWER_LIP_Y = CHANNELS.index("UL_y"), CHANNELS.index("LL_y")
_CLOSED_LIP_DISTANCE = RESTING["UL"][1] - RESTING["LL"][1]
_UPPER_LIP_SHARE = 0.15


def apply_closures(positions: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Changes steps × CHANNELS in place, by the probabilities of GESTURES. No coil passes the palate or a lip."""
    tip, back, lips, velum_open, velum_shut = clamp_values((probabilities.T - _ONSET) / (_COMPLETE - _ONSET), 0, 1)
    roof = np.interp(positions[:, _TONGUE_X], ROOF_X, ROOF_Y) - COIL_HEIGHT
    gaps = np.maximum(roof - positions[:, _TONGUE_Y], 0)
    tip_rise, back_rise = tip * gaps[:, 0], back * gaps[:, 2]
    rises = np.array([tip_rise, 0.2 * tip_rise + 0.5 * back_rise, back_rise]).T  # the middle follows its neighbours
    positions[:, _TONGUE_Y] = np.minimum(positions[:, _TONGUE_Y] + rises, roof)

    aperture = positions[:, _UPPER_LIP_Y] - positions[:, _LOWER_LIP_Y] - _CLOSED_LIP_DISTANCE
    closing = np.minimum(aperture, lips * np.abs(aperture))
    positions[:, _UPPER_LIP_Y] -= _UPPER_LIP_SHARE * closing
    positions[:, _LOWER_LIP_Y] += (1 - _UPPER_LIP_SHARE) * closing

    opening = clamp_values((positions[:, -1] - VELUM_RAISED[1]) / VELUM_TRAVEL[1], 0, 1)
    opening += np.maximum(velum_open - velum_shut, 0) * (1 - opening) - np.maximum(velum_shut - velum_open, 0) * opening
    positions[:, _VELUM] = VELUM_RAISED + opening[:, None] * VELUM_TRAVEL
    return positions
