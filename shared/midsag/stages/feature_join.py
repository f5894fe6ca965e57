"""Pairing audio and face features by capture time, for early fusion."""

from midsag.audio.front_ends import AudioFrontEnd
from midsag.core.timebase import ceil_to_index
from midsag.face.front_ends import FaceFrontEnd
from midsag.models.fusion_rules import EarlyFusion
from midsag.stages.feature_grid import FeatureGrid
from midsag.stages.inversion import require_basis
from midsag.stages.stage import Stage
from midsag.stages.timeline import Timeline, find_earliest_row
from midsag.wire.messages import Deadline, Features


class FeatureJoin(Stage):
    inputs = ("features.audio", "features.face", "clock.deadline")

    def __init__(self, audio: AudioFrontEnd, face: FaceFrontEnd, rule: EarlyFusion, lookahead: int) -> None:
        self.basis = f"joint@{audio.rate}"
        self._rule, self._lookahead = rule, lookahead
        self._expected = {
            "features.audio": (audio.basis, audio.width),
            "features.face": (face.basis, face.width),
        }
        self._timelines = {topic: Timeline(width) for topic, (_, width) in self._expected.items()}
        self._grid = FeatureGrid("features.joint", audio.rate, self.basis)
        self._started = False
        self._ends: set[int] = set()

    def process(self, message: Features | Deadline) -> list[Features]:
        step, timelines = self._grid.step, list(self._timelines.values())
        if isinstance(message, Deadline):
            stop = (message.time + self._lookahead) // step + 1
        else:
            require_basis(message, *self._expected[message.topic])
            self._timelines[message.topic].add_features(message)
            if message.end is not None:
                self._ends.add(ceil_to_index(message.end, step))
            stop = min(timeline.stop for timeline in timelines)
        if not self._started:
            first = find_earliest_row(timelines)
            if first is None or stop <= first:
                return []
            self._grid.start_recording(first * step)
            self._started = True
        outputs = []
        for end in sorted(end for end in self._ends if end <= stop):
            self._ends.remove(end)
            outputs += self._emit_features(end, end * step) if end >= self._grid.next else []
        return outputs + self._emit_features(stop) if stop > self._grid.next else outputs

    def _emit_features(self, stop: int, end: int | None = None) -> list[Features]:
        audio, face = (timeline.take_rows(self._grid.next, stop) for timeline in self._timelines.values())
        return self._grid.pack_rows(self._rule.join_features(audio, face), end)
