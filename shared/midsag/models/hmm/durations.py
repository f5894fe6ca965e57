"""State durations by z-scoring, which the paper compares with those from recognition."""

import numpy as np

from midsag.models.hmm.chain import round_durations
from midsag.models.hmm.states import STATES


def distribute_durations(lengths: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Distribute each phone's frames so that its states' durations have equal z-scores."""
    mean, sd = mean.reshape(-1, STATES), sd.reshape(-1, STATES)
    z = (lengths - mean.sum(axis=1)) / sd.sum(axis=1)
    durations = np.maximum(mean + z[:, None] * sd, 1)
    return round_durations((durations * (lengths / durations.sum(axis=1))[:, None]).ravel())
