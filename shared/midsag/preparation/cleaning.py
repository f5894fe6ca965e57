"""Dropouts and the low-pass, on samples × sensors × axes."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.signal import butter, sosfiltfilt

from midsag.core.errors import MidsagError
from midsag.core.runs import find_true_runs

_ORDER = 4
_JITTER = 0.25  # of a step: the maximum distance of a timestamp from its grid point


@dataclass(frozen=True)
class Filled:
    times: np.ndarray  # evenly spaced
    positions: np.ndarray  # NaN in long dropouts, and in those at either end
    filled: np.ndarray  # samples × sensors: where a dropout was bridged

    @property
    def rate(self) -> float:
        return float((len(self.times) - 1) / (self.times[-1] - self.times[0]))


def fill_dropouts(times: np.ndarray, positions: np.ndarray, max_length: float = 0.05) -> Filled:
    """Resample to a uniform grid, and interpolate dropouts up to the length limit. Absent rows are dropouts too."""
    grid = _create_even_times(times)
    step = grid[1] - grid[0]
    result = np.full((len(grid), *positions.shape[1:]), np.nan)
    filled = np.zeros(result.shape[:2], bool)
    for sensor in range(positions.shape[1]):
        present = np.isfinite(positions[:, sensor]).all(axis=1)
        if present.sum() < 2:
            continue
        known = times[present]
        right = np.searchsorted(known, grid).clip(1, len(known) - 1)
        since, until = grid - known[right - 1], known[right] - grid
        inside = np.minimum(since, until) >= 0
        measured = (np.minimum(abs(since), abs(until)) <= _JITTER * step) | (inside & (since + until < 1.75 * step))
        filled[:, sensor] = ~measured & inside & (since + until <= max_length + (1 + _JITTER) * step)
        kept = measured | filled[:, sensor]
        # Monotone cubics follow a curve better than lines do, and never overshoot.
        curve = PchipInterpolator(known, positions[present, sensor])
        result[kept, sensor] = curve(grid[kept].clip(known[0], known[-1]))
    return Filled(grid, result, filled)


def can_low_pass(rate: float, cutoff: float) -> bool:
    """At a lower rate, the samples hold next to nothing above the cutoff."""
    return 0 < cutoff < 0.45 * rate


def low_pass(positions: np.ndarray, rate: float, cutoff: float = 20.0) -> np.ndarray:
    """A Butterworth filter run forwards and backwards over uniform samples, on each segment between gaps."""
    result = positions.astype(float)
    if not can_low_pass(rate, cutoff):
        return result
    sections = butter(_ORDER, cutoff, fs=rate, output="sos")
    for sensor in range(positions.shape[1]):
        for span in find_true_runs(~np.isnan(positions[:, sensor]).any(axis=1)):
            # Subtracting the line between its ends keeps the filter's transient from distorting a short segment.
            segment = result[span, sensor]
            line = np.linspace(segment[0], segment[-1], len(segment))
            padding = min(len(segment) - 1, round(5 * rate / cutoff))
            segment[:] = line + sosfiltfilt(sections, segment - line, axis=0, padlen=padding)
    return result


def _create_even_times(times: np.ndarray) -> np.ndarray:
    steps = np.diff(times)
    typical = np.median(steps)
    step = steps[steps < 1.75 * typical].mean()  # the median alone is off where stamps are rounded
    counts = np.maximum(np.rint(steps / step), 1)
    resampled = (abs(steps / step - counts) < 2 * _JITTER).all()
    count = counts.sum() if resampled else np.rint((times[-1] - times[0]) / step)
    if count > 20 * len(times) + 10_000:
        raise MidsagError(f"its time jumps by {steps.max():g} s. Correct the stamps, or split the file there.")
    return np.linspace(times[0], times[-1], int(count) + 1)
