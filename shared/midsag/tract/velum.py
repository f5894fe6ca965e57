"""The velum's opening, for a model that has a velum coil."""

import numpy as np

from midsag.core.coils import VELUM
from midsag.tract.anatomy import Anatomy


def compute_velum_opening(anatomy: Anatomy, rows: np.ndarray) -> np.ndarray:
    """For each row of `anatomy.channels`: 0 at the coil's highest position, 1 at its lowest, and NaN with no coil."""
    if f"{VELUM}_y" not in anatomy.channels:
        return np.full(len(rows), np.nan)
    column = anatomy.channels.index(f"{VELUM}_y")
    travel = max(anatomy.high[column] - anatomy.low[column], 1e-6)
    return np.clip((anatomy.high[column] - rows[:, column]) / travel, 0, 1)
