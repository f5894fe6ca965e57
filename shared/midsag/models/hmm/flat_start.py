"""Forced alignment from a flat start: times for phone strings, with no labelled example."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from midsag.core.progress import show_progress
from midsag.models.estimator import compute_spread
from midsag.models.hmm.baum_welch import Utterance, create_flat_states, run_e_step
from midsag.models.hmm.chain import compute_occupancies, open_windows, round_durations
from midsag.models.hmm.states import STATES, VARIANCE_FLOOR, list_states, standardise_rows
from midsag.models.trajectory import append_deltas
from midsag.phones import LONG_PAUSE, Phone

_ITERATIONS = 12
_EDGE_FRAMES = 5


def align_transcripts(inputs: Sequence[np.ndarray], transcripts: Sequence[Sequence[str]]) -> list[list[Phone]]:
    """Each utterance needs three frames a phone."""
    labels = sorted({label for transcript in transcripts for label in transcript})
    frames = [append_deltas(rows) for rows in inputs]
    centre, scale = np.concatenate(frames).mean(axis=0), compute_spread(np.concatenate(frames))
    utterances = [
        Utterance(
            standardise_rows(rows, centre, scale), np.searchsorted(labels, spoken), open_windows(len(spoken), len(rows))
        )
        for rows, spoken in zip(frames, transcripts, strict=True)
    ]
    chains = [list_states(utterance.sequence) for utterance in utterances]
    states = create_flat_states(len(labels), len(centre))
    # Without this, the long pause would lose most of its frames to the first and last phones.
    edges = [
        utterance.rows[edge]
        for utterance, spoken in zip(utterances, transcripts, strict=True)
        for label, edge in ((spoken[0], slice(_EDGE_FRAMES)), (spoken[-1], slice(-_EDGE_FRAMES, None)))
        if label == LONG_PAUSE
    ]
    if edges:
        pause, quiet = list_states(np.array([labels.index(LONG_PAUSE)])), np.concatenate(edges)
        states.mean[pause], states.variance[pause] = quiet.mean(axis=0), quiet.var(axis=0) + VARIANCE_FLOOR
    for _ in show_progress(range(_ITERATIONS), "Aligning phones"):
        states = run_e_step(utterances, chains, states)[0].estimate_most_likely_states()
    utterance_rows, _, windows = zip(*utterances, strict=True)
    occupancies = compute_occupancies(utterance_rows, chains, windows, states.compute_weights(), states.stay)
    return [
        assign_times(labels, occupancy.durations) for labels, occupancy in zip(transcripts, occupancies, strict=True)
    ]


def assign_times(labels: Sequence[str], state_durations: np.ndarray) -> list[Phone]:
    edges = [0, *np.cumsum(round_durations(state_durations))[STATES - 1 :: STATES].tolist()]
    return [Phone(label, *span) for label, span in zip(labels, pairwise(edges), strict=True)]
