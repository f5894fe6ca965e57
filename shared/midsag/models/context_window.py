"""Each frame concatenated with its neighbours. An utterance's edges are padded with its first and last frames."""

import numpy as np

from midsag.core.arrays import view_windows


class ContextWindow:
    def __init__(self, width: int, before: int, after: int) -> None:
        self._before, self._after = before, after
        self._held = np.empty((0, width))
        self._started = False

    def push_rows(self, rows: np.ndarray) -> np.ndarray:
        """Returns the windows that are now complete, as frames × features × neighbours."""
        lead = [] if self._started else [rows[:1]] * self._before
        self._started |= len(rows) > 0
        held, span = np.concatenate([self._held, *lead, rows]), self._before + self._after + 1
        self._held = held[max(0, len(held) - span + 1) :]
        return view_windows(np.ascontiguousarray(held), span)

    def flush_rows(self) -> np.ndarray:
        return self.push_rows(np.repeat(self._held[-1:], self._after, axis=0))
