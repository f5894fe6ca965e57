"""Holding out some training utterances, to estimate the errors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from midsag.models.estimator import Estimator
from midsag.models.hmm.states import STATES
from midsag.phones import Phone, slice_phones

_ONE_IN = 5
_PIECE_FRAMES = 1000
_ENOUGH_FRAMES = 8000
_OVERALL_FRAMES = 100  # the weight of the pooled error in each phone's error


class LabelledUtterance(NamedTuple):
    inputs: np.ndarray
    outputs: np.ndarray
    phones: Sequence[Phone]


def split_for_trial(utterances: Sequence[LabelledUtterance]) -> tuple[list[LabelledUtterance], list[LabelledUtterance]]:
    """Long utterances are cut, and so are those of a corpus with few. Nothing is held out of a tiny one."""
    frames = sum(len(utterance.inputs) for utterance in utterances)
    size = min(_PIECE_FRAMES, max(frames // _ONE_IN, 1))
    pieces = [
        LabelledUtterance(
            inputs[index : index + size], outputs[index : index + size], slice_phones(phones, index, index + size)
        )
        for inputs, outputs, phones in utterances
        for index in range(0, len(inputs), size)
    ]
    pieces = [piece for piece in pieces if piece.phones and len(piece.inputs) >= STATES]
    step = max(min(frames // _ENOUGH_FRAMES, len(pieces)), _ONE_IN)
    return [piece for index, piece in enumerate(pieces) if index % step != 1], pieces[1::step]


def measure_phone_errors(trial: Estimator, held_out: Sequence[LabelledUtterance], labels: list[str]) -> np.ndarray:
    """The root mean square error where each phone was recognised, as labels × outputs."""
    squares, counts = np.zeros((len(labels), trial.n_outputs_)), np.zeros((len(labels), 1))
    for inputs, outputs, _ in held_out:
        errors = trial.predict(inputs) - outputs
        for label, start, stop in trial.recognise(inputs):
            if label in labels:
                squares[labels.index(label)] += np.square(errors[start:stop]).sum(axis=0)
                counts[labels.index(label)] += stop - start
    overall = squares.sum(axis=0) / max(counts.sum(), 1)
    return np.sqrt((squares + _OVERALL_FRAMES * overall) / (counts + _OVERALL_FRAMES))
