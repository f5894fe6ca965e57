"""Embedded training: EM over whole utterances, each context's models starting from those they inherit from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from midsag.models.hmm.chain import Windows, compute_occupancies
from midsag.models.hmm.contexts import LINEAGES, Context, generalise_units, inherit_models, list_units
from midsag.models.hmm.states import STATES, States, Statistics, list_states

_ITERATIONS = {"root": 1, "none": 6, "left": 2, "right": 2, "both": 2}


class Utterance(NamedTuple):
    rows: np.ndarray  # standardised, both streams
    sequence: np.ndarray  # phone numbers
    windows: Windows


class PhoneModels(NamedTuple):
    model_of: np.ndarray  # [left, phone, right]
    statistics: Statistics
    log_likelihoods: list[float]  # a frame, before each iteration


def create_flat_states(models: int, width: int) -> States:
    return States(np.zeros((STATES * models, width)), np.ones((STATES * models, width)), np.full(STATES * models, 0.7))


def run_e_step(
    utterances: Sequence[Utterance], chains: Sequence[np.ndarray], states: States
) -> tuple[Statistics, float]:
    """The E step: each state's statistics, and the log likelihood a frame."""
    weights = states.compute_weights()
    totals = Statistics(np.zeros(weights.shape), np.zeros((len(weights), 3)))
    rows, _, windows = zip(*utterances, strict=True)
    occupancies = compute_occupancies(rows, chains, windows, weights, states.stay, totals)
    likelihood = sum(occupancy.log_likelihood for occupancy in occupancies)
    return totals, float(likelihood / sum(len(utterance.rows) for utterance in utterances))


def train_models(utterances: Sequence[Utterance], context: Context, phones: int, long_pause: int) -> PhoneModels:
    tokens = np.concatenate([list_units(utterance.sequence) for utterance in utterances])
    ends = STATES * np.cumsum([len(utterance.sequence) for utterance in utterances])
    states, models = create_flat_states(1, utterances[0].rows.shape[1]), np.zeros(len(tokens), int)
    all_units, levels, likelihoods = [], list[Statistics](), []
    for level in LINEAGES[context]:
        keys = generalise_units(tokens, level, long_pause)
        units, examples, numbers = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        parents, models = list_states(models[examples]), numbers.ravel()
        states, chains = states.take_rows(parents), np.split(list_states(models), ends[:-1])
        for _ in range(_ITERATIONS[level]):
            totals, likelihood = run_e_step(utterances, chains, states)
            states = totals.estimate_most_likely_states()
            likelihoods.append(likelihood)
        all_units.append(units)
        levels.append(totals.smooth_states(levels[-1].take_rows(parents)) if levels else totals)
    statistics = Statistics(*map(np.concatenate, zip(*levels, strict=True)))
    return PhoneModels(inherit_models(np.concatenate(all_units), phones), statistics, likelihoods)
