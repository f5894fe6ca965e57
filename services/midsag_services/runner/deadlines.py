"""Timeouts for fusion's inputs."""

from midsag.core.timebase import TICK, ceil_to_tick
from midsag.wire.messages import Deadline, Estimate

_MAX_PAUSE = 5 * TICK  # ticks that have been sent need a deadline only so that the stage can release their rows


class Deadlines:
    """A tick is due `wait` after its look-ahead, or sooner if output would otherwise pause for longer than `wait`."""

    def __init__(self, wait: int) -> None:
        self._wait = wait
        self._last_deadline = self._unsent = self._last_output = 0

    def record_output(self, output: Estimate, now: int) -> None:
        self._unsent, self._last_output = output.time + len(output.mean) * TICK, now

    def get_next_time(self, now: int, lookahead: int) -> int:
        tick = self._get_next_needed_tick() if self._last_deadline else ceil_to_tick(now - lookahead - self._wait)
        return min(tick + lookahead + self._wait, self._get_early_deadline(lookahead))

    def pop_due_deadline(self, now: int, lookahead: int) -> Deadline | None:
        """After a stall, one deadline covers every tick that has become due."""
        tick = self._unsent if now >= self._get_early_deadline(lookahead) else 0
        tick = max(tick, (now - lookahead - self._wait) // TICK * TICK)
        if tick <= self._last_deadline:
            return None
        self._last_deadline = tick
        return Deadline(time=tick)

    def _get_next_needed_tick(self) -> int:
        return min(max(self._last_deadline + TICK, self._unsent), self._last_deadline + _MAX_PAUSE)

    def _get_early_deadline(self, lookahead: int) -> int:
        if self._unsent <= self._last_deadline:
            return 2**63
        return max(self._last_output + self._wait, self._unsent + lookahead + self._wait // 2)
