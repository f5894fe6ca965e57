"""Calibrating a network's standard deviations on texts that it was not trained on."""

from collections.abc import Iterable, Sequence

import numpy as np

from midsag.core.metrics import COVERAGE, NORMAL_QUANTILE
from midsag.models.estimator import Stream, concatenate_predictions

_HOLD_OUT_ONE_IN = 12


def split_calibration_sets(
    utterances: list[np.ndarray], groups: Sequence[str] | None, rng: np.random.Generator
) -> list[list[np.ndarray]]:
    """Twelfths of the rows, as lists of segments: by text, or in time where there are few texts."""
    _, texts = np.unique(range(len(utterances)) if groups is None else groups, return_inverse=True)
    if texts.max() + 1 < _HOLD_OUT_ONE_IN / 2:
        rows = np.concatenate(utterances)
        utterances = np.array_split(rows, min(_HOLD_OUT_ONE_IN, len(rows)))
        texts = np.arange(len(utterances))
    fraction_of = rng.permutation(texts.max() + 1)[texts] % _HOLD_OUT_ONE_IN
    return [
        [utterances[index] for index in np.flatnonzero(fraction_of == fraction)] for fraction in np.unique(fraction_of)
    ]


def compute_sd_factors(X: np.ndarray, Y: np.ndarray, trials: Iterable[tuple[Stream, np.ndarray]]) -> np.ndarray:
    """The factor for each output that makes the intervals hold. A trial is a new stream and its held-out rows."""
    normalised_errors = []
    for stream, rows in trials:
        mean, sd = concatenate_predictions([stream.push(X[rows].astype(float)), stream.flush()])
        normalised_errors.append((np.abs(mean - Y[rows]) / sd).astype(np.float32))
    return np.quantile(np.concatenate(normalised_errors), COVERAGE, axis=0, overwrite_input=True) / NORMAL_QUANTILE
