"""RMSE and correlation, with bootstrap intervals over utterances."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from midsag.core.coils import TONGUE, find_columns
from midsag.evaluation.results import Evaluation
from midsag.wire.topology import list_input_coils

_RESAMPLES = 1000


class Interval(NamedTuple):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


class Score(NamedTuple):
    rmse_mm: Interval
    correlation: Interval


@dataclass(frozen=True)
class Scores:
    tongue: Score  # the mean over the tongue's channels
    channels: dict[str, Score]  # without the coils that were inputs
    ticks: int


def score_estimate(evaluation: Evaluation, estimate: np.ndarray, inputs: tuple[str, ...] = ()) -> Scores:
    """Pooled over the folds, a channel at a time. Every estimate gets the same resamples."""
    present = evaluation.scored[:, None] & ~np.isnan(estimate + evaluation.truth)
    centre = np.nanmean(evaluation.truth, axis=0)
    a, b = (np.where(present, values - centre, 0) for values in (estimate, evaluation.truth))
    count = len(evaluation.stems)
    sums = np.zeros((6, count, len(centre)))
    for total, term in zip(sums, (present, a, b, a * a, b * b, a * b), strict=True):
        total[:] = np.column_stack([np.bincount(evaluation.utterance, column, count) for column in term.T])
    n, sum_a, sum_b, aa, bb, ab = _draw_resamples(count) @ sums
    with np.errstate(invalid="ignore", divide="ignore"):
        rmse = np.sqrt((aa - 2 * ab + bb).clip(0) / n)
        spread = np.sqrt(((aa - sum_a**2 / n) * (bb - sum_b**2 / n)).clip(0))
        correlation = np.where(spread < 1e-6, 0, (ab - sum_a * sum_b / n) / spread)

    def score_columns(columns: list[int]) -> Score:
        return Score(*(_compute_interval(values[:, columns].mean(axis=1)) for values in (rmse, correlation)))

    tongue = find_columns(evaluation.channels, TONGUE)
    input_columns = find_columns(evaluation.channels, list_input_coils(inputs))
    channels = {
        name: score_columns([index]) for index, name in enumerate(evaluation.channels) if index not in input_columns
    }
    return Scores(score_columns(tongue), channels, int(present[:, tongue].any(axis=1).sum()))


@lru_cache(maxsize=1)
def _draw_resamples(utterances: int) -> np.ndarray:
    """Each utterance's count per resample: all ones in the first row, then bootstrap draws."""
    draws = np.random.default_rng(0).multinomial(utterances, np.full(utterances, 1 / utterances), _RESAMPLES)
    return np.vstack([np.ones(utterances), draws])


def _compute_interval(values: np.ndarray) -> Interval:
    """The first value is that of the corpus itself, and the rest are those of its resamples."""
    resampled = values[1:][~np.isnan(values[1:])]
    low, high = np.percentile(resampled, [2.5, 97.5]) if len(resampled) else (np.nan, np.nan)
    return Interval(float(values[0]), float(low), float(high))
