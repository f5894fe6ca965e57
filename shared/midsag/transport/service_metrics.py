"""A service's own counters and rates."""

import os
import socket
import statistics
from collections import deque
from collections.abc import Callable

from midsag import __version__
from midsag.core.timebase import MILLISECOND, SECOND
from midsag.wire.messages import MAX_NAME, MAX_PROBLEM, ServiceStatus

_WINDOW = 2 * SECOND
_MAX_PRINTED = 20


class ServiceMetrics:
    def __init__(self, name: str, on_problem: Callable[[str], None] | None = None) -> None:
        self._name, self._on_problem = name, on_problem
        self.model = ""
        self.lost = self.late = self.malformed = 0
        self._problem, self._problem_time = "", 0
        self._printed: set[str] = set()
        self._sent: deque[tuple[int, int]] = deque(maxlen=1000)

    def count_sent(self, topic: str, time: int, now: int) -> None:
        if topic != "face.view":
            self._sent.append((now, now - time))

    def reset_timestamps(self) -> None:
        self._sent.clear()
        self._problem = ""

    def count_malformed_message(self, cause: str, now: int) -> None:
        self.malformed += 1
        self.report_problem(f"Dropped a message: {cause}.", now)

    def report_problem(self, problem: str, now: int) -> None:
        """Report a problem for the next few seconds, and once to `on_problem`."""
        self._problem, self._problem_time = problem, now
        if self._on_problem and problem not in self._printed and len(self._printed) < _MAX_PRINTED:
            self._printed.add(problem)
            self._on_problem(problem)

    def get_status(self, now: int) -> ServiceStatus:
        recent = self._sent
        while recent and recent[0][0] <= now - _WINDOW:
            recent.popleft()
        span = recent[-1][0] - recent[0][0] if recent else 0
        return ServiceStatus(
            name=self._name,
            host=socket.gethostname()[:MAX_NAME],
            pid=os.getpid(),
            version=__version__,
            model=self.model[:MAX_NAME],
            rate=(len(recent) - 1) * SECOND / span if span else 0.0,
            delay_ms=statistics.median(age for _, age in recent) / MILLISECOND if recent else None,
            lost=self.lost,
            late=self.late,
            malformed=self.malformed,
            problem=self._problem[:MAX_PROBLEM] if now - self._problem_time < _WINDOW else "",
        )
