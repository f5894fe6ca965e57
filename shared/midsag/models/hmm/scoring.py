"""Percent correct and accuracy (2010 paper, table 3)."""

from collections.abc import Sequence

import numpy as np

from midsag.phones import PAUSES, RecognitionCounts


def count_errors(true: Sequence[str], recognised: Sequence[str]) -> RecognitionCounts:
    """By the alignment with the fewest errors, and of those the one with the most phones right."""
    spoken = [label for label in true if label not in PAUSES]
    last_seen = np.array([label for label in recognised if label not in PAUSES], str)
    error = len(spoken) + 1  # a substitution costs one more, which breaks ties and counts them
    inserted = error * np.arange(len(last_seen) + 1)
    costs = inserted
    for label in spoken:
        paired = costs[:-1] + (error + 1) * (last_seen != label)
        costs = costs + error
        costs[1:] = np.minimum(costs[1:], paired)
        costs = np.minimum.accumulate(costs - inserted) + inserted
    errors, substitutions = divmod(int(costs[-1]), error)
    deletions = (errors - substitutions + len(spoken) - len(last_seen)) // 2
    return RecognitionCounts(len(spoken), substitutions, deletions, errors - substitutions - deletions)
