"""Streaming sample-rate conversion."""

from typing import Any

import numpy as np

from midsag.core.timebase import SECOND

_HELD_SAMPLES = 18  # of the lower rate: half of the filter, and some rounding


class Resampler:
    """FFmpeg's polyphase filter, chosen for its short delay: about 1 ms, out of the 30 that a row may use."""

    def __init__(self, source_rate: int, target_rate: int) -> None:
        self._source_rate = source_rate
        self._filter: Any = None  # PyAV's types do not know that a plane is a buffer
        self.delay = 0 if source_rate == target_rate else _HELD_SAMPLES * SECOND // min(source_rate, target_rate)
        if source_rate != target_rate:
            import av

            self._frame: Any = av.AudioFrame
            self._filter = av.AudioResampler("flt", "mono", target_rate)

    def push_samples(self, samples: np.ndarray) -> np.ndarray:
        if self._filter is None or not len(samples):
            return samples
        frame = self._frame("flt", "mono", len(samples))
        frame.planes[0].update(np.ascontiguousarray(samples))
        frame.sample_rate = self._source_rate
        parts = [np.frombuffer(part.planes[0], np.float32, part.samples) for part in self._filter.resample(frame)]
        return np.concatenate([samples[:0], *parts])

    def flush_samples(self) -> np.ndarray:
        """The samples still inside the filter, followed by some silence."""
        return self.push_samples(np.zeros(self._source_rate // 100, np.float32))
