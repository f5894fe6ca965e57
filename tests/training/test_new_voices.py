"""Adapting to a voice, fine-tuning, several speakers and phone targets, on the synthetic speaker."""

from copy import deepcopy
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from msgspec.structs import replace as replace_field

import midsag
from midsag.audio.front_ends import MelFrontEnd
from midsag.audio.voice_activity import find_frames_near_speech
from midsag.calibration.fine_tuning import fine_tune_estimator
from midsag.core.errors import MidsagError
from midsag.core.metrics import compute_correlation, compute_rmse
from midsag.corpus.corpus import Corpus
from midsag.dataset.loading import UtteranceFeatures, load_dataset
from midsag.models.net.estimator import Net
from midsag.models.voice_warping import compute_correlations, create_warp_matrix, find_best_warp
from midsag.phones import Phone
from midsag.training.speakers import list_audio_segments, normalise_coil_positions, normalise_voice
from midsag.training.targets import compute_phone_targets
from midsag_services.cli.demo_files import MODEL
from small_speaker import CORPUS, copy_corpus, run_midsag

SOUND_AND_COILS = (".ogg", ".csv", ".TextGrid")


@cache
def load_speaker():
    corpus = Corpus(CORPUS)
    corpus.recordings = corpus.recordings[::3]
    dataset = load_dataset(corpus, ("audio",), MelFrontEnd())
    wholes = [
        (utterance, ~np.isnan(np.hstack([utterance.audio, utterance.targets])).any(axis=1))
        for utterance in dataset.utterances
    ]
    return dataset.replace_utterances(
        replace(complete, audio=complete.audio[index], targets=complete.targets[index]) for complete, index in wholes
    )


def collect_positions(corpus):
    return np.concatenate([utterance.targets for utterance in corpus.utterances])


@cache
def train_network():
    sounds = list_audio_segments(load_speaker().utterances)
    net = Net(members=1, width=24, steps=120, bands=40)
    return net.fit(np.concatenate(sounds), collect_positions(load_speaker()), list(map(len, sounds)))


def simulate_other_voice(warp=-0.2):
    """The same speech from a shorter vocal tract, through a duller microphone."""
    sounds = list_audio_segments(load_speaker().utterances)
    frames = np.concatenate(sounds)
    mixing = create_warp_matrix(frames, warp) / frames.std(axis=0)[:, None]
    return [rows @ (mixing / mixing.sum(axis=0)) - np.linspace(0, 3, 40) for rows in sounds]


def predict_positions(estimator, sounds):
    return estimator.predict(np.concatenate(sounds), return_std=True, lengths=list(map(len, sounds)))


def compute_tongue_r(estimator, sounds):
    return compute_correlation(predict_positions(estimator, sounds)[0], collect_positions(load_speaker()))[:6].mean()


@pytest.mark.parametrize("warp", [-0.2, 0, 0.15])
def test_a_planted_warp_is_found(warp):
    reference = compute_correlations(np.concatenate(list_audio_segments(load_speaker().utterances)))
    assert find_best_warp(np.concatenate(simulate_other_voice(warp)), reference) == pytest.approx(-warp, abs=0.051)


def test_adapting_helps_another_voice_widens_the_doubt_and_is_saved(tmp_path):
    net, sounds = train_network(), simulate_other_voice()
    before = deepcopy(vars(net))
    adapted = net.adapt_voice(sounds)
    np.testing.assert_equal(vars(net), before)
    assert compute_tongue_r(adapted, sounds) > compute_tongue_r(net, sounds) + 0.05
    assert (predict_positions(adapted, sounds)[1] >= 0.6 * collect_positions(load_speaker()).std(axis=0)).all()
    replace_field(midsag.Model.load(MODEL), estimators={"audio": adapted}).save(tmp_path / "new.midsag")
    loaded = midsag.Model.load(tmp_path / "new.midsag").estimators["audio"]
    np.testing.assert_array_equal(predict_positions(loaded, sounds[:2]), predict_positions(adapted, sounds[:2]))


def test_adapting_to_the_training_voice_keeps_its_accuracy():
    sounds = list_audio_segments(load_speaker().utterances)
    assert (
        compute_tongue_r(train_network().adapt_voice(sounds), sounds) > compute_tongue_r(train_network(), sounds) - 0.02
    )


def test_a_long_wait_is_not_taken_for_the_voice():
    speech = np.concatenate(list_audio_segments(load_speaker().utterances))
    kept = find_frames_near_speech(np.vstack([np.tile(speech.min(axis=0), (3000, 1)), speech]))
    assert kept[:3000].sum() <= 40
    assert kept[3000:].mean() > 0.95


def test_an_rvm_undoes_gain_and_offset_and_adds_its_doubt_once():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    rvm = midsag.RVM(candidates=40).fit(X, X[:, :2] + 0.1 * rng.normal(size=(300, 2)))
    changed = [X * [2, 1, 0.5] + 3]
    once = rvm.adapt_voice(changed)
    np.testing.assert_allclose(predict_positions(once, changed)[0], rvm.predict(X), atol=1e-6)
    assert (once.noise_sd_ > np.hypot(rvm.noise_sd_, 0.5)).all()
    np.testing.assert_allclose(once.adapt_voice(changed).noise_sd_, once.noise_sd_)


def test_what_cannot_be_adapted_is_refused():
    rows = np.random.default_rng(0).normal(size=(100, 40))
    linear = midsag.MLR().fit(rows, rows[:, :2])
    for words, attempt in (
        ("default --method", lambda: linear.adapt_voice([rows])),
        ("default --method", lambda: fine_tune_estimator(linear, [rows], [rows[:, :2]])),
        ("no speech", lambda: train_network().adapt_voice([np.zeros((100, 40))])),
        ("Only 0.0 s", lambda: fine_tune_estimator(train_network(), [rows], [np.full((100, 12), np.nan)])),
    ):
        with pytest.raises(MidsagError, match=words):
            attempt()


def test_fine_tuning_moves_to_the_new_mouth_past_gaps_in_the_coils():
    sounds, targets = simulate_other_voice(), [utterance.targets * 0.7 + 20 for utterance in load_speaker().utterances]
    targets[1][10:30, 0] = np.nan
    before = deepcopy(vars(train_network()))
    tuned = fine_tune_estimator(train_network(), sounds[1::2], targets[1::2])
    np.testing.assert_equal(vars(train_network()), before)
    truth = np.concatenate(targets[::2])
    assert compute_rmse(predict_positions(tuned, sounds[::2])[0], truth)[:6].mean() < 0.8 * truth.std(axis=0)[:6].mean()


def test_another_speaker_is_brought_into_the_first_ones_mouth_and_voice():
    first = load_speaker()
    other = replace(first, speaker="other", channels=first.channels[::-1]).replace_utterances(
        replace(utterance, audio=sound, targets=utterance.targets[:, ::-1] * 1.3 - 8)
        for utterance, sound in zip(first.utterances, simulate_other_voice(), strict=True)
    )
    mapped = normalise_coil_positions(first, other)
    np.testing.assert_allclose(collect_positions(mapped), collect_positions(first), atol=1e-3)
    assert (
        compute_tongue_r(train_network(), list_audio_segments(normalise_voice(first, mapped)))
        > compute_tongue_r(train_network(), simulate_other_voice()) + 0.05
    )
    with pytest.raises(MidsagError, match="other: lacks TT_x"):
        normalise_coil_positions(first, replace(other, channels=other.channels[:-1]))


def test_train_takes_several_speakers_and_measures_a_new_one(tmp_path):
    first, second = copy_corpus(tmp_path / "ann", 5, SOUND_AND_COILS), copy_corpus(tmp_path / "bo", 4, SOUND_AND_COILS)
    options = ("--inputs", "audio,lips", "--method", "rvm", "--set", "candidates=40")
    result = run_midsag("train", first, second, "-o", tmp_path / "m", *options)
    assert result.returncode == 0, result.stderr
    model = midsag.Model.load(tmp_path / "m")
    assert (model.card.trained_on, model.card.utterances) == (("ann", "bo"), 9)
    assert "held out" in model.card.uncertainty_from
    assert model.phones
    rvm = model.estimators["audio"]
    adapted = rvm.adapt_voice([rvm.relevance_vectors_])
    np.testing.assert_allclose(adapted.noise_sd_, np.hypot(rvm.noise_sd_, rvm.new_speaker_sd_))
    for words, corpora, inputs in (
        ("--inputs", [first, second], "lips"),
        ("synthetic", [first, CORPUS], "audio"),
        ("second corpus of ann", [first, first], "audio"),
    ):
        with pytest.raises(MidsagError, match=words):
            midsag.train(corpora, inputs)


def test_a_phones_target_is_its_middle_and_needs_three_instances():
    phones = (Phone("sil", 0, 1), Phone("a", 1, 4), Phone("t", 4, 5))
    tracks = [[0, 9, 1, 9, 5], [0, 9, 2, 9, 5], [0, 9, 3, 9, np.nan]]
    utterances = [UtteranceFeatures("u", "u", 100, np.array(track)[:, None], phones=phones) for track in tracks]
    results = compute_phone_targets(load_speaker().replace_utterances(utterances))
    assert {label: (*recording.mean, *recording.sd, recording.count) for label, recording in results.items()} == {
        "a": (2, 1, 3)
    }


def test_the_demo_model_has_phone_targets():
    model = midsag.Model.load(MODEL)
    height = model.card.channels.index("TM_y")
    assert model.phones["i"].mean[height] > model.phones["a"].mean[height] + 5
