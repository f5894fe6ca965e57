import numpy as np
import pytest

from midsag.evaluation.diagnostics.mouths import reconstruct_mouths
from midsag.evaluation.diagnostics.shapes import select_moments
from midsag.face.basis import learn_basis
from midsag.wire.messages import MOUTH_SHAPE
from planted import create_evaluation, create_run, find_phone_ticks


def test_moments_are_quantiles_and_each_input_gets_one_where_it_wins():
    evaluation = create_evaluation(utterances=21)
    audio = evaluation.truth + 0.1 * evaluation.utterance[:, None]
    lips = evaluation.truth + 9
    lips[find_phone_ticks(evaluation, "p")] = evaluation.truth[find_phone_ticks(evaluation, "p")] - 0.01
    audio[find_phone_ticks(evaluation, "p")] += 0.02
    runs = [create_run(lips, inputs="lips"), create_run(audio)]
    typical, poor, by_lips, by_audio = select_moments(evaluation, runs)
    assert (typical.run, typical.stem, poor.stem) == (runs[1].label, "u10", "u19")
    assert (by_lips.phone, by_lips.seconds, by_lips.share, by_audio.share) == pytest.approx(("p", 0.6, 0.1, 0.9))


def test_a_basis_keeps_the_mouths_that_it_spans_and_no_others():
    rng = np.random.default_rng(0)
    patterns = rng.normal(0, 8, (6, *MOUTH_SHAPE))
    seen, other = ((128 + np.tensordot(rng.uniform(-1, 1, (80, 3)), item, 1)) for item in np.split(patterns, 2))
    basis = learn_basis(seen[:60].astype(np.uint8), components=3)
    results = reconstruct_mouths(basis, seen[60:].astype(np.uint8))
    assert results.count == len(results.components) == 3
    assert results.explained > 0.99
    assert np.abs(results.originals.astype(int) - results.reconstructions).max() <= 2
    assert reconstruct_mouths(basis, other.astype(np.uint8)).explained < 0.3
