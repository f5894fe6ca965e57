"""Streaming recognition: from input frames to network states."""

import numpy as np

from midsag.models.hmm.densities import compute_log_densities
from midsag.models.hmm.states import STATES, compute_powers, standardise_rows
from midsag.models.hmm.viterbi import Viterbi
from midsag.models.trajectory import append_deltas

_MAX_BATCH_DENSITIES = 2**19  # frames × model states held at once


class Recogniser:
    def __init__(self, centre: np.ndarray, scale: np.ndarray, weights: np.ndarray, viterbi: Viterbi) -> None:
        self._centre, self._scale, self._weights, self._viterbi = centre, scale, weights, viterbi
        self._previous = np.empty((0, len(centre) // 2))

    def push_rows(self, rows: np.ndarray) -> np.ndarray:
        decided = [np.empty(0, np.int32)]
        batch_size = max(_MAX_BATCH_DENSITIES // max(self._weights.shape), 1)
        for start in range(0, len(rows), batch_size):
            batch = np.concatenate([self._previous, rows[start : start + batch_size]])
            frames = standardise_rows(append_deltas(batch)[len(self._previous) :], self._centre, self._scale)
            self._previous = batch[-1:]
            decided.append(self._viterbi.push_densities(compute_log_densities(compute_powers(frames), self._weights)))
        return np.concatenate(decided)

    def flush_states(self) -> np.ndarray:
        return self._viterbi.flush_states()


def find_visits(path: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The nodes that a path goes through, and the frames that it spends in each."""
    nodes = path // STATES
    starts = np.flatnonzero((np.diff(nodes, prepend=-1) != 0) | (np.diff(path, prepend=0) < 0))
    return nodes[starts], np.diff(starts, append=len(path))
