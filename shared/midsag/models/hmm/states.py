"""The states of phone models: one diagonal Gaussian and one self-loop each. Model m has rows 3m to 3m + 2."""

from typing import NamedTuple

import numpy as np

STATES = 3
VARIANCE_FLOOR = 0.01  # of the variance over all frames
_STAY_RANGE = (0.05, 0.999)
_LARGEST_DEVIATION = 50.0
# The weight of the parent in a state's mean and in its variance.
_PARENT_FRAMES = (2.0, 4.0)
_PARENT_VISITS = (2.0, 2.0)


class States(NamedTuple):
    mean: np.ndarray
    variance: np.ndarray
    stay: np.ndarray  # the probability of the self-loop

    def take_rows(self, rows: np.ndarray) -> "States":
        return States(*(field[rows] for field in self))

    def compute_weights(self, columns: slice = slice(None)) -> np.ndarray:
        """One row per state, whose product with a frame's powers is that frame's log density."""
        mean, variance = self.mean[:, columns], self.variance[:, columns]
        constant = (mean**2 / variance + np.log(2 * np.pi * variance)).sum(axis=1)
        return np.column_stack([-0.5 / variance, mean / variance, -0.5 * constant])


class Statistics(NamedTuple):
    """Per-state sums of the powers of its frames and of the powers of its visits' durations."""

    frames: np.ndarray
    visits: np.ndarray

    def estimate_most_likely_states(self) -> States:
        mean, variance = compute_mean_and_variance(self.frames)
        stay = 1 - self.visits[:, -1] / self.visits[:, -2]
        return States(mean, np.maximum(variance, VARIANCE_FLOOR), np.clip(stay, *_STAY_RANGE))

    def take_rows(self, rows: np.ndarray) -> "Statistics":
        return Statistics(self.frames[rows], self.visits[rows])

    def smooth_states(self, parents: "Statistics") -> "Statistics":
        """Most phones in context occur once or twice, too few for parameters that are all their own."""
        return Statistics(
            _smooth_moments(self.frames, parents.frames, *_PARENT_FRAMES),
            _smooth_moments(self.visits, parents.visits, *_PARENT_VISITS),
        )


def _smooth_moments(own: np.ndarray, parent: np.ndarray, for_mean: float, for_variance: float) -> np.ndarray:
    (mean, variance), (parent_mean, parent_variance) = compute_mean_and_variance(own), compute_mean_and_variance(parent)
    count = own[:, -1:]
    new_mean = (count * mean + for_mean * parent_mean) / (count + for_mean)
    scatter = count * (variance + (mean - new_mean) ** 2)
    new_variance = (scatter + for_variance * parent_variance) / (count + for_variance)
    return count * np.hstack([new_variance + new_mean**2, new_mean, np.ones_like(count)])


def compute_powers(rows: np.ndarray) -> np.ndarray:
    return np.concatenate([rows * rows, rows, np.ones((len(rows), 1))], axis=1)


def compute_mean_and_variance(summed_powers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    square, mean = np.hsplit(summed_powers[:, :-1] / summed_powers[:, -1:], 2)
    return mean, square - mean**2


def standardise_rows(rows: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Clipped, so that an outlier frame cannot overflow a score."""
    return ((rows - centre) / scale).clip(-_LARGEST_DEVIATION, _LARGEST_DEVIATION)


def list_states(models: np.ndarray) -> np.ndarray:
    return (STATES * models[:, None] + np.arange(STATES)).ravel()
