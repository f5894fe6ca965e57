"""Low-overhead versions of NumPy helpers. A live service runs with cold caches, so call overhead dominates."""

import math

import numpy as np

_MAX_STATISTICS_ROWS = 25_000


def compute_energy(array: np.ndarray) -> float:
    """The sum of squares. It is finite only if every number is, and bounds them all."""
    return float(np.vdot(array, array))


def is_all_finite(array: np.ndarray) -> bool:
    return math.isfinite(compute_energy(array)) or bool(np.isfinite(array).all())


def view_windows(rows: np.ndarray, span: int) -> np.ndarray:
    """Each run of `span` rows, along a new last axis, as `sliding_window_view` gives them. `rows` is contiguous."""
    shape = (max(0, len(rows) - span + 1), *rows.shape[1:], span)
    return np.ndarray(shape, rows.dtype, rows, strides=(*rows.strides, rows.strides[0]))


def clamp_values(values: np.ndarray, minimum: np.ndarray | float, maximum: np.ndarray | float) -> np.ndarray:
    return np.minimum(np.maximum(values, minimum), maximum)


def compute_axis_mean(values: np.ndarray, axis: int) -> np.ndarray:
    return np.add.reduce(values, axis) / values.shape[axis]


def interpolate_rows(
    times: np.ndarray,
    rows: np.ndarray,
    query_times: np.ndarray,
    max_gap: float | None = None,
    before: float | None = None,
) -> np.ndarray:
    """Linear interpolation of each column, NaN between two `times` that are over `max_gap` apart.

    The first and last rows extend outwards, unless `before` gives the value ahead of the first.
    """
    result = np.column_stack([np.interp(query_times, times, column, before) for column in rows.T])
    if max_gap is not None and len(times) > 1:
        indices = times.searchsorted(query_times).clip(1, len(times) - 1)
        starts, stops = times[indices - 1], times[indices]
        result[(stops - starts > max_gap) & (starts < query_times) & (query_times < stops)] = np.nan
    return result


def get_statistics_stride(row_count: int) -> int:
    """The step between rows that leaves enough for a mean or a covariance, in bounded memory."""
    return max(1, -(-row_count // _MAX_STATISTICS_ROWS))
