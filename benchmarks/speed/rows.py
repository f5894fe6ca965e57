"""A measured figure beside its target, and how work is timed."""

import operator
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

_COMPARISONS = {"at most": operator.le, "at least": operator.ge}


class Row(NamedTuple):
    job: str
    value: float
    unit: str
    bound: str = ""  # "at most" or "at least"; with none, the figure is only reported
    target: float = 0
    detail: str = ""

    @property
    def missed(self) -> bool:
        return bool(self.bound) and not _COMPARISONS[self.bound](self.value, self.target)

    def __str__(self) -> str:
        verdict = f"{self.bound} {self.target:g}" + ", MISSED" * self.missed if self.bound else ""
        return f"{self.job:68} {self.value:8.3g} {self.unit:6} {verdict:22} {self.detail}".rstrip()


def compare_speed(
    job: str,
    own: Callable[[], object],
    peer: Callable[[], object],
    target: float,
    rounds: int = 3,
    clock: Callable[[], float] = time.perf_counter,
) -> Row:
    """Return the median speed ratio to the peer. Rounds alternate, so that both see the same machine load."""
    times = [(measure_seconds(own, clock), measure_seconds(peer, clock)) for _ in range(rounds)]
    own_result, peer_result = map(statistics.median, zip(*times, strict=True))
    return Row(
        job, peer_result / own_result, "times", "at least", target, f"{own_result:.3g} s against {peer_result:.3g} s"
    )


def measure_seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    start = clock()
    work()
    return clock() - start


def find_real_data(name: str) -> Path:
    if not (directory := Path(os.environ.get("MIDSAG_DATA", ""), name)).is_dir():
        raise SystemExit(f"This job needs real recordings. Set MIDSAG_DATA to a directory that holds {name}/.")
    return directory
