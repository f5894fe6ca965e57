"""fastrvm, the RVM's peer, fitted to a random sample of each fold's frames."""

import time
from collections.abc import Sequence

import numpy as np
from fastrvm import RVR
from sklearn.base import BaseEstimator
from sklearn.compose import TransformedTargetRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from midsag.dataset.loading import Dataset, UtteranceFeatures
from midsag.training.splits import split_folds
from protocol import FOLDS, score_pairs, select_tongue

PEER_FRAMES = 2101  # fastrvm takes minutes on a whole fold


def make_fastrvm() -> BaseEstimator:
    return TransformedTargetRegressor(
        make_pipeline(StandardScaler(), MultiOutputRegressor(RVR())), transformer=StandardScaler()
    )


def cross_validate_on_sample(
    corpus: Dataset,
    estimator: BaseEstimator,
    inputs: Sequence[str],
    frames: int = PEER_FRAMES,
    first_folds: int = FOLDS,
) -> tuple[tuple[float, float], float]:
    """The score, and the elapsed seconds of a fit. Every estimator gets the same frames."""
    rng, pairs, seconds = np.random.default_rng(0), [], 0.0
    for training, test in split_folds(corpus.utterances, FOLDS)[:first_folds]:
        known, tongue = _stack_inputs(training, inputs), select_tongue(corpus, training)
        chosen = rng.choice(np.flatnonzero(np.isfinite(np.hstack([known, tongue])).all(axis=1)), frames, False)
        start = time.perf_counter()
        estimator.fit(known[chosen], tongue[chosen])
        seconds += time.perf_counter() - start
        unseen, truth = _stack_inputs(test, inputs), select_tongue(corpus, test)
        present, estimate = np.isfinite(unseen).all(axis=1), np.full_like(truth, np.nan)
        estimate[present] = estimator.predict(unseen[present])
        pairs.append((estimate, truth))
    return score_pairs(pairs), seconds / first_folds


def _stack_inputs(utterances: Sequence[UtteranceFeatures], inputs: Sequence[str]) -> np.ndarray:
    return np.block(
        [
            [utterance.audio if name == "audio" else utterance.fixed_rows[name] for name in inputs]
            for utterance in utterances
        ]
    )
