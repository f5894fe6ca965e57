"""Changing the model at a tick, and when fusion stops waiting."""

import numpy as np
import pytest

from midsag.audio.reader import read_audio
from midsag.core.timebase import MILLISECOND, SECOND, TICK
from midsag.stages.assembly import create_all_stages
from midsag.stages.handover import Handover
from midsag.stages.stage import route_messages
from midsag.video.reader import read_video
from midsag.wire.messages import Audio, Estimate
from midsag_services.runner.deadlines import Deadlines
from small_speaker import LONGEST, train_small_model


def read_sensor_messages(block_ms):
    blocks = list(read_audio(LONGEST.audio))
    samples, rate = np.concatenate([block.samples for block in blocks]), blocks[0].rate
    size = rate * block_ms // 1000
    sound = [
        Audio(time=switch_time * SECOND // rate, rate=rate, samples=samples[switch_time : switch_time + size])
        for switch_time in range(0, len(samples), size)
    ]
    arrivals = [(block.time + block_ms * MILLISECOND, block) for block in sound]
    arrivals += [(frame.time, frame) for frame in read_video(LONGEST.video)]
    return [arrival for _, arrival in sorted(arrivals, key=lambda pair: pair[0]) if arrival.time < 50 * TICK]


def compute_fused_rows(stages, messages):
    estimates = [message for message in route_messages(stages, messages) if message.topic == "estimate.fused"]
    assert all(estimate.inputs == ("audio", "video") for estimate in estimates)
    ticks = [estimate.time // TICK + row for estimate in estimates for row in range(len(estimate.mean))]
    assert ticks == list(range(len(ticks))) and len(ticks) > 44
    return np.concatenate([estimate.mean for estimate in estimates])


@pytest.mark.parametrize("seed", range(4))
def test_every_tick_comes_once_and_from_the_model_of_its_side(seed):
    random = np.random.default_rng(seed)
    network = train_small_model("audio,video", "net", "adaptive", members=1, width=16, steps=10, lookahead_ms=50)
    old, new = (train_small_model(), network)[:: (-1) ** seed]
    tick, messages = int(random.integers(10, 30)), read_sensor_messages(int(random.choice([10, 20, 40, 100])))
    stages = [Handover(*pair, tick * TICK) for pair in zip(create_all_stages(old), create_all_stages(new), strict=True)]
    swapped, before, after = (
        compute_fused_rows(item, messages) for item in (stages, create_all_stages(old), create_all_stages(new))
    )
    assert all(stage.done for stage in stages)
    np.testing.assert_allclose(swapped[: tick - 3], before[: tick - 3], atol=1e-3)  # the last three lack look-ahead
    from_old, from_new = (np.abs(swapped[tick:44] - item[tick:44]).mean(axis=1) for item in (before, after))
    assert from_old.min() > 0.01 and from_new.mean() < from_old.mean() / 2


@pytest.mark.parametrize("age_ms", [2, 45, 140])
@pytest.mark.parametrize("lookahead", [0, 2 * TICK])
def test_output_pauses_no_longer_than_the_wait_and_a_slow_input_is_awaited(age_ms, lookahead):
    wait, rows = 150 * MILLISECOND, np.zeros((1, 1))
    deadlines, unsent, sent = Deadlines(wait), 100, []
    for now in range(100 * TICK, 150 * TICK, MILLISECOND):
        arrived = unsent < 120 and now >= unsent * TICK + lookahead + age_ms * MILLISECOND
        due = deadlines.pop_due_deadline(now, lookahead)
        forced = bool(due) and due.time >= unsent * TICK
        assert not forced or unsent >= 120
        if arrived or forced:
            deadlines.record_output(
                Estimate(topic="", time=unsent * TICK, channels=("x",), inputs=(), mean=rows, sd=rows), now
            )
            unsent += 1
            sent.append(now)
        assert deadlines.get_next_time(now, lookahead) > now
    assert unsent > 140 and np.diff(sent).max() <= wait
