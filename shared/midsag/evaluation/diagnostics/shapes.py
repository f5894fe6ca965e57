"""Moments at which to show whole tongues: the audiovisual paper's figure 5."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from midsag.core.timebase import TICK_RATE
from midsag.evaluation.diagnostics.tokens import find_complete_rows, find_token_centres, select_tongue
from midsag.evaluation.results import Evaluation, Run


@dataclass(frozen=True)
class Moment:
    kind: str  # "typical" or "poor" for the run, or "nearest" where it beats the others
    run: str
    share: float  # for "nearest", of all tokens
    tick: int
    stem: str
    seconds: float  # from the utterance's first tick
    phone: str | None
    rmse_mm: dict[str, float]  # by the run's label


def select_moments(evaluation: Evaluation, runs: Sequence[Run]) -> list[Moment]:
    """Select by quantile of the error, to avoid cherry-picking."""
    ticks = find_token_centres(evaluation)
    misses = [select_tongue(evaluation, run.mean - evaluation.truth)[ticks] for run in runs]
    if not runs or not len(tokens := np.flatnonzero(find_complete_rows(*misses))):
        return []
    errors = np.sqrt(np.mean(np.square(misses), axis=2))  # runs × tokens

    def select_moment(kind: str, run: int, among: np.ndarray, quantile: float) -> Moment:
        token = among[np.argsort(errors[run, among])[round(quantile * (len(among) - 1))]]
        tick = int(ticks[token])
        utterance = evaluation.utterance[tick]
        return Moment(
            kind=kind,
            run=runs[run].label,
            share=len(among) / len(tokens),
            tick=tick,
            stem=evaluation.stems[utterance],
            seconds=(tick - int(np.argmax(evaluation.utterance == utterance))) / TICK_RATE,
            phone=evaluation.phones[token].label if evaluation.phones else None,
            rmse_mm={run.label: float(error) for run, error in zip(runs, errors[:, token], strict=True)},
        )

    best, nearest = int(errors[:, tokens].mean(axis=1).argmin()), errors[:, tokens].argmin(axis=0)
    wins = [
        select_moment("nearest", int(run), tokens[nearest == run], 0.5) for run in np.unique(nearest) if len(runs) > 1
    ]
    return [select_moment("typical", best, tokens, 0.5), select_moment("poor", best, tokens, 0.95), *wins]
