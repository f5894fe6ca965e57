"""Bringing a sensor's samples, at any times, onto a feature grid."""

import math
from bisect import bisect_left, bisect_right

import numpy as np

from midsag.core.timebase import MILLISECOND, REACH, SECOND, TICK
from midsag.stages.feature_grid import FeatureGrid
from midsag.wire.messages import Features

_MAX_HOLD = 150 * MILLISECOND  # the maximum time for which a sample is held
_MAX_GAP = SECOND  # after a longer silence, a new recording starts
_LOW_PASS_SPACING = 0.6  # a sensor whose samples are closer than this many rows is low-passed
# A row on a tick completes an estimate. Where it is only one of several, holding a frame for it costs little.
_FRAME_TIMEOUT = 25 * MILLISECOND
_COIL_INTERVAL = 10 * MILLISECOND  # that of the slowest articulographs


class Regridder:
    """Interpolates, or low-passes where the sensor is faster. No row reads more than REACH ahead."""

    def __init__(self, grid: FeatureGrid) -> None:
        self._grid = grid
        self._half_width = min(grid.step, REACH)
        self.cut = grid.compute_cut(self._half_width + _COIL_INTERVAL)
        self._times: list[int] = []
        self._values = np.empty((0, 0))

    def push_samples(self, times: np.ndarray, values: np.ndarray, end: int | None = None) -> list[Features]:
        """`values` holds a row for each time, with NaN where the sensor had nothing."""
        outputs, new = [], times.tolist()
        if new and self._times and not 0 < new[0] - self._times[-1] <= _MAX_GAP:
            outputs += self._emit_features(self._times[-1] + 1)
        if new and not self._times:
            self._grid.start_recording(new[0] - REACH)
            self._values = np.empty((0, values.shape[1]))
        if new:
            self._times += new
            self._values = np.concatenate([self._values, values])
        return outputs + self._emit_features(end) if self._times else outputs

    def _emit_features(self, end: int | None) -> list[Features]:
        times, grid = self._times, self._grid
        start, count = grid.next * grid.step, grid.count_rows_before(times[-1] + 1 if end is None else end)
        while self._find_held_sample(start + count * grid.step) is not None:
            count += 1
        row_times = range(start, start + count * grid.step, grid.step)
        fast = [row for row, time in enumerate(row_times) if self._is_fast(time)]
        if end is None:
            waiting = (row for row in fast if row_times[row] + self._half_width > times[-1])
            row_times = row_times[: grid.count_sendable_rows(next(waiting, count))]
            fast = fast[: bisect_left(fast, len(row_times))]
        rows = self._interpolate_rows(row_times)
        if fast:
            smoothed = self._apply_low_pass(start + grid.step * np.array(fast))
            rows[fast] = np.where(np.isnan(smoothed), rows[fast], smoothed)
        outputs = grid.pack_rows(rows, end)
        keep = len(times) if end is not None else max(0, bisect_left(times, grid.next * grid.step - REACH) - 2)
        self._times, self._values = times[keep:], self._values[keep:]
        return outputs

    def _find_held_sample(self, time: int) -> int | None:
        """The sample to hold for this time, if waiting for the sensor's next would add too much delay."""
        times, timeout = self._times, _FRAME_TIMEOUT if self._grid.step < TICK and time % TICK == 0 else REACH
        index = bisect_right(times, time - (TICK - timeout))
        is_held = 0 < index < len(times) and times[index] <= time < 2 * times[index] - times[index - 1] - timeout
        return index if is_held else None

    def _is_fast(self, time: int) -> bool:
        left = bisect_right(self._times, time) - 1
        close = left > 0 and self._times[left] - self._times[left - 1] < _LOW_PASS_SPACING * self._grid.step
        return close and self._find_held_sample(time) is None

    def _interpolate_rows(self, row_times: range) -> np.ndarray:
        if not row_times:
            return self._values[:0]
        missing = np.logical_or.reduce(np.isnan(self._values), 1).tolist()
        earlier, later, fractions = zip(*(self._find_neighbours(time, missing) for time in row_times), strict=True)
        fraction = np.array(fractions)[:, None]
        return (1 - fraction) * self._values.take(earlier, axis=0) + fraction * self._values.take(later, axis=0)

    def _find_neighbours(self, time: int, missing: list[bool]) -> tuple[int, int, float]:
        """Two samples, and the weight of the second. It is NaN where no sample is usable."""
        if (held := self._find_held_sample(time)) is not None:
            return held, held, math.nan if missing[held] else 0
        times, right = self._times, bisect_right(self._times, time)
        left = right - 1
        since = time - times[left]
        has_earlier = left >= 0 and since <= _MAX_HOLD and not missing[left]
        has_later = right < len(times) and since != 0 and times[right] - time <= REACH and not missing[right]
        if has_earlier and has_later:
            return left, right, since / (times[right] - times[left])
        return (left, left, 0) if has_earlier else (right, right, 0) if has_later else (0, 0, math.nan)

    def _apply_low_pass(self, row_times: np.ndarray) -> np.ndarray:
        times = np.array(self._times)
        first, stop = np.searchsorted(times, [row_times - self._half_width, row_times + self._half_width])
        window = first[:, None] + np.arange((stop - first).max())
        inside, window = window < stop[:, None], np.minimum(window, len(times) - 1)
        values = self._values[window]
        weights = 1 - np.abs(times[window] - row_times[:, None]) / self._half_width
        weights *= inside & ~np.isnan(values).any(axis=2)
        with np.errstate(invalid="ignore"):
            return np.einsum("rw,rwc->rc", weights, np.nan_to_num(values)) / weights.sum(axis=1)[:, None]
