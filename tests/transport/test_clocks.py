import numpy as np
import pytest

from midsag.audio.sample_clock import SampleClock
from midsag.core.timebase import MILLISECOND, SECOND
from midsag.transport.clock import BusClock
from midsag.wire.messages import MAX_SLIP

RATE, BLOCK = 48_000, 960
LENGTH = BLOCK * SECOND // RATE


def compute_stamps(arrivals):
    clock = SampleClock(RATE)
    return np.array([clock.stamp_block(BLOCK, int(arrival)) for arrival in np.maximum.accumulate(arrivals)])


@pytest.mark.parametrize("drift", [-500e-6, 0, 500e-6])
def test_stamps_follow_a_drifting_device_through_jitter_and_stalls(drift):
    true = 100 * SECOND + np.arange(30_000) * LENGTH * (1 + drift)
    delays = np.random.default_rng(0).exponential(5 * MILLISECOND, len(true))
    delays[500::700] = 400 * MILLISECOND
    stamps = compute_stamps(true + LENGTH + delays)
    assert np.abs(stamps - true)[200:].max() < 2 * MILLISECOND
    assert np.abs(np.diff(stamps[200:]) - LENGTH).max() < 0.05 * MILLISECOND


def test_stamps_recover_from_samples_that_were_lost_unannounced():
    true = np.arange(600) * LENGTH + (np.arange(600) >= 300) * 200 * MILLISECOND
    assert np.abs(compute_stamps(true + LENGTH) - true)[420:].max() < MILLISECOND


def test_the_bus_clock_trusts_the_quickest_probe_and_follows_a_new_bus():
    clock = BusClock()
    clock.add_probe(0, 5010, 20)
    clock.add_probe(100, 5110, 900)
    assert clock.convert_local_time(0) == 5000
    clock.add_probe(1000, 91_050, 1100)
    assert clock.convert_local_time(0) == 90_000


def test_a_late_first_period_is_steered_out_without_breaking_a_block_from_the_next():
    clock, period = SampleClock(RATE), 10 * MILLISECOND
    stamps = [
        clock.stamp_block(RATE // 100, (index + 1) * period + 25 * MILLISECOND * (not index)) for index in range(100)
    ]
    assert np.abs(np.diff(stamps[::5]) - 5 * period).max() < MAX_SLIP
    assert stamps[-1] == 99 * period
