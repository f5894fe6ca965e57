"""Runs of equal values."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np


def find_runs(values: np.ndarray) -> Iterator[tuple[int, int]]:
    """The start and stop index of each run of equal rows in `values`."""
    start = 0
    for _, run in groupby(values.tolist()):
        stop = start + len(list(run))
        yield start, stop
        start = stop


def find_true_runs(flags: np.ndarray) -> list[slice]:
    return [slice(*run) for run in np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()]
