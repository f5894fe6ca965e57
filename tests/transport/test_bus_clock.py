import time

import numpy as np
import pytest

from midsag.core.timebase import MILLISECOND, SECOND, TICK
from midsag.transport.clock import MAX_SLEW, BusClock


def simulate_clock(bus_time, seconds, delay_ms=20, jitter_ms=10, seed=0):
    """The clock, and a row for each tick once it has settled: its reading, the truth, and its stated error."""
    clock, random, rows = BusClock(), np.random.default_rng(seed), []
    for now in range(0, seconds * SECOND, TICK):
        if clock.probes < 48 or now % (5 * TICK) == 0:
            out, back = ((delay_ms + jitter_ms * random.uniform(-1, 1, 2)) * MILLISECOND).astype(int).tolist()
            clock.add_probe(now - out - back, round(bus_time(now - back)), now)
        if clock.settled:
            rows.append((clock.convert_local_time(now), bus_time(now), clock.estimate_error(now)))
    return clock, *np.array(rows).T


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("delay_ms", "jitter_ms", "limit_ms"), [(0.1, 0.05, 0.1), (20, 10, 2.5)])
@pytest.mark.parametrize("drift", [-100e-6, 100e-6])
def test_it_follows_a_drifting_bus_smoothly_and_within_its_stated_error(drift, delay_ms, jitter_ms, limit_ms, seed):
    clock, read, true, stated = simulate_clock(
        lambda now: 5 * SECOND + now * (1 + drift), 60, delay_ms, jitter_ms, seed
    )
    assert np.abs(read - true).max() < limit_ms * MILLISECOND
    assert (np.abs(read - true) <= stated).all()
    assert np.abs(np.diff(read) / TICK - 1).max() < MAX_SLEW + 500e-6
    assert clock.drift == pytest.approx(drift, abs=40e-6)


def test_a_small_shift_is_slewed():
    clock, read, true, _ = simulate_clock(lambda now: now - (now > 5 * SECOND) * 50 * MILLISECOND, 20, 0.1, 0.05)
    assert np.abs(np.diff(read) - TICK).max() < 0.25 * MILLISECOND
    assert abs(read - true)[-1] < 0.1 * MILLISECOND and not clock.stepped


@pytest.mark.parametrize("jump", [-3600 * SECOND, 3600 * SECOND])
def test_a_bus_with_another_clock_is_followed_at_once(jump):
    clock, read, true, _ = simulate_clock(lambda now: now + (now > 5 * SECOND) * jump, 8)
    assert np.count_nonzero(abs(read - true) > 10 * MILLISECOND) <= 6
    assert clock.stepped == pytest.approx(jump, abs=20 * MILLISECOND)


def test_the_stated_error_grows_while_no_probe_returns():
    clock, *_ = simulate_clock(lambda now: now, 2, 0.1, 0.05)
    assert clock.estimate_error(2 * SECOND) < 0.2 * MILLISECOND < MILLISECOND < clock.estimate_error(13 * SECOND)


def test_a_probe_that_is_taken_in_late_does_not_turn_time_back(monkeypatch):
    clock, *_ = simulate_clock(lambda now: now, 2, 0.1, 0.05)
    monkeypatch.setattr(time, "perf_counter_ns", lambda: 3 * SECOND)
    before = clock.read_time()
    clock.add_probe(2 * SECOND, 2 * SECOND - 50 * MILLISECOND, 2 * SECOND + 1000)
    assert clock.convert_local_time(3 * SECOND) < before == clock.read_time()
