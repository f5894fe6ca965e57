import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from made_up_speaker import generate_coil_paths
from midsag.core.timebase import MILLISECOND, SECOND, TICK
from midsag.tract.anatomy import fit_anatomy
from midsag.wire.messages import Coils, Estimate
from midsag_services.viewer.feed import BACKLOG, Feed

CHANNELS = ("TT_x", "TT_y")
ANATOMY = fit_anatomy(*generate_coil_paths(["TT"]))


def get_rows_after(*messages):
    feed = Feed(CHANNELS, ANATOMY)
    for message in messages:
        feed.put_message(message)
    return json.loads(feed.take_batch())["rows"]


def create_coils(times, values, channels=CHANNELS):
    return Coils(time=int(times[0]), channels=channels, offsets=times - times[0], values=np.array(values))


def create_estimate(tick, mean, channels=CHANNELS, valid=True):
    mean = np.array(mean, np.float32)
    inputs = ("audio",) if valid else ()
    fields = {"channels": channels, "inputs": inputs, "mean": mean, "sd": mean / 2, "valid": valid}
    return Estimate(topic="estimate.fused", time=tick * TICK, **fields)


@given(st.sampled_from([60, 100, 250]), st.integers(1, 40), st.integers(0, TICK - 1))
def test_coils_are_read_at_each_tick_whatever_their_blocks(rate, block, phase):
    start = 10**7 * TICK
    times = start + phase + np.arange(rate) * SECOND // rate
    ramp = np.outer((times - start) / TICK, [1, -1])
    rows = get_rows_after(*(create_coils(times[i : i + block], ramp[i : i + block]) for i in range(0, rate, block)))
    ticks = [tick for tick in range(26) if times[0] <= start + tick * TICK <= times[-1]]
    assert [row["tick"] - 10**7 for row in rows] == ticks
    np.testing.assert_allclose([row["mean"] for row in rows], np.outer(ticks, [1, -1]), atol=0.011)


def test_missing_coils_are_not_invented():
    times = np.array([0, 30, 50, 390, 410]) * MILLISECOND
    rows = get_rows_after(create_coils(times, [[1, 9], [1, 9], [np.nan, 9], [2, 9], [4, 9]], ("TT_y", "V_x")))
    assert {row["tick"]: row["mean"] for row in rows} == {0: [None, 1], 1: [None, None], 10: [None, 3]}


def test_estimates_are_matched_to_the_model_by_channel_name():
    rows = get_rows_after(
        create_estimate(5, [[1, 2], [3, 4]], ("V_x", "TT_x")), create_estimate(7, [[np.nan] * 2], valid=False)
    )
    assert set(rows[0].pop("gauges").values()) == set(rows[1].pop("gauges").values()) == {None}
    assert rows == [
        {"series": "fused", "tick": 5, "mean": [2, None], "sd": [1, None], "inputs": ["audio"]},
        {"series": "fused", "tick": 6, "mean": [4, None], "sd": [2, None], "inputs": ["audio"]},
        {"series": "fused", "tick": 7},
    ]


def test_a_feed_that_is_not_read_keeps_only_the_newest():
    rows = get_rows_after(*(create_estimate(tick, [[1, 2]]) for tick in range(3 * BACKLOG)))
    assert [row["tick"] for row in rows] == list(range(2 * BACKLOG, 3 * BACKLOG))
