"""Indices of the phones and the tongue in an evaluation's arrays."""

import numpy as np

from midsag.core.coils import TONGUE, find_columns
from midsag.evaluation.results import Evaluation


def select_tongue(evaluation: Evaluation, rows: np.ndarray) -> np.ndarray:
    """The tongue's channels of `rows`, NaN at ticks that are not scored."""
    tongue = rows[:, find_columns(evaluation.channels, TONGUE)].astype(float)
    tongue[~evaluation.scored] = np.nan
    return tongue


def find_token_centres(evaluation: Evaluation) -> np.ndarray:
    """The middle tick of each phone token. With no labels, every scored tick counts as a token."""
    if not evaluation.phones:
        return np.flatnonzero(evaluation.scored)
    return np.array([(phone.start + phone.stop - 1) // 2 for phone in evaluation.phones])


def find_complete_rows(*arrays: np.ndarray) -> np.ndarray:
    """Mask of the rows that have no NaN in any of the arrays."""
    return np.isfinite(np.hstack(arrays)).all(axis=1)
