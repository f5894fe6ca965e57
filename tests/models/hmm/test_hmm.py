"""The estimator, on phones drawn at random."""

import tracemalloc
from copy import copy
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone

from hmm_decoding import fit_hmm, generate_random_speech
from midsag.core.errors import MidsagError
from midsag.models.estimator import concatenate_predictions
from midsag.models.hmm.contexts import ANY
from midsag.models.hmm.durations import distribute_durations
from midsag.models.hmm.estimator import HMM
from midsag.models.hmm.scoring import count_errors
from midsag.phones import Phone, RecognitionCounts

CONTEXTS = ("none", "left", "right", "both")
SPEECH = generate_random_speech(6, 50, phones=6)
TRAINING, HELD_OUT = SPEECH[:40], SPEECH[40:]
X, Y, PHONES = HELD_OUT[0]


@cache
def _train_cached_hmm(context):
    return fit_hmm(TRAINING, context)


def get_trained_hmm(context="both", **settings):
    return copy(_train_cached_hmm(context)).set_params(**settings)


def list_labels(phones):
    return [phone.label for phone in phones]


@pytest.mark.parametrize("context", CONTEXTS)
def test_em_never_lowers_the_likelihood(context):
    for hmm in (get_trained_hmm(context), fit_hmm(generate_random_speech(2, 3), context)):
        assert np.diff(hmm.log_likelihoods_).min() > -1e-9
        assert hmm.log_likelihoods_[-1] > hmm.log_likelihoods_[0] + 1


@pytest.mark.parametrize("context", CONTEXTS)
def test_it_recognises_and_knows_its_error(context):
    hmm = get_trained_hmm(context, bigram_weight=3.0)  # these phones follow no grammar
    counts = [count_errors(list_labels(phones), list_labels(hmm.recognise(rows))) for rows, _, phones in HELD_OUT]
    assert RecognitionCounts(*np.sum(counts, axis=0)).accuracy > 80
    inputs, outputs, _ = zip(*HELD_OUT, strict=True)
    mean, sd = hmm.predict(np.concatenate(inputs), True, list(map(len, inputs)))
    assert np.std((mean - np.concatenate(outputs)) / sd) == pytest.approx(1, abs=0.1)


def test_unseen_contexts_inherit_from_the_right_and_then_from_none():
    spoken = [Phone(label, 10 * index, 10 * index + 10) for index, label in enumerate("abcd")]
    model_of = HMM().fit(X[:40], phones=[spoken]).model_of_
    a, b, c, d = range(4)
    assert model_of[d, b, c] == model_of[ANY, b, c]
    assert model_of[a, b, d] == model_of[ANY, b, ANY]
    assert len({model_of[a, b, c], model_of[d, b, c], model_of[a, b, d], model_of[a, ANY, c]}) == 4


@given(st.lists(st.integers(0, 120), max_size=8), st.sampled_from([1, 4]), st.sampled_from([0, 10, 120, None]))
def test_chunks_change_nothing(cuts, stride, lookahead):
    hmm = get_trained_hmm(lookahead_ms=lookahead or 0, whole_utterance=lookahead is None)
    stream = hmm.create_stream(stride)
    result = concatenate_predictions([*map(stream.push, np.split(X[:101], sorted(cuts))), stream.flush()])
    for part, complete in zip(result, hmm.predict(X[:101], return_std=True), strict=True):
        np.testing.assert_array_equal(part, complete[::stride])


@pytest.mark.parametrize("lookahead", [0, 10, 55, 200])
def test_a_frame_is_answered_within_the_lookahead(lookahead):
    assert len(get_trained_hmm(lookahead_ms=lookahead).create_stream().push(X[:50]).mean) == 50 - lookahead // 10


def test_a_long_stream_neither_grows_nor_drifts():
    stream, hours = get_trained_hmm("none").create_stream(), np.tile(X, (50, 1))
    early = stream.push(hours).mean[-len(X) :].copy()
    stream.push(np.full_like(X, 1e200))
    tracemalloc.start()
    stream.push(hours[: 5 * len(X)])
    before = tracemalloc.get_traced_memory()[0]
    stream.push(hours[: 5 * len(X)])
    stream.push(hours[: 5 * len(X)])
    grown = tracemalloc.get_traced_memory()[0] - before
    tracemalloc.stop()
    assert grown < 20_000
    np.testing.assert_allclose(stream.push(hours).mean[-len(X) :], early, atol=1e-9)


def test_prediction_settings_need_no_new_fit():
    settings = {"durations": "zscore", "whole_utterance": True, "lookahead_ms": 0}
    settings |= {"bigram_weight": 1.0, "insertion_penalty": 3.0}
    assert settings.keys() == HMM.prediction_settings
    inputs, outputs, phones = zip(*TRAINING, strict=True)
    changed = get_trained_hmm(**settings)
    recomputed = clone(changed).fit(np.concatenate(inputs), np.concatenate(outputs), list(map(len, inputs)), phones)
    np.testing.assert_array_equal(changed.predict(X, return_std=True), recomputed.predict(X, return_std=True))
    assert not np.allclose(changed.predict(X), changed.set_params(durations="recognised").predict(X))


@pytest.mark.parametrize("durations", ["recognised", "zscore"])
@pytest.mark.parametrize("frames", [0, 1, 2, 3, 7, 60])
def test_short_utterances_and_unseen_phones_get_a_row_a_frame(durations, frames):
    hmm = get_trained_hmm(durations=durations, whole_utterance=True)
    spoken = [Phone("p1", 0, 0), Phone("never seen", 0, frames // 2), Phone("p2", frames // 2, frames)]
    for result in (hmm.predict_from_phones(X[:frames], spoken), hmm.predict(X[:frames], return_std=True)):
        assert np.shape(result) == (2, frames, Y.shape[1])
        assert np.isfinite(result).all()
    assert sum(phone.stop - phone.start for phone in hmm.recognise(X[:frames])) == frames


def test_z_scoring_stretches_the_variable_states():
    durations = distribute_durations(np.array([21, 2]), np.tile([3.0, 5, 3], 2), np.tile([0.5, 4, 0.5], 2))
    assert durations[:3].tolist() == [4, 13, 4]
    assert durations[3:].sum() == 2


def test_constant_columns_fit():
    hmm = HMM().fit(np.c_[X, np.ones(len(X))], np.full(len(X), 7.0), phones=[PHONES])
    np.testing.assert_allclose(hmm.predict(np.c_[X, np.zeros(len(X))]), np.full(len(X), 7))


def test_misuse_is_named():
    with pytest.raises(ValueError, match="phone labels"):
        HMM().fit(X, Y)
    with pytest.raises(ValueError, match="within its rows"):
        HMM().fit(X[:20], Y[:20], phones=[PHONES])
    with pytest.raises(ValueError, match="whole_utterance"):
        get_trained_hmm(durations="zscore").create_stream()
    with pytest.raises(ValueError, match="only recognise"):
        HMM().fit(X, phones=[PHONES]).predict(X)
    with pytest.raises(ValueError, match="not fitted"):
        HMM().recognise(X)
    with pytest.raises(ValueError, match="the fit had 6"):
        get_trained_hmm().recognise(Y)
    with pytest.raises(MidsagError, match="not words"):
        HMM().fit(np.ones((600, 1)), phones=[[Phone(str(index), index, index + 3) for index in range(0, 600, 3)]])
    damaged = get_trained_hmm()
    damaged.graph_ = damaged.graph_ | {"source": damaged.graph_["source"] + 1000}
    with pytest.raises(MidsagError, match="damaged"):
        damaged.predict(X)


@cache
def enumerate_alignments(true, received):
    """Substitutions, deletions and insertions of every alignment."""
    if not true or not received:
        return {(0, len(true), len(received))}
    return (
        {(s + (true[0] != received[0]), d, i) for s, d, i in enumerate_alignments(true[1:], received[1:])}
        | {(s, d + 1, i) for s, d, i in enumerate_alignments(true[1:], received)}
        | {(s, d, i + 1) for s, d, i in enumerate_alignments(true, received[1:])}
    )


@given(st.text("abc", max_size=7), st.text("abc", max_size=7))
def test_errors_are_those_of_the_best_alignment(true, recognised):
    best = min(enumerate_alignments(true, recognised), key=lambda counts: (sum(counts), counts[0]))
    assert count_errors(["sil", *true], [*recognised, "sp"]) == (len(true), *best)
