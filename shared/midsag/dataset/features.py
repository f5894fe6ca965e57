"""Collecting a stage's feature rows into one array."""

from collections.abc import Iterable

import numpy as np

from midsag.stages.stage import Stage
from midsag.stages.timeline import Timeline
from midsag.wire.messages import Features, Message


class FeatureExtractor:
    """For one recording, timed from 0."""

    def __init__(self, stage: Stage, width: int) -> None:
        self._stage, self._timeline = stage, Timeline(width)

    def push_messages(self, messages: Iterable[Message]) -> list[np.ndarray]:
        """Returns the new blocks of rows."""
        outputs = [
            output for message in messages for output in self._stage.process(message) if isinstance(output, Features)
        ]
        for features in outputs:
            self._timeline.add_features(features)
        return [features.values for features in outputs]

    def get_rows(self, row_count: int) -> np.ndarray:
        """NaN where no row came."""
        return self._timeline.peek_rows(0, row_count)


def extract_features(stage: Stage, width: int, messages: Iterable[Message], row_count: int) -> np.ndarray:
    extractor = FeatureExtractor(stage, width)
    extractor.push_messages(messages)
    return extractor.get_rows(row_count)
