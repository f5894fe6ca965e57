"""How the accuracy benchmarks score: four folds by text, pooled, on the tongue alone."""

import os
from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from midsag.core.coils import TONGUE, find_columns
from midsag.core.metrics import compute_correlation, compute_rmse
from midsag.dataset.loading import Dataset, UtteranceFeatures
from midsag.training.fitting import fit_model
from midsag.training.prediction import estimate_utterances
from midsag.training.settings import Settings
from midsag.training.splits import split_folds
from stem_e2va import SPEAKERS

FOLDS = 4


def make_parser(description: str | None) -> ArgumentParser:
    parser, data = ArgumentParser(description=description), os.environ.get("MIDSAG_DATA")
    parser.add_argument("--data", type=Path, default=data, required=not data, help="default: MIDSAG_DATA")
    parser.add_argument("--speakers", nargs="+", choices=SPEAKERS, default=SPEAKERS)
    return parser


def select_tongue(corpus: Dataset, utterances: Iterable[UtteranceFeatures]) -> np.ndarray:
    """A row a tick."""
    return np.concatenate([utterance.select_tick_rows(utterance.targets) for utterance in utterances])[
        :, find_columns(corpus.channels, TONGUE)
    ]


def cross_validate(corpus: Dataset, settings: Settings) -> dict[str, tuple[float, float]]:
    """The score of each stage: "audio", "face" and "fused"."""
    folds = [
        estimate_utterances(fit_model(corpus.replace_utterances(training), settings), test)
        for training, test in split_folds(corpus.utterances, FOLDS)
    ]
    tongue = find_columns(corpus.channels, TONGUE)
    return {
        stage: score_pairs((fold.by_stage[stage].mean[:, tongue], fold.truth[:, tongue]) for fold in folds)
        for stage in folds[0].by_stage
    }


def score_pairs(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> tuple[float, float]:
    """RMSE and r of the folds' estimates and truths, pooled. A frame with no estimate is never left out."""
    estimate, truth = map(np.concatenate, zip(*pairs, strict=True))
    missing = np.isnan(estimate) & ~np.isnan(truth)
    if missing.any():
        print(f"  {missing.any(axis=1).sum()} of {len(truth)} frames have no estimate; each gets the mean estimate")
    estimate = np.where(missing, np.nanmean(estimate, axis=0), estimate)
    return float(compute_rmse(estimate, truth).mean()), float(compute_correlation(estimate, truth).mean())


def report_result(speaker: str, label: str, result: tuple[float, float]) -> None:
    print(f"{speaker:5} {label:46} {result[0]:.3f} mm  r {result[1]:.3f}", flush=True)
