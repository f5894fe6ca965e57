"""How old a fused estimate is when a subscriber gets it, and how much of that is spent after its last input."""

from collections.abc import Iterator

import numpy as np

from midsag.audio.front_ends import SAMPLE_RATE, MelFrontEnd
from rigs import Listener
from speed.bare import measure_bare_delays_ms
from speed.live import (
    build_run_command,
    compute_percentile,
    create_age_row,
    measure_ages_ms,
    start_rig,
    train_network_model,
    write_retimed_video,
    write_sound,
)
from speed.rows import Row

SECONDS = 16
LOOKAHEAD_MS = 80
SOUND_REACH_MS = 1000 * MelFrontEnd.reach[1] / SAMPLE_RATE + 1  # half a frame, and half of the resampler's filter
LATEST_PHASE_MS = 25  # a tick waits for no later frame, so this is the worst case
PHASES_MS = (0, 10, 20, LATEST_PHASE_MS, 30)
FIRST_ROW_MS = 30  # how long before the last of a tick's four rows the first is, by which a block's age goes


def measure_rows() -> Iterator[Row]:
    plain = measure_bare_delays_ms(SECONDS)
    median, p99 = compute_percentile(plain, 50), compute_percentile(plain, 99)
    yield Row("Four hops of the bare transport, median", median, "ms", detail=f"p99 {p99:.1f}")
    with start_rig("run", train_network_model("audio", 0), "--audio", write_sound(), "--loop") as (_, received):
        ages = measure_ages_ms(received, SECONDS, inputs=1)
        yield from _measure_steps(received, "acoustic", "invert-audio", SOUND_REACH_MS, 0)
    yield from _measure_after_last_input("audio", ages - SOUND_REACH_MS)
    yield create_age_row("audio, look-ahead 0", ages, 30)

    after = {"sound": [], "picture": []}
    for phase in PHASES_MS:
        with start_rig(*build_run_command(write_retimed_video(phase))) as (_, received):
            ages = measure_ages_ms(received, SECONDS, inputs=2)
            if phase == LATEST_PHASE_MS:
                yield from _measure_steps(received, "face", "invert-face", LOOKAHEAD_MS + phase, LOOKAHEAD_MS)
        yield create_age_row(f"audio and video, look-ahead 80 ms, frames at +{phase} ms", ages, 115)
        last = "picture" if SOUND_REACH_MS < phase <= LATEST_PHASE_MS else "sound"
        after[last].append(ages - LOOKAHEAD_MS - (phase if last == "picture" else SOUND_REACH_MS))
    for last, parts in after.items():
        yield from _measure_after_last_input(f"both, {last} last", np.concatenate(parts))


def _measure_steps(
    listener: Listener, features: str, inversion: str, captured_ms: float, lookahead_ms: int
) -> Iterator[Row]:
    """Each step holds one hop. The services' own ages cover the last two seconds."""
    received = np.median(measure_ages_ms(listener, 2, inputs=1 + (features == "face")))
    listener.wait_for_roster()
    sent = [listener.services[name].delay_ms for name in (features, inversion, "fusion")]
    sent[0] += lookahead_ms - FIRST_ROW_MS
    names = (f"capture and {features}", inversion, "fusion", "the subscriber")
    for name, step in zip(names, np.diff([captured_ms, *sent, received]), strict=True):
        yield Row(f"Step of the delay: {name}", step, "ms")


def _measure_after_last_input(rig: str, delays: np.ndarray) -> Iterator[Row]:
    yield Row(f"Last input to fused estimate, {rig}, median", compute_percentile(delays, 50), "ms", "at most", 3)
    yield Row(f"Last input to fused estimate, {rig}, p99", compute_percentile(delays, 99), "ms", "at most", 8)
