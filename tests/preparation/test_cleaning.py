import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from midsag.core.errors import MidsagError
from midsag.preparation.cleaning import fill_dropouts, low_pass

RATES = st.sampled_from([100, 200, 250, 400, 1250])


def generate_tone(times, frequency):
    return np.sin(2 * np.pi * frequency * times)[:, None, None] * np.ones((1, 2, 2))


@given(RATES)
def test_the_low_pass_keeps_speech_in_time_and_halves_its_cutoff(rate):
    times, middle = np.arange(2 * rate) / rate, slice(rate // 2, -rate // 2)
    for frequency, gain in ((5, 1), (20, 0.5), (45, 0)):
        wave = generate_tone(times, frequency)
        np.testing.assert_allclose(low_pass(wave, rate)[middle], gain * wave[middle], atol=0.005)


@given(RATES, st.lists(st.integers(0, 199), min_size=1, max_size=30))
def test_nothing_crosses_a_gap(rate, gaps):
    missing = np.isin(np.arange(200), gaps)
    levels = np.where(missing, np.nan, 10.0 * missing.cumsum())
    positions = np.stack([levels, np.arange(200.0)], axis=1)[:, :, None]
    np.testing.assert_allclose(low_pass(positions, rate), positions, atol=1e-9)


@pytest.mark.parametrize("rate", [10, 25, 40])
def test_slow_samples_are_left_as_they_are(rate):
    times = np.arange(50) / rate
    even = fill_dropouts(times, generate_tone(times, 3))
    np.testing.assert_allclose(low_pass(even.positions, even.rate), generate_tone(times, 3), atol=1e-9)
    assert not even.filled.any()


@given(RATES, st.floats(0.01, 0.15), st.booleans())
def test_short_dropouts_are_filled_and_long_ones_stay_empty(rate, seconds, rows_absent):
    times, count = np.arange(rate) / rate, round(seconds * rate)
    truth, lost = generate_tone(times, 2), np.isin(np.arange(rate), np.arange(count) + rate // 3)
    positions = truth.copy()
    positions[lost, 0, 1] = np.nan
    even = fill_dropouts(times[~lost], truth[~lost]) if rows_absent else fill_dropouts(times, positions)
    np.testing.assert_allclose(even.times, times, atol=1e-9)
    np.testing.assert_allclose(even.positions[~lost], truth[~lost], atol=1e-9)
    if count / rate <= 0.05:
        np.testing.assert_allclose(even.positions, truth, atol=0.06)
        assert even.filled[:, 0].tolist() == lost.tolist()
    else:
        assert np.isnan(even.positions[lost, 0]).all() and not even.filled.any()


def test_the_ends_and_a_dead_sensor_are_not_invented():
    times = np.arange(100) / 100
    positions = generate_tone(times, 2)
    positions[[0, 1, 99], 0] = positions[:, 1] = np.nan
    result = low_pass(fill_dropouts(times, positions).positions, 100)
    np.testing.assert_array_equal(np.isnan(result), np.isnan(positions))


@given(st.integers(0, 2**32), st.floats(0, 0.9))
def test_uneven_stamps_are_filtered_by_their_times(seed, jitter):
    times = np.cumsum(1 + jitter * np.random.default_rng(seed).uniform(-1, 1, 800)) / 400
    even = fill_dropouts(times, generate_tone(times, 4) + 0.3 * generate_tone(times, 45))
    np.testing.assert_allclose(
        low_pass(even.positions, even.rate)[40:-40], generate_tone(even.times, 4)[40:-40], atol=0.03
    )


def test_a_wild_stamp_is_refused_before_memory_is_taken():
    times = np.append(np.arange(100) / 1000, 80_000)
    with pytest.raises(MidsagError, match="time jumps"):
        fill_dropouts(times, generate_tone(times, 1))
