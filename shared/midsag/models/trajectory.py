"""The most likely trajectory, given each frame's mean and variance of position and velocity (2010 paper, 4.3).

With Δp(t) = p(t) − p(t−1), the normal equations WᵀPW p = WᵀPμ are tridiagonal for each output.
Means and variances are frames × (positions, then deltas). The first frame's delta is not used.
"""

from collections.abc import Sequence

import numpy as np


def append_deltas(rows: np.ndarray) -> np.ndarray:
    return np.concatenate([rows, rows - np.concatenate([rows[:1], rows[:-1]])], axis=1)


def generate_trajectory(means: Sequence[np.ndarray], variances: Sequence[np.ndarray]) -> np.ndarray:
    """For a whole utterance, given in pieces, as one tridiagonal solve."""
    from scipy.linalg.lapack import dptsv

    frames, outputs = sum(map(len, means)), means[0].shape[1] // 2
    if frames < 2:
        return np.concatenate(means)[:, :outputs]
    # In place: on a long recording, allocation costs more than the arithmetic.
    precisions, weighted = np.empty((2 * outputs, frames)), np.empty((2 * outputs, frames))
    np.reciprocal(np.concatenate(variances, out=precisions.T), out=precisions.T)
    precisions[outputs:, 0] = 0  # which also keeps the outputs apart, laid end to end
    np.concatenate(means, out=weighted.T)
    weighted *= precisions
    (diagonal, coupling), (right, pull) = precisions.reshape(2, -1), weighted.reshape(2, -1)
    diagonal += coupling
    diagonal[:-1] += coupling[1:]
    right += pull
    right[:-1] -= pull[1:]
    coupling *= -1
    *_, solution, failed = dptsv(diagonal, coupling[1:], right, overwrite_d=True, overwrite_e=True, overwrite_b=True)
    if failed:
        raise ValueError("A trajectory needs variances above 0")
    return solution.reshape(outputs, -1).T


class FixedLagSmoother:
    """Each frame as `generate_trajectory` would give it if the utterance ended `lag` frames later."""

    def __init__(self, outputs: int, lag: int) -> None:
        self._lag = lag
        # For each frame not yet sent: its filtered position, and p(t−1) = offset + gain × p(t).
        self._pending = np.empty((0, 3, outputs))
        self._position, self._precision = np.zeros(outputs), np.zeros(outputs)

    def push_frames(self, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """Returns the frames that now have `lag` frames after them."""
        outputs, precisions = len(self._position), np.reciprocal(variance, dtype=np.float64)
        deltas, pulls = mean[:, outputs:], mean[:, :outputs] * precisions[:, :outputs]
        pending = np.empty((len(self._pending) + len(mean), 3, outputs))
        pending[: len(self._pending)], steps = self._pending, pending[len(self._pending) :]
        position, precision = self._position, self._precision
        frames = zip(steps, deltas, pulls, precisions[:, :outputs], precisions[:, outputs:], strict=True)
        for step, delta, pull, own, coupling in frames:
            gain, predicted = coupling / (precision + coupling), position + delta
            step[1], step[2], carried = position - gain * predicted, gain, gain * precision
            precision = carried + own
            step[0] = position = (carried * predicted + pull) / precision
        self._position, self._precision = position, precision
        ready = max(0, len(pending) - self._lag)
        rows = pending[self._lag :, 0]
        for back in range(self._lag if ready else 0, 0, -1):
            rows = pending[back : back + ready, 1] + pending[back : back + ready, 2] * rows
        self._pending = pending[ready:]
        return rows

    def flush_frames(self) -> np.ndarray:
        pending, self._pending = self._pending, self._pending[:0]
        rows = pending[:, 0].copy()
        for frame in range(len(rows) - 1, 0, -1):
            rows[frame - 1] = pending[frame, 1] + pending[frame, 2] * rows[frame]
        return rows
