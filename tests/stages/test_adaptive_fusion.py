"""Adaptive fusion in the live stages, on the synthetic speaker."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from midsag.audio.reader import read_audio
from midsag.core.timebase import TICK
from midsag.models.model import Model
from midsag.stages.assembly import create_all_stages, create_inversion_stage
from midsag.stages.fusion import Fusion
from midsag.stages.stage import route_messages
from midsag.training import train as training
from midsag.training.fitting import fit_trial
from midsag.training.prediction import create_feature_messages, estimate_utterances, get_inputs
from midsag.training.settings import Settings
from midsag.video.reader import read_video
from midsag.wire.messages import Deadline
from small_speaker import LONGEST, load_small_corpus, train_small_model


def train_network():
    return train_small_model("audio,video", "net", "adaptive", members=1, width=16, steps=10, lookahead_ms=50)


def get_longest_utterance(model):
    return max(load_small_corpus(model.audio).utterances, key=lambda item: len(item.targets))


def collect_published_messages(messages, topic):
    blocks = [message for message in messages if message.topic == topic]
    return np.concatenate([block.mean for block in blocks]), [block.inputs for block in blocks for _ in block.mean]


def test_it_is_the_default_of_the_network_alone():
    assert [Settings(("audio", "lips"), method).fusion for method in ("net", "rvm")] == ["adaptive", "early"]


@pytest.mark.parametrize(("frozen", "left", "sensor"), [("audio", "face", "video"), ("video", "audio", "audio")])
def test_a_sensor_that_freezes_is_left_out(frozen, left, sensor):
    (sound,), video = read_audio(LONGEST.audio), list(read_video(LONGEST.video))
    if frozen == "audio":
        sound = structs.replace(sound, samples=sound.samples * (np.arange(len(sound.samples)) < sound.rate))
    else:
        still = next(frame.image for frame in video if frame.time >= 25 * TICK)
        video = [structs.replace(frame, image=still) if frame.time > 25 * TICK else frame for frame in video]
    messages = list(route_messages(create_all_stages(train_network()), [sound, *video]))
    (fused, inputs), (alone, _) = (collect_published_messages(messages, f"estimate.{name}") for name in ("fused", left))
    assert set(inputs[15:25]) == {("audio", "video")}
    assert set(inputs[40:60]) == {(sensor,)}
    np.testing.assert_allclose(fused[40:60], alone[40:60], atol=1e-6)


def test_gain_changes_nothing():
    utterance = get_longest_utterance(train_network())
    typical, quiet = (
        estimate_utterances(train_network(), [replace(utterance, audio=utterance.audio + nats)]).by_stage["fused"]
        for nats in (0, -4.6)
    )
    np.testing.assert_allclose(quiet, typical, atol=1e-3)


@pytest.mark.parametrize("method", ["mlr", "rvm", "gmm", "hmm"])
def test_every_method_goes_on_when_both_inputs_stand_still_and_survives_a_file(method, tmp_path):
    trained = train_small_model("audio,lips", method, "adaptive", **({"components": 3} if method == "gmm" else {}))
    trained.save(tmp_path / "model")
    model, utterance = Model.load(tmp_path / "model"), get_longest_utterance(trained)
    held = np.minimum(np.arange(len(utterance.targets)), len(utterance.targets) // 2)
    paused = [replace(utterance, audio=utterance.audio[held], fixed_rows={"lips": utterance.fixed_rows["lips"][held]})]
    before, after = (estimate_utterances(item, paused).by_stage["fused"] for item in (trained, model))
    assert np.isfinite(after).all()
    np.testing.assert_array_equal(after, before)


@pytest.mark.parametrize("dead", ["audio", "face"])
def test_the_death_of_an_inversion_service_delays_three_ticks_and_loses_none(dead):
    model, wait = train_network(), 3
    features = create_feature_messages(model, get_inputs(model, get_longest_utterance(model)))
    fusion, inversions = (
        Fusion(model),
        {modality: create_inversion_stage(model, modality) for modality in model.sensors},
    )
    sent_at = {}
    for now in range(50):
        stages = [stage for modality, stage in inversions.items() if now < 20 or modality != dead]
        blocks = [
            structs.replace(feature, time=now * TICK, values=feature.values[4 * now : 4 * now + 4], end=None)
            for feature in features
        ]
        for message in route_messages([fusion, *stages], [*blocks, Deadline(time=(now - 1 - wait) * TICK)]):
            if message.topic == "estimate.fused":
                assert message.valid
                sent_at |= {message.time // TICK + row: now for row in range(len(message.mean))}
    assert list(sent_at) == list(range(49))
    assert [now - tick - 1 for tick, now in sent_at.items() if now > tick + 1][:3] == [wait] * 3
    assert all(sent_at[tick] == tick + 1 for tick in range(25, 49))


def test_the_fusion_service_loads_no_training_library(tmp_path):
    train_network().save(tmp_path / "model")
    code = (
        "import sys, midsag, midsag_services.fusion.service; from midsag.stages.assembly import create_service_stage;"
        "create_service_stage(midsag.Model.load(sys.argv[1]), 'fusion');"
        "print({'scipy', 'sklearn'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", code, tmp_path / "model"], capture_output=True, text=True)
    assert result.stdout == "set()\n"


@pytest.mark.parametrize("fusion", ["late", "adaptive"])
def test_the_held_out_error_uses_no_weights_from_the_frames_that_it_scores(fusion):
    trial = fit_trial(load_small_corpus(), Settings(("audio", "lips"), "mlr", fusion))
    first, second = trial.held_out[:2]
    corrupted = replace(second, targets=second.targets[::-1])
    before, after = (
        training._compute_held_out_estimates(trial._replace(held_out=[first, item]), seed=0)
        for item in (second, corrupted)
    )
    for old, new in zip(before, after, strict=True):
        own_truth_changed = not np.array_equal(old.truth, new.truth)
        assert np.array_equal(old.by_stage["fused"].mean, new.by_stage["fused"].mean) == own_truth_changed
