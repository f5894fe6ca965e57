"""Buffering rows by index until those of another stream arrive."""

from collections.abc import Iterable

import numpy as np

from midsag.core.timebase import SECOND
from midsag.wire.messages import Features


class Timeline:
    def __init__(self, width: int) -> None:
        self._width = width
        self._blocks: list[tuple[int, np.ndarray]] = []
        self.first: int | None = None
        self.stop = -(2**62)  # rows before this have either come or will not

    def add_rows(self, start: int, rows: np.ndarray) -> None:
        self._blocks.append((start, rows))
        self.first = start if self.first is None else self.first
        self.stop = max(self.stop, start + len(rows))

    def add_features(self, features: Features) -> None:
        self.add_rows(features.time * features.rate // SECOND, features.values)

    def peek_rows(self, start: int, stop: int) -> np.ndarray:
        """The rows from `start` to `stop`, NaN where none came. They may be a view of what was added."""
        if self._blocks and (first := self._blocks[-1][0]) <= start <= stop <= first + len(self._blocks[-1][1]):
            return self._blocks[-1][1][start - first : stop - first].astype(float, copy=False)
        result = np.full((stop - start, self._width), np.nan)
        for first, rows in self._blocks:
            low, high = max(start, first), min(stop, first + len(rows))
            if low < high:
                result[low - start : high - start] = rows[low - first : high - first]
        return result

    def take_rows(self, start: int, stop: int) -> np.ndarray:
        """Like `peek_rows`, and discard everything before `stop`."""
        result = self.peek_rows(start, stop)
        self._blocks = [(first, rows) for first, rows in self._blocks if first + len(rows) > stop]
        return result


def take_stacked_rows(timelines: Iterable[Timeline], start: int, stop: int) -> np.ndarray:
    """Rows × timelines × columns."""
    return np.concatenate([timeline.take_rows(start, stop)[:, None] for timeline in timelines], axis=1)


def find_earliest_row(timelines: list[Timeline]) -> int | None:
    return min((timeline.first for timeline in timelines if timeline.first is not None), default=None)
