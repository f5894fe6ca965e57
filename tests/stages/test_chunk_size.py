"""Every stage gives the same rows however its input is cut into messages and interleaved."""

from collections import defaultdict
from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.signal import resample_poly

from midsag.audio.reader import read_audio
from midsag.core.timebase import SECOND, TICK
from midsag.corpus.coil_files import read_coils
from midsag.stages.assembly import create_all_stages
from midsag.stages.stage import route_messages
from midsag.video.reader import read_video
from midsag.wire.messages import Audio, Coils, Estimate, Features
from small_speaker import LONGEST, train_small_model

MODELS = {
    "late": lambda: train_small_model("audio,video", "rvm", "late"),
    "early": lambda: train_small_model("audio,video", "rvm", "early"),
    "lips": lambda: train_small_model("audio,lips", "mlr", "early"),
    "net": lambda: train_small_model("audio,video", "net", "early", members=2, width=16, steps=10, lookahead_ms=50),
    "adaptive": lambda: train_small_model(
        "audio,video", "net", "adaptive", members=1, width=16, steps=10, lookahead_ms=50
    ),
    "adaptive lips": lambda: train_small_model("audio,lips", "mlr", "adaptive"),
    "hmm": lambda: train_small_model("audio,lips", "hmm", "early"),
    "gmm": lambda: train_small_model("audio,video", "gmm", "early", components=3),
    "gmm lips": lambda: train_small_model("audio,lips", "gmm", "late", components=3, lookahead_ms=50),
}
STAGES = ["acoustic", "face", "invert-audio", "invert-face", "fusion"]


@cache
def read_sensor_messages(rate):
    (sound,) = read_audio(LONGEST.audio)
    sound = replace(sound, rate=rate, samples=resample_poly(sound.samples, rate, 16_000).astype(np.float32))
    # The covered frames take the face, and so fusion, through a loss and a recovery.
    video = [
        replace(f, image=f.image * 0) if 20 <= index < 28 else f for index, f in enumerate(read_video(LONGEST.video))
    ]
    return [sound, *video, *read_coils(LONGEST.coils).split_blocks(10**15)]


def split_messages_randomly(message, rng):
    if isinstance(message, Audio):
        times, fields = np.arange(len(message.samples)) * SECOND // message.rate, ["samples"]
    elif isinstance(message, Coils):
        times, fields = message.offsets, ["values"]
    elif isinstance(message, Features) and len(message.values):
        times, fields = np.arange(len(message.values)) * (SECOND // message.rate), ["values"]
    elif isinstance(message, Estimate):
        times, fields = np.arange(len(message.mean)) * TICK, ["mean", "sd"]
    else:
        return [message]
    pieces = []
    for a, b in pairwise(np.unique([0, len(times), *rng.integers(len(times), size=rng.choice([3, 40, 400]))])):
        parts = {field: getattr(message, field)[a:b] for field in fields}
        if isinstance(message, Coils):
            parts["offsets"] = times[a:b] - times[a]
        end = message.end if b == len(times) else None
        pieces.append(replace(message, time=message.time + int(times[a]), end=end, **parts))
    return pieces


def interleave_messages(messages, rng):
    queues = defaultdict(list)
    for message in messages:
        queues[message.topic].append(message)
    return [queues[topic].pop(0) for topic in rng.permutation([message.topic for message in messages])]


def collect_rows(messages):
    table = []
    for message in messages:
        is_features = isinstance(message, Features)
        values = message.values if is_features else np.c_[message.mean, message.sd]
        step = SECOND // message.rate if is_features else TICK
        table.append(np.c_[(message.time + step * np.arange(len(values))) / 1e6, values])
    return np.concatenate(table)


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize(("kind", "rate"), [(kind, 44_100 if kind == "late" else 16_000) for kind in MODELS])
def test_chunk_size_changes_nothing(kind, rate, stage):
    model = MODELS[kind]()

    def create_stage():
        return create_all_stages(model)[STAGES.index(stage)]

    topics = create_stage().inputs
    inputs = [
        message
        for message in (
            *read_sensor_messages(rate),
            *route_messages(create_all_stages(model), read_sensor_messages(rate)),
        )
        if message.topic in topics
    ]
    for message in inputs:
        for field in message.__struct_fields__:
            if isinstance(array := getattr(message, field), np.ndarray):
                array.flags.writeable = False
    expected = collect_rows(route_messages([create_stage()], inputs))
    assert len(expected) >= read_sensor_messages(rate)[0].end // TICK
    for seed in range(3):
        rng = np.random.default_rng(seed)
        pieces = interleave_messages(
            [piece for message in inputs for piece in split_messages_randomly(message, rng)], rng
        )
        np.testing.assert_allclose(collect_rows(route_messages([create_stage()], pieces)), expected, atol=1e-4)


@pytest.mark.parametrize("kind", MODELS)
def test_no_estimate_reads_past_the_look_ahead(kind):
    model, change = MODELS[kind](), 1_311_000_000

    def perturb_message(message):
        if isinstance(message, Audio):
            return replace(message, samples=message.samples * (np.arange(len(message.samples)) < change * 48 // 10**6))
        if isinstance(message, Coils):
            return replace(message, values=message.values + 9 * (message.time + message.offsets > change)[:, None])
        return replace(message, image=message.image // 2 + 50) if message.time > change else message

    def compute_fused_rows(messages):
        return collect_rows(
            message
            for message in route_messages(create_all_stages(model), messages)
            if message.topic == "estimate.fused"
        )

    before, after = (
        compute_fused_rows(read_sensor_messages(48_000)),
        compute_fused_rows(map(perturb_message, read_sensor_messages(48_000))),
    )
    settled = before[:, 0] < change / 1e6 - model.card.lookahead_ms - 30
    np.testing.assert_allclose(after[settled], before[settled], atol=1e-6)
    assert np.abs(after - before)[~settled].max() > 0.1
