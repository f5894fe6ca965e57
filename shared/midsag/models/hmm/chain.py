"""The forward-backward algorithm over the states of a known phone sequence, laid end to end.

Each state may take only the frames of its window, so time and memory grow with the length of a labelled
utterance and not with its square. The loop is over phone positions, for a batch of utterances at once. Within a
state, the recursion over time is a cumulative sum and a cumulative log-sum-exp.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from midsag.models.hmm.states import STATES, Statistics, compute_powers
from midsag.phones import Phone

_BOUNDARY_TOLERANCE = 2  # frames by which a boundary may leave its label
_MAX_BATCH_CELLS = 2**18  # utterances × phones × window frames, with padding
_MAX_BATCH_UTTERANCES = 64
_MIN_LOG_POSTERIOR = -200.0  # avoids slow subnormal arithmetic


class Windows(NamedTuple):
    first: np.ndarray
    stop: np.ndarray


class Occupancy(NamedTuple):
    durations: np.ndarray  # of each state, expected
    log_likelihood: float


def select_fitting_phones(phones: Sequence[Phone], frames: int) -> list[Phone]:
    """Without the shortest phones, where there are too many for each state to have a frame."""
    max_length = sorted(range(len(phones)), key=lambda index: phones[index].start - phones[index].stop)
    return [phones[index] for index in sorted(max_length[: frames // STATES])]


def create_label_windows(phones: Sequence[Phone], frames: int) -> Windows:
    """Windows around each phone's label, after phones too short for their states are extended."""
    minimum = STATES * np.arange(len(phones) + 1)
    edges = np.array([0, *(phone.start for phone in phones[1:]), frames])
    edges = np.minimum(np.maximum.accumulate(edges - minimum), frames - minimum[-1]) + minimum
    return Windows(
        np.maximum(edges[:-1] - _BOUNDARY_TOLERANCE, 0).repeat(STATES),
        np.minimum(edges[1:] + _BOUNDARY_TOLERANCE, frames).repeat(STATES),
    )


def open_windows(phones: int, frames: int) -> Windows:
    first = np.arange(STATES * phones)
    return Windows(first, first + frames - len(first) + 1)


def round_durations(durations: np.ndarray) -> np.ndarray:
    """Rounds the boundaries, so that the sum is kept."""
    return np.diff(np.rint(np.cumsum(durations)).astype(int), prepend=0)


def compute_occupancies(
    utterance_rows: Sequence[np.ndarray],
    chains: Sequence[np.ndarray],
    windows: Sequence[Windows],
    weights: np.ndarray,
    stay: np.ndarray,
    totals: Statistics | None = None,
) -> list[Occupancy]:
    """Each chain gives its states' rows in weights and stay. The utterances' statistics are added to totals."""
    occupancies: dict[int, Occupancy] = {}
    for indices in _split_batches(windows):
        batch = _build_batch([(utterance_rows[index], chains[index], windows[index]) for index in indices])
        backward_terms, log_likelihoods = _run_backward(batch, weights, np.log(stay[batch.states]))
        durations = _run_forward(batch, backward_terms, log_likelihoods, totals)
        for index, padded_durations, log_likelihood in zip(indices, durations, log_likelihoods, strict=True):
            chain = chains[index]
            # Every path leaves every state once, so the exits are a constant.
            exit_score = np.log1p(-stay[chain]).sum()
            occupancies[index] = Occupancy(padded_durations.ravel()[: len(chain)], log_likelihood + exit_score)
    ordered = [occupancies[index] for index in range(len(chains))]
    if totals:
        all_durations = np.concatenate([occupancy.durations for occupancy in ordered])
        _add_rows(totals.visits, np.concatenate(chains), compute_powers(all_durations[:, None]))
    return ordered


class _Batch(NamedTuple):
    """Utterances in descending order of phone count, so that those with a phone at a position are a prefix."""

    frames: np.ndarray  # the powers of all rows, concatenated
    states: np.ndarray  # utterances × phones × STATES
    first: np.ndarray  # utterances × phones: each phone's window, as indices into frames
    stop: np.ndarray
    utterance_counts: list[int]  # at each phone position, then 0


class _BackwardTerms(NamedTuple):
    """For one phone position, as utterances × STATES × window frames."""

    cumulative: np.ndarray  # the running sum of log densities and self-loop scores
    preceding: np.ndarray  # cumulative without the frame's own log density
    backward: np.ndarray  # the log backward probability plus cumulative


def _split_batches(windows: Sequence[Windows]) -> Iterator[list[int]]:
    indices: list[int] = []
    max_width = 0
    for index in sorted(range(len(windows)), key=lambda index: -len(windows[index].first)):
        width = int((windows[index].stop - windows[index].first).max())
        max_width = max(max_width, width)
        if indices:
            cell_count = (len(indices) + 1) * (len(windows[indices[0]].first) // STATES) * max_width
            if cell_count > _MAX_BATCH_CELLS or len(indices) == _MAX_BATCH_UTTERANCES:
                yield indices
                indices, max_width = [], width
        indices.append(index)
    yield indices


def _build_batch(utterances: Sequence[tuple[np.ndarray, np.ndarray, Windows]]) -> _Batch:
    shape = len(utterances), len(utterances[0][1]) // STATES
    states, first, stop = np.zeros((*shape, STATES), int), np.zeros(shape, int), np.zeros(shape, int)
    offset = 0
    for index, (rows, chain, windows) in enumerate(utterances):
        phone_count = len(chain) // STATES
        states[index, :phone_count] = chain.reshape(-1, STATES)
        first[index, :phone_count] = offset + windows.first[::STATES]
        stop[index, :phone_count] = offset + windows.stop[STATES - 1 :: STATES]
        offset += len(rows)
    frames = compute_powers(np.concatenate([rows for rows, _, _ in utterances]))
    return _Batch(frames, states, first, stop, [*np.count_nonzero(stop, axis=0).tolist(), 0])


def _get_window_times(batch: _Batch, position: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the frame indices of the windows at position, padded to equal width, and their stop indices."""
    count = batch.utterance_counts[position]
    first, stop = batch.first[:count, position, None], batch.stop[:count, position, None]
    return first + np.arange((stop - first).max()), stop


def _look_up_scores(scores: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Index each row of scores by the same row of indices, with -inf for an index out of range."""
    selected = scores[np.arange(len(indices))[:, None], np.clip(indices, 0, scores.shape[1] - 1)]
    return np.where((indices >= 0) & (indices < scores.shape[1]), selected, -np.inf)


def _run_backward(batch: _Batch, weights: np.ndarray, loops: np.ndarray) -> tuple[list[_BackwardTerms], np.ndarray]:
    """Return the terms of each phone position, and each utterance's log likelihood without the exit scores."""
    terms, entries, next_first = [], np.empty((0, 1)), np.empty((0, 1), int)
    for position in reversed(range(batch.states.shape[1])):
        times, stop = _get_window_times(batch, position)
        scores = weights[batch.states[: len(times), position]] @ batch.frames.take(times, axis=0, mode="clip").mT
        cumulative = np.cumsum(scores + loops[: len(times), position, :, None], axis=2)
        preceding, backward = cumulative - scores, np.empty_like(scores)
        exits = np.where(times + 1 == stop, 0.0, -np.inf)  # remains for the utterances that end with this phone
        exits[: len(entries)] = _look_up_scores(entries, times[: len(entries)] + 1 - next_first)
        exits[times >= stop] = -np.inf
        for state in reversed(range(STATES)):
            np.logaddexp.accumulate((exits + cumulative[:, state])[:, ::-1], axis=1, out=backward[:, state, ::-1])
            entries = backward[:, state] - preceding[:, state]
            exits[:, :-1], exits[:, -1] = entries[:, 1:], -np.inf
        next_first = times[:, :1]
        terms.append(_BackwardTerms(cumulative, preceding, backward))
    return terms[::-1], entries[:, 0]


def _run_forward(
    batch: _Batch, terms: Sequence[_BackwardTerms], log_likelihoods: np.ndarray, totals: Statistics | None
) -> np.ndarray:
    """Return the expected durations, shaped as batch.states, and add the frame statistics to totals."""
    durations = np.zeros(batch.states.shape)
    # Starting at minus the log likelihood normalises the posteriors.
    exits, previous_first = -log_likelihoods[:, None], batch.first[:, :1] - 1
    for position, (cumulative, preceding, backward) in enumerate(terms):
        times, stop = _get_window_times(batch, position)
        entries, forward = _look_up_scores(exits, times - 1 - previous_first[: len(times)]), np.empty_like(backward)
        for state in range(STATES):
            np.logaddexp.accumulate(entries - preceding[:, state], axis=1, out=forward[:, state])
            exits = forward[:, state] + cumulative[:, state]
            entries[:, 1:], entries[:, 0] = exits[:, :-1], -np.inf
        exits[times >= stop], previous_first = -np.inf, times[:, :1]
        posteriors = np.exp(np.maximum(forward + backward, _MIN_LOG_POSTERIOR))
        durations[: len(times), position] = posteriors.sum(axis=2)
        if totals:
            frame_sums = posteriors @ batch.frames.take(times, axis=0, mode="clip")
            _add_rows(totals.frames, batch.states[: len(times), position], frame_sums)
    return durations


def _add_rows(totals: np.ndarray, row_indices: np.ndarray, rows: np.ndarray) -> None:
    """np.add.at is several times faster with flat indices. totals must be C-contiguous."""
    flat_indices = row_indices[..., None] * totals.shape[1] + np.arange(totals.shape[1])
    np.add.at(totals.reshape(-1), flat_indices.ravel(), rows.ravel())
