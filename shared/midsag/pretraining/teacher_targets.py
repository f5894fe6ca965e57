"""The part of the teacher's features that a student can predict from the sound.

A frame's index explains 40% of their variance, and the speaker some more. Both effects are subtracted.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from midsag.phones.english import PAUSE_INDEX, PHONES
from midsag.pretraining.sources import Utterance
from midsag.pretraining.store import Store

TARGET_COMPONENTS = 256
_STATISTICS_UTTERANCES, _UTTERANCES_PER_SPEAKER = 6000, 6
_POSITION_COUNT = 1500  # later frames share the last effect
_PRIOR_COUNT = 10  # shrinks the effects of rare positions and phones
_BACKFITTING_PASSES = 3
_CLIP_SD = 4  # a few frames have huge values, which serve the teacher's attention


class TeacherTargets:
    def __init__(self, utterances: Sequence[Utterance], store: Store) -> None:
        self._store = store
        sample = [utterances[index] for index in np.random.default_rng(0).permutation(len(utterances))]
        self._position_effects = self._fit_position_effects(sample[:_STATISTICS_UTTERANCES])
        by_speaker = defaultdict(list)
        for utterance in sample:
            by_speaker[utterance.speaker_key].append(utterance)
        self._speaker_means, scatter, frame_count = {}, np.zeros(()), 0
        for speaker, own in by_speaker.items():
            features, phones = zip(*map(self._load_utterance, own[:_UTTERANCES_PER_SPEAKER]), strict=True)
            rows = np.concatenate([rows - self._position_effects[_list_positions(rows)] for rows in features])
            spoken = np.concatenate(phones) != PAUSE_INDEX
            rows = rows[spoken] if spoken.any() else rows
            self._speaker_means[speaker] = rows.mean(axis=0)
            rows -= self._speaker_means[speaker]
            # The covariance of adjacent frames omits the variation that changes at each frame.
            scatter, frame_count = scatter + rows[1:].T @ rows[:-1], frame_count + len(rows)
        variances, axes = np.linalg.eigh((scatter + scatter.T) / 2 / frame_count)
        sd = np.sqrt(variances[::-1][:TARGET_COMPONENTS].clip(1e-3))
        scale = np.sqrt(sd * sd.mean())  # whitens the components halfway
        self._projection = (axes[:, ::-1][:, :TARGET_COMPONENTS] / scale).astype(np.float32)
        self._limits = (_CLIP_SD * sd / scale).astype(np.float32)

    def interpolate_targets(self, utterance: Utterance, positions: np.ndarray) -> np.ndarray:
        """Rows of TARGET_COMPONENTS at `positions`, which are fractional frames at 100 Hz."""
        features = self._store.load_array("teacher", utterance.key)
        before, fraction = np.divmod(positions.astype(np.float32) / 2, 1)
        frames = (before.astype(int) + np.array([[0], [1]])).clip(0, len(features) - 1)
        first, second = features[frames] - self._position_effects[frames.clip(max=_POSITION_COUNT - 1)]
        rows = first + fraction[:, None] * (second - first) - self._speaker_means[utterance.speaker_key]
        return (rows @ self._projection).clip(-self._limits, self._limits)

    def _load_utterance(self, utterance: Utterance) -> tuple[np.ndarray, np.ndarray]:
        features, labels = (self._store.load_array(kind, utterance.key) for kind in ("teacher", "labels"))
        return features.astype(np.float32), labels[0, ::2]

    def _fit_position_effects(self, utterances: Sequence[Utterance]) -> np.ndarray:
        """Jointly with the phones' effects, since utterances start with a pause."""
        pair_counts, width = np.zeros((_POSITION_COUNT, len(PHONES))), self._load_utterance(utterances[0])[0].shape[1]
        position_sums, phone_sums = np.zeros((_POSITION_COUNT, width)), np.zeros((len(PHONES), width))
        for features, phones in map(self._load_utterance, utterances):
            features, phones = features[:_POSITION_COUNT], phones[:_POSITION_COUNT]
            one_hot = np.eye(len(PHONES), dtype=np.float32)[phones]
            pair_counts[: len(phones)] += one_hot
            position_sums[: len(phones)] += features
            phone_sums += one_hot.T @ features
        position_counts, phone_counts = (pair_counts.sum(axis=axis)[:, None] + _PRIOR_COUNT for axis in (1, 0))
        effects = position_sums / position_counts
        for _ in range(_BACKFITTING_PASSES):
            phone_effects = (phone_sums - pair_counts.T @ effects) / phone_counts
            effects = (position_sums - pair_counts @ phone_effects) / position_counts
        return effects.astype(np.float32)


def _list_positions(rows: np.ndarray) -> np.ndarray:
    return np.arange(len(rows)).clip(max=_POSITION_COUNT - 1)
