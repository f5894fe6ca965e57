"""Causal measures of an input's signal quality, per tick, from its features."""

import math
from typing import Self

import numpy as np
from msgspec import Struct

from midsag.models.estimator import compute_spread

# Whether the row differs from the last, whether it is the first, how widely recent rows vary, and how far their
# mean lies from that of training. The last two are in training spreads.
MOVED, FRESH, LIVELINESS, DISTANCE = range(4)
MEASURES = 4
_FROZEN_STEP = 0.06  # of the typical step; not 0, since the face tracker's output keeps converging on a frozen image
MEMORY_TICKS = 30
_FIRST_CREDIT, _TRUSTED_CREDIT, _MAX_CREDIT = 1, 6, 9


class TrainingRange(Struct, frozen=True):
    centre: np.ndarray
    scale: np.ndarray
    step: float  # the mean change in a tick, in units of `scale`

    @classmethod
    def fit(cls, rows: np.ndarray, rows_per_tick: int) -> Self:
        complete = rows[~np.isnan(rows).any(axis=1)].astype(float)
        scale = compute_spread(complete)
        steps = np.sqrt(np.square(np.diff(complete[::rows_per_tick] / scale, axis=0)).mean(axis=1))
        return cls(complete.mean(axis=0), scale, float(steps.mean()))


class QualityMeter:
    """Reads one input's rows, one per tick. It resets after a missing row, and skips the first `lead` rows."""

    def __init__(self, typical: TrainingRange, lead: int = 0) -> None:
        self._training_range, self._lead, self._seen = typical, lead, 0

    def push_rows(self, rows: np.ndarray) -> np.ndarray:
        """A row of measures for each; NaN for one that is missing or skipped."""
        measures = np.full((len(rows), MEASURES), np.nan)
        for index, row in enumerate((rows - self._training_range.centre) / self._training_range.scale):
            if not math.isfinite(row @ row):
                self._seen = 0
                continue
            moved, liveliness = self._update_statistics(row)
            if self._seen > self._lead:
                measures[index] = moved, self._seen == self._lead + 1, liveliness, _compute_rms(self._mean)
        return measures

    def _update_statistics(self, row: np.ndarray) -> tuple[bool, float]:
        if not self._seen:
            self._last, self._mean, self._variance = row, row, 0.0
        self._seen += 1
        moved, change = _compute_rms(row - self._last) > _FROZEN_STEP * self._training_range.step, row - self._mean
        fraction = 1 / min(self._seen, MEMORY_TICKS)
        self._last, self._mean = row, self._mean + fraction * change
        self._variance = (1 - fraction) * (self._variance + fraction * _compute_rms(change) ** 2)
        return moved, math.log1p(math.sqrt(self._variance))


class Trust:
    """An input's reliability falls while it is constant and the other varies. A pause of both has no effect."""

    def __init__(self) -> None:
        self._credits = [_FIRST_CREDIT, _FIRST_CREDIT]

    def push_rows(self, measures: np.ndarray) -> np.ndarray:
        """From ticks × inputs × measures, to ticks × inputs: 1 for the more reliable input, and 0 for a frozen one."""
        trust = np.empty(measures.shape[:2])
        for tick, inputs in enumerate(measures.tolist()):
            anything_moved = any(item[MOVED] == 1 for item in inputs)
            for index, item in enumerate(inputs):
                if item[FRESH] == 1:
                    self._credits[index] = _FIRST_CREDIT
                if anything_moved and not math.isnan(item[MOVED]):
                    self._credits[index] = min(max(self._credits[index] + (2 if item[MOVED] else -1), 0), _MAX_CREDIT)
            full = min(max(self._credits), _TRUSTED_CREDIT)
            trust[tick] = [min(credit / full, 1) for credit in self._credits]
        return trust


def _compute_rms(row: np.ndarray) -> float:
    return math.sqrt(row @ row / len(row))
