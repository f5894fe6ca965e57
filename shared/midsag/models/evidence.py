"""Adaptive fusion's inputs at each tick: the estimates, each input's reliability, and cues to their errors."""

import math
from typing import NamedTuple

import numpy as np

from midsag.core.arrays import clamp_values, compute_axis_mean
from midsag.models.signal_quality import DISTANCE, FRESH, LIVELINESS, MEMORY_TICKS, Trust

PARTS = ("audio", "face", "joint")
CUES = ("audio sd", "face sd", "joint sd", "audio liveliness", "face liveliness", "face shift", "disagreement")
_MIN_SD = 1e-6
_TYPICAL_DISTANCE, _FAR_DISTANCE = 0.7, 1.3


class Evidence(NamedTuple):
    """Each array has a row a tick."""

    means: np.ndarray  # ticks × parts × channels
    log_sds: np.ndarray
    trust: np.ndarray  # ticks × parts; 0 for a part that is missing or frozen
    cues: np.ndarray  # ticks × CUES; NaN where one is unknown

    def select_ticks(self, ticks: np.ndarray | list[bool]) -> "Evidence":
        return Evidence(*(part[ticks] for part in self))


class EvidenceStream:
    def __init__(self) -> None:
        self._trust, self._disagreement, self._compared = Trust(), 0.0, 0

    def push_estimates(self, estimates: np.ndarray, measures: np.ndarray) -> Evidence:
        """`estimates` is ticks × parts × (means, then deviations), with NaN for a missing part.

        `measures` is ticks × inputs × those of `signal_quality`.
        """
        present, width = ~np.isnan(estimates[:, :, 0]), estimates.shape[2] // 2
        means, sds = estimates[:, :, :width], np.maximum(estimates[:, :, width:], _MIN_SD)
        log_sds, trust = np.log(sds), self._trust.push_rows(measures)
        trust = np.concatenate([trust, trust[:, :1] * trust[:, 1:]], axis=1) * present
        # If every remaining input appears frozen, it may only be a pause.
        trust = np.where(np.add.reduce(trust, 1)[:, None], trust, present)
        gaps = np.log1p(compute_axis_mean(np.abs(means[:, 0] - means[:, 1]) / (sds[:, 0] + sds[:, 1]), 1))
        disagreement = self._smooth_gaps(gaps, measures[:, :, FRESH])
        shift = clamp_values((measures[:, 1, DISTANCE] - _TYPICAL_DISTANCE) / (_FAR_DISTANCE - _TYPICAL_DISTANCE), 0, 1)
        # A face that has shifted explains the disagreement; otherwise it counts against the sound.
        cues = [
            compute_axis_mean(log_sds, 2),
            measures[:, :, LIVELINESS],
            np.array([shift, disagreement * (1 - shift)]).T,
        ]
        means, log_sds = (np.where(present[:, :, None], array, 0) for array in (means, log_sds))
        return Evidence(means, log_sds, trust, np.concatenate(cues, axis=1))

    def _smooth_gaps(self, gaps: np.ndarray, fresh: np.ndarray) -> np.ndarray:
        smoothed = gaps.copy()
        for tick, (gap, inputs) in enumerate(zip(gaps.tolist(), fresh.tolist(), strict=True)):
            self._compared *= 1 not in inputs
            if not math.isnan(gap):
                self._compared = min(self._compared + 1, MEMORY_TICKS)
                smoothed[tick] = self._disagreement = self._disagreement + (gap - self._disagreement) / self._compared
        return smoothed
