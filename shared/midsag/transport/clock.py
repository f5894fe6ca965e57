"""One process's estimate of the bus clock."""

from typing import NamedTuple

import numpy as np

from midsag.core.operating_system import read_clock_ns
from midsag.core.timebase import MILLISECOND

MAX_SLEW = 0.005  # 0.2 ms a tick, where the acoustic stage allows 4 ms
_MAX_SLEWED = 100 * MILLISECOND  # a larger difference is a clock step, not drift
_MAX_DRIFT = 500e-6
_UNSEEN_DRIFT = 100e-6  # what the stated error allows for while no probe returns
_DRIFT_PRIOR = 3e6  # shrinks the drift towards 0 while the probes' time span is short relative to their round trips
_KEPT_PROBES = 256
_SETTLING_PROBES = 16


class _OffsetModel(NamedTuple):
    """The offset from the local clock: a line, and the remaining slew towards it."""

    since: int = 0
    offset: int = 0
    drift: float = 0.0
    lag: int = 0
    margin: float = 0.0
    stepped: int = 0

    def get_lag(self, stamp: int) -> float:
        slewed = MAX_SLEW * max(0, stamp - self.since)
        return self.lag - max(-slewed, min(slewed, self.lag))

    def convert_stamp(self, stamp: int) -> int:
        return stamp + self.offset + round(self.drift * (stamp - self.since) + self.get_lag(stamp))


class BusClock:
    """Each probe bounds the offset from both sides. The clock follows the line furthest from all the bounds.

    Only the quickest way out and the quickest way back count, and they need not belong to one probe.
    One thread may add probes while another reads.
    """

    def __init__(self) -> None:
        self._probes = np.empty((0, 3), np.int64)  # sent, bus time, received
        self._offset_model = _OffsetModel()
        self._latest = (0, 0)
        self.settled = False

    @property
    def probes(self) -> int:
        return len(self._probes)

    @property
    def drift(self) -> float:
        """How much faster the bus clock runs, as a fraction."""
        return self._offset_model.drift

    @property
    def stepped(self) -> int:
        """The sum of its jumps since it settled. It jumps only where the bus has another clock, as after a reboot."""
        return self._offset_model.stepped

    def add_probe(self, sent: int, bus_time: int, received: int) -> None:
        if received < sent:
            return
        probes = np.vstack([self._probes[1 - _KEPT_PROBES :], (sent, bus_time, received)])
        while (line := _fit_widest_line(probes))[2] < 0:
            probes = probes[len(probes) // 2 :]  # no line fits them all, so a clock has changed its rate or jumped
        (offset, drift, margin), stepped = line, self._offset_model.stepped
        lag = self._offset_model.convert_stamp(received) - received - offset
        if not self.settled:
            lag = 0
        elif abs(lag) > _MAX_SLEWED:
            lag, stepped = 0, stepped - lag
        self._probes, self._offset_model = probes, _OffsetModel(received, offset, drift, lag, margin, stepped)
        self.settled |= len(probes) >= _SETTLING_PROBES

    def convert_local_time(self, stamp: int) -> int:
        return self._offset_model.convert_stamp(stamp)

    def read_time(self) -> int:
        offset_model, (stepped, latest) = self._offset_model, self._latest
        now = offset_model.convert_stamp(read_clock_ns())
        if self.settled:
            # A new course starts when its probe returned, which is a moment before it is known here.
            now = max(now, latest) if stepped == offset_model.stepped else now
            self._latest = offset_model.stepped, now
        return now

    def estimate_error(self, stamp: int) -> float:
        """The maximum error at this local time, for any asymmetry between the two paths to the bus."""
        offset_model = self._offset_model
        return (
            offset_model.margin + abs(offset_model.get_lag(stamp)) + _UNSEEN_DRIFT * max(0, stamp - offset_model.since)
        )


def _fit_widest_line(probes: np.ndarray) -> tuple[int, float, float]:
    """The offset at the last probe's return, the drift, and the distance to the nearest bound."""
    _, last_bus_time, last_received = probes[-1].tolist()
    sent, bus_time, received = (probes - (last_received, last_bus_time, last_received)).T.astype(float)
    upper, lower = bus_time - sent, bus_time - received
    drift = 0.0
    # The gap between the bounds is concave in the drift, and its slope is the time between the two that bind.
    for halving in range(1, 15):
        highs, lows = upper - drift * sent, lower - drift * received
        top, bottom = highs.argmin(), lows.argmax()
        slope = received[bottom] - sent[top] - _DRIFT_PRIOR * max(0, highs[top] - lows[bottom]) * drift
        drift += (_MAX_DRIFT if slope > 0 else -_MAX_DRIFT) / 2**halving
    high, low = float((upper - drift * sent).min()), float((lower - drift * received).max())
    return last_bus_time - last_received + round((high + low) / 2), drift, (high - low) / 2
