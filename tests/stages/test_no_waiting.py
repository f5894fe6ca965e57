"""An estimate waits for no input that it does not need."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from midsag.audio.front_ends import LspFrontEnd, MelFrontEnd
from midsag.core.timebase import MILLISECOND, REACH, SECOND, TICK
from midsag.stages.acoustic import Acoustic
from midsag.stages.feature_grid import FeatureGrid
from midsag.stages.regridding import Regridder
from midsag.wire.messages import Audio, Coils, Estimate
from midsag_services.runner.chunking import split_message
from midsag_services.runner.deadlines import Deadlines

RATES = st.sampled_from([4000, 8000, 11_025, 16_000, 22_050, 44_100, 48_000, 96_000])


def create_cut_schedule(*phases):
    return lambda after: min(after + 1 + (phase - after - 1) % TICK for phase in phases)


def get_last_row_time(features):
    return features.time + (len(features.values) - 1) * SECOND // features.rate


@settings(deadline=None, derandomize=True)
@given(
    RATES, st.sampled_from([MelFrontEnd(), LspFrontEnd(100), LspFrontEnd()]), st.integers(0, 20), st.integers(0, TICK)
)
def test_each_block_that_ends_at_the_cut_completes_an_estimate(rate, front_end, lookahead_cs, start):
    lookahead, step = lookahead_cs * 10 * MILLISECOND, SECOND // front_end.rate
    stage = Acoustic(front_end, lookahead)
    sound = Audio(time=start, rate=rate, samples=np.random.default_rng(0).normal(size=rate).astype(np.float32))
    for index, (captured, piece) in enumerate(
        split_message(sound, lambda after: create_cut_schedule(stage.cut or 0)(after))
    ):
        outputs = stage.process(piece)
        if 3 < index < 20:
            assert (get_last_row_time(outputs[-1]) - lookahead // step * step) % TICK == 0
            assert captured - get_last_row_time(outputs[-1]) < front_end.reach[1] * SECOND // 16_000 + 5 * MILLISECOND


@settings(deadline=None, derandomize=True)
@given(RATES, st.lists(st.integers(0, TICK - 1), min_size=1, max_size=3))
def test_pieces_are_the_whole_and_none_comes_before_its_last_sample(rate, phases):
    sound = Audio(time=SECOND, rate=rate, samples=np.arange(rate // 3, dtype=np.float32), end=7)
    times, parts = zip(*split_message(sound, create_cut_schedule(*phases)), strict=True)
    assert np.array_equal(np.concatenate([part.samples for part in parts]), sound.samples)
    assert [part.time for part in parts] == [SECOND, *times[:-1]]
    assert list(times) == [SECOND + (int(part.samples[-1]) + 1) * SECOND // rate for part in parts]
    assert [part.end for part in parts] == [None] * (len(parts) - 1) + [7]

    offsets = np.arange(100) * SECOND // (rate // 100)
    coils = Coils(time=SECOND, channels=("TT_x",), offsets=offsets, values=offsets[:, None] * 1.0, end=7)
    times, parts = zip(*split_message(coils, create_cut_schedule(*phases)), strict=True)
    assert np.array_equal(np.concatenate([part.time + part.offsets - SECOND for part in parts]), offsets)
    assert np.array_equal(np.concatenate([part.values for part in parts]), coils.values)
    assert list(times) == [part.time + part.offsets[-1] for part in parts]
    assert all(time - part.time < TICK for time, part in zip(times, parts, strict=True))
    assert [part.end for part in parts] == [None] * (len(parts) - 1) + [7]


@pytest.mark.parametrize("rate", [25, 100])
@pytest.mark.parametrize("phase_ms", range(0, 40, 3))
def test_no_row_waits_for_a_frame_that_is_out_of_its_reach(rate, phase_ms):
    regridder, waits = Regridder(FeatureGrid("features.face", rate, "test")), []
    for time in np.arange(10) * TICK + phase_ms * MILLISECOND:
        waits += [
            time - get_last_row_time(sample) for sample in regridder.push_samples(np.array([time]), np.ones((1, 1)))
        ]
    assert len(waits) >= 9 and max(waits[2:]) <= (REACH if rate == 25 else 25 * MILLISECOND)


def test_fusion_seldom_wakes_for_ticks_that_it_has_sent():
    deadlines, rows, wakes = Deadlines(150 * MILLISECOND), np.zeros((1, 1)), 0
    for tick in range(100, 200):
        now = tick * TICK + 20 * MILLISECOND
        if deadlines.get_next_time(now - TICK, 0) < now:
            wakes += bool(deadlines.pop_due_deadline(now, 0))
        deadlines.record_output(
            Estimate(topic="", time=tick * TICK, channels=("x",), inputs=(), mean=rows, sd=rows), now
        )
    assert 10 < wakes < 25
