"""Each phone's coil positions, as practice targets."""

from collections import defaultdict

import numpy as np

from midsag.dataset.loading import Dataset
from midsag.models.model import PhoneTarget
from midsag.phones import PAUSES

_MIN_TOKEN_COUNT = 3  # fewer instances give no reliable spread


def compute_phone_targets(corpus: Dataset) -> dict[str, PhoneTarget]:
    """The mean and spread, over a phone's timed instances, of the position in its middle third."""
    positions = defaultdict(list)
    for utterance in corpus.utterances:
        for label, start, stop in utterance.phones or ():
            third = (stop - start) // 3
            middle = utterance.targets[start + third : stop - third]
            if label not in PAUSES and len(middle) and not np.isnan(middle).any():
                positions[label].append(middle.mean(axis=0, dtype=float))
    return {
        label: PhoneTarget(mean=np.mean(tokens, axis=0), sd=np.std(tokens, axis=0, ddof=1), count=len(tokens))
        for label, tokens in sorted(positions.items())
        if len(tokens) >= _MIN_TOKEN_COUNT
    }
