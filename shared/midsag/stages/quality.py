"""The quality of both inputs at each tick, for adaptive fusion."""

from collections.abc import Mapping

import numpy as np

from midsag.core.timebase import SECOND, TICK, ceil_to_index, ceil_to_tick
from midsag.models.signal_quality import MEASURES, QualityMeter, TrainingRange
from midsag.stages.timeline import Timeline, take_stacked_rows
from midsag.wire.messages import Features


class Quality:
    """Reads one tick ahead where the look-ahead allows, so that an input frozen from the start is never used."""

    def __init__(self, ranges: Mapping[str, TrainingRange], lookahead: int) -> None:
        self._lead = min(lookahead // TICK, 1)
        self._ranges = {f"features.{modality}": ranges[modality] for modality in ("audio", "face")}
        self._timelines = {topic: Timeline(MEASURES) for topic in self._ranges}
        self._meters: dict[str, QualityMeter] = {}
        self._expected: dict[str, int | None] = {}

    @property
    def stop(self) -> int:
        """The ticks before this are measured."""
        return min(timeline.stop for timeline in self._timelines.values())

    def add_features(self, features: Features) -> None:
        topic, time, step = features.topic, features.time, SECOND // features.rate
        if time != self._expected.get(topic):
            self._meters[topic] = QualityMeter(self._ranges[topic], self._lead)
        self._expected[topic] = time + len(features.values) * step if features.end is None else None
        on_ticks = features.values[(ceil_to_tick(time) - time) // step :: TICK // step]
        measures = self._meters[topic].push_rows(on_ticks)
        if features.end is not None:
            measures = np.concatenate([measures, np.full((self._lead, MEASURES), np.nan)])
        self._timelines[topic].add_rows(ceil_to_index(time) - self._lead, measures)

    def take_measures(self, start: int, stop: int) -> np.ndarray:
        """Ticks × inputs × measures."""
        return take_stacked_rows(self._timelines.values(), start, stop)
