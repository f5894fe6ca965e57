import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from midsag.core.timebase import REACH, SECOND, TICK
from midsag.stages.feature_grid import FeatureGrid
from midsag.stages.regridding import Regridder


def regrid_values(times, values, rate=25, one_by_one=False):
    regridder = Regridder(FeatureGrid("features.face", rate, "test"))
    parts = np.arange(len(times))[:, None] if one_by_one else [np.arange(len(times))]
    ends = [None] * (len(parts) - 1) + [int(times[-1]) + 1]
    blocks = [
        b
        for index, end in zip(parts, ends, strict=True)
        for b in regridder.push_samples(times[index], values[index, None], end)
    ]
    return np.concatenate([block.values[:, 0] for block in blocks])


@given(st.integers(0, 1000), st.sampled_from([15, 25, 30, 60, 250]), st.sampled_from([25, 100]))
def test_any_stamps_give_the_same_rows_singly_and_never_read_too_far(seed, sensor_rate, rate):
    rng = np.random.default_rng(seed)
    times = (np.cumsum(rng.uniform(0.5, 1.5, 80)) * SECOND / sensor_rate).astype(np.int64)
    times -= times[0] - rng.integers(REACH)
    values = np.where(rng.random(80) < 0.1, np.nan, rng.normal(size=80))
    complete = regrid_values(times, values, rate)
    np.testing.assert_allclose(regrid_values(times, values, rate, one_by_one=True), complete)
    changed = regrid_values(times, np.where(times >= times[50], 99, values), rate)
    settled = np.arange(len(complete)) * (SECOND // rate) + REACH < times[50]
    np.testing.assert_array_equal(changed[settled], complete[settled])


def test_a_slow_sensor_is_interpolated():
    times = np.arange(50) * TICK + 15_000_000
    np.testing.assert_allclose(regrid_values(times, times / TICK)[1:], np.arange(1, 50))


def test_a_fast_sensor_is_low_passed():
    seconds = np.arange(500) / 250
    rows = regrid_values((seconds * SECOND).round().astype(np.int64), seconds + np.cos(2 * np.pi * 50 * seconds))
    assert rows[2:-1] == pytest.approx(np.arange(2, 49) / 25, abs=0.08)
