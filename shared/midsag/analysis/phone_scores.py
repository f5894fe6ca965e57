"""The base model's score of each phone at each frame, for sound of any length."""

from collections.abc import Iterable, Iterator

import numpy as np

from midsag.audio.front_ends import SAMPLE_RATE
from midsag.audio.samples import iterate_resampled
from midsag.phones.english import PAUSE_INDEX, PHONES
from midsag.practice.analysis import FRAME_RATE, encode_speech
from midsag.wire.messages import Audio

UNKNOWN_INDEX = len(PHONES)  # the column that scores any speech, for a word with no pronunciation
_HOP = SAMPLE_RATE // FRAME_RATE
_WINDOW, _MARGIN = 30 * SAMPLE_RATE, SAMPLE_RATE
_MIN_SCORE = -10.0  # so that one odd sound cannot move its neighbours
_UNKNOWN_SCORE = -2.5
_UNTRANSCRIBED_SCORE = -5.0  # a pause may hold speech that the transcript lacks


def generate_phone_scores(sound: Iterable[Audio]) -> Iterator[np.ndarray]:
    """Blocks of frames × (PHONES, then UNKNOWN_INDEX). Each is a log ratio to the frame's most likely phone."""
    pending, lead = np.empty(0, np.float32), 0
    for samples in iterate_resampled(sound):
        pending = np.concatenate([pending, samples])
        while len(pending) > lead + _WINDOW + _MARGIN:
            yield _score_samples(pending[: lead + _WINDOW + _MARGIN])[lead // _HOP : (lead + _WINDOW) // _HOP]
            pending, lead = pending[lead + _WINDOW - _MARGIN :], _MARGIN
    yield _score_samples(pending)[lead // _HOP :]


def _score_samples(samples: np.ndarray) -> np.ndarray:
    log_posteriors = encode_speech(samples)[0]
    scores = np.maximum(log_posteriors - log_posteriors.max(axis=1, keepdims=True), _MIN_SCORE)
    scores[:, PAUSE_INDEX] = np.maximum(scores[:, PAUSE_INDEX], _UNTRANSCRIBED_SCORE)
    return np.column_stack([scores, np.delete(scores, PAUSE_INDEX, axis=1).max(axis=1) + _UNKNOWN_SCORE])
