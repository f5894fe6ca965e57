"""The HMM on the synthetic speaker, from the corpus to the command line."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import midsag
from midsag.audio.front_ends import LspFrontEnd
from midsag.core.errors import MidsagError
from midsag.core.metrics import compute_rmse
from midsag.dataset.loading import load_dataset
from midsag.training.alignment import align_corpus
from midsag.training.fitting import fit_model
from midsag.training.prediction import estimate_utterances
from midsag.training.settings import Settings
from midsag.training.splits import split_held_out_texts
from small_speaker import CORPUS, assert_refused, copy_corpus, load_small_corpus, run_midsag


@cache
def load_speaker():
    return load_dataset(midsag.Corpus(CORPUS), ("audio", "lips"), LspFrontEnd(100))


def remove_times(utterance):
    return replace(utterance, phones=None, transcript=tuple(phone.label for phone in utterance.phones[1:-1]))


@pytest.mark.parametrize("context", ["none", "left", "right", "both"])
def test_the_oracle_is_ahead_of_recognition_from_the_lips(context):
    training, held_out = split_held_out_texts(load_speaker().utterances)
    settings = Settings(("lips",), "hmm", options={"context": context, "whole_utterance": True})
    hmm = fit_model(load_speaker().replace_utterances(training), settings).estimators["face"]
    truth = np.concatenate([utterance.targets for utterance in held_out])
    oracle = np.concatenate(
        [hmm.predict_from_phones(utterance.fixed_rows["lips"], utterance.phones).mean for utterance in held_out]
    )
    recognised = np.concatenate([hmm.predict(utterance.fixed_rows["lips"]) for utterance in held_out])
    assert (
        compute_rmse(oracle, truth)[:6].mean()
        < compute_rmse(recognised, truth)[:6].mean()
        < 0.6 * truth.std(axis=0)[:6].mean()
    )


def test_forced_alignment_finds_the_boundaries_without_the_tongue():
    timed = load_speaker().utterances[::2]
    blind = [
        replace(remove_times(message), targets=message.targets * np.nan, audio=message.audio.copy())
        for message in timed
    ]
    blind[0].audio[50:55] = np.nan
    errors = []
    for results, known in zip(align_corpus(load_speaker().replace_utterances(blind)).utterances, timed, strict=True):
        assert (results.transcript, results.phones[-1].stop) == (None, len(known.targets))
        errors += [abs(first.start - other.start) for first, other in zip(results.phones, known.phones, strict=True)]
    assert np.median(errors) <= 2


def test_a_transcript_that_cannot_be_aligned_is_named():
    first = remove_times(load_speaker().utterances[0])
    with pytest.raises(MidsagError, match=f"{first.stem}.phones has more phones"):
        align_corpus(load_speaker().replace_utterances([replace(first, transcript=("a",) * 500)]))
    with pytest.raises(MidsagError, match="at most 60 s"):
        align_corpus(load_speaker().replace_utterances([replace(first, targets=np.zeros((7000, 12)))]))
    with pytest.raises(MidsagError, match="other texts"):
        fit_model(load_speaker().replace_utterances([first]), Settings(("audio", "lips"), "hmm", "late"))


@pytest.mark.parametrize("inputs", [("video",), ("audio", "video")])
def test_video_trains_with_gaps_and_any_mix_of_labels(inputs):
    corpus = load_small_corpus(Settings(inputs, "hmm").front_end)
    first, second, third, *rest = corpus.utterances
    gappy = replace(second, targets=np.where(np.arange(len(second.targets))[:, None] % 50 < 2, np.nan, second.targets))
    corpus = corpus.replace_utterances([remove_times(first), gappy, replace(third, phones=None), *rest])
    corpus = corpus if "audio" in inputs else replace(corpus, audio=None, fixed_front_ends={})
    truth, by_stage = estimate_utterances(fit_model(corpus, Settings(inputs, "hmm", "early")), [second, *rest])
    assert compute_rmse(by_stage["fused"].mean, truth)[:6].mean() < 0.5 * truth.std(axis=0)[:6].mean()


def test_train_and_invert_from_the_command_line(tmp_path):
    corpus, model = copy_corpus(tmp_path / "corpus", 12, (".ogg", ".csv", ".TextGrid")), tmp_path / "hmm.model"
    trained = run_midsag("train", corpus, "-o", model, "--method", "hmm", "--set", "context=right")
    assert trained.returncode == 0, trained.stderr
    assert midsag.Model.load(model).estimators["audio"].context == "right"
    inverted = run_midsag("invert", model, corpus / "string-01.ogg", "-o", tmp_path / "out")
    assert inverted.returncode == 0, inverted.stderr
    estimate, truth = (
        np.genfromtxt(directory / "string-01.csv", delimiter=",", names=True)
        for directory in (tmp_path / "out", corpus)
    )
    assert np.corrcoef(estimate["TM_y"], np.interp(estimate["time"], truth["time"], truth["TM_y"]))[0, 1] > 0.9


def test_missing_or_bad_labels_stop_only_the_hmm(tmp_path, capsys):
    corpus = copy_corpus(tmp_path / "corpus", 3, (".ogg", ".csv"))
    assert_refused(run_midsag("train", corpus, "-o", tmp_path / "model", "--method", "hmm"), "no phone labels")
    (corpus / "string-01.TextGrid").write_text("not a TextGrid")
    with pytest.raises(MidsagError, match=r"string-01\.TextGrid"):
        midsag.train(corpus, method="hmm")
    capsys.readouterr()
    midsag.train(corpus, method="mlr")
    assert "string-01.TextGrid" in capsys.readouterr().err
