"""Splitting utterances by text, never by frame."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from midsag.core.timebase import TICK_RATE
from midsag.dataset.loading import UtteranceFeatures

Split = tuple[list[UtteranceFeatures], list[UtteranceFeatures]]


def split_folds(utterances: Sequence[UtteranceFeatures], count: int) -> list[Split]:
    """Training and test utterances of each fold. Sorted texts are assigned to the folds round-robin."""
    texts = sorted({utterance.text for utterance in utterances}, key=lambda text: (len(text), text))
    fold_of = {text: index % count for index, text in enumerate(texts)}
    return [
        (
            [utterance for utterance in utterances if fold_of[utterance.text] != fold],
            [utterance for utterance in utterances if fold_of[utterance.text] == fold],
        )
        for fold in range(min(count, len(texts)))
    ]


def split_held_out_texts(utterances: Sequence[UtteranceFeatures], fold_count: int = 5) -> Split:
    return _split_utterances(utterances, fold_count)[-1]


def split_halves(utterances: Sequence[UtteranceFeatures]) -> list[Split]:
    """Each half is once the test side."""
    return _split_utterances(utterances, 2)


def _split_utterances(utterances: Sequence[UtteranceFeatures], count: int) -> list[Split]:
    """A corpus of a single text is cut in time instead."""
    if len({utterance.text for utterance in utterances}) == 1:
        utterances = [part for utterance in utterances for part in _split_in_time(utterance, count)]
    return split_folds(utterances, count)


def _split_in_time(utterance: UtteranceFeatures, count: int) -> list[UtteranceFeatures]:
    rows_per_tick = utterance.rate // TICK_RATE
    cuts = np.linspace(0, len(utterance.targets) // rows_per_tick, count + 1).astype(int) * rows_per_tick
    return [utterance.slice_rows(start, stop) for start, stop in pairwise(cuts.tolist()) if start < stop]
