"""With each utterance's tongue rotated in time, no method should beat the mean position.

Rotation keeps an utterance's mean posture, which its sound really does tell: a VCV word is mostly one vowel.
So a second control also takes that mean out.

Usage: python benchmarks/leakage.py
"""

import os
import tempfile
from dataclasses import replace
from itertools import repeat
from pathlib import Path

import numpy as np

from midsag.corpus.corpus import Corpus
from midsag.dataset.loading import UtteranceFeatures
from midsag.evaluation.assembly import evaluate_datasets, find_spoken_rows
from midsag.evaluation.conditions import build_conditions
from midsag.evaluation.feature_cache import load_datasets
from midsag.evaluation.scores import score_estimate
from midsag_services.cli.demo_files import SPEAKER
from stem_e2va import SPEAKERS, link_corpus


def rotate_targets(utterance: UtteranceFeatures, fraction: float, centred: bool) -> UtteranceFeatures:
    """Rotate within the scored segment."""
    targets, spoken = utterance.targets.copy(), find_spoken_rows(utterance)
    targets[spoken] = np.roll(targets[spoken], round(fraction * spoken.sum()), axis=0)
    return replace(utterance, targets=targets - centred * np.nanmean(targets[spoken], axis=0))


def measure_gains_over_the_mean(corpus: Corpus, methods: list[str], centred: bool = False) -> dict[str, float]:
    """In percent of the mean position's RMSE."""
    conditions = build_conditions([("audio",), ("lips",), ("audio", "lips")], methods, ["early"], {}, seed=0)
    corpora = load_datasets(
        corpus, ["audio", "lips"], list({condition.settings.front_end for condition in conditions}), None
    )
    fractions = np.random.default_rng(0).random(len(corpus.recordings))
    corpora = {
        front_end: corpus.replace_utterances(map(rotate_targets, corpus.utterances, fractions, repeat(centred)))
        for front_end, corpus in corpora.items()
    }
    evaluation = evaluate_datasets(corpora, conditions, 4)
    floor = score_estimate(evaluation, evaluation.mean_position).tongue.rmse_mm.value
    return {
        run.label: 100 * (1 - score_estimate(evaluation, run.mean).tongue.rmse_mm.value / floor)
        for run in evaluation.runs
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        real = [link_corpus(Path(os.environ["MIDSAG_DATA"]), speaker, Path(directory)) for speaker in SPEAKERS]
        for corpus in map(Corpus, [*real, SPEAKER / "corpus"]):
            methods = ["mlr", "rvm", "gmm"] + ["hmm"] * corpus.config.synthetic
            plain, centred = (measure_gains_over_the_mean(corpus, methods, centred) for centred in (False, True))
            for label, gain in plain.items():
                print(f"{corpus.speaker:14} {label:22} {gain:+6.2f}% rotated, {centred[label]:+6.2f}% centred too")


if __name__ == "__main__":
    main()
