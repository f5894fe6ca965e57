"""One estimate a tick, from whichever inputs are there in time."""

from itertools import compress

import numpy as np

from midsag.core.runs import find_runs
from midsag.core.timebase import TICK, TICK_RATE
from midsag.models.estimator import Prediction
from midsag.models.evidence import EvidenceStream
from midsag.models.fusion_rules import AdaptiveFusion, EarlyFusion, LateFusion
from midsag.models.model import Model
from midsag.stages.feature_join import FeatureJoin
from midsag.stages.inversion import Inversion
from midsag.stages.quality import Quality
from midsag.stages.stage import Stage, route_messages
from midsag.stages.timeline import Timeline, find_earliest_row, take_stacked_rows
from midsag.wire.codec import MalformedError
from midsag.wire.messages import Deadline, Estimate, Features, Message

_JOINT = "estimate.joint"
_MAX_MISSED_DEADLINES = 3
_STARTUP_TIMEOUT_TICKS = 5 * TICK_RATE


def create_joint_stages(model: Model) -> list[Stage]:
    """From both inputs' features to the joint estimate, where the model uses one."""
    if not (model.early_fusion and model.audio and model.face):
        return []
    joining = FeatureJoin(model.audio, model.face, model.early_fusion, model.lookahead)
    return [
        joining,
        Inversion("joint", model.estimators["joint"], joining.basis, model.card.channels, model.card.inputs),
    ]


class Fusion(Stage):
    """Sends a tick once its inputs have arrived, or at its deadline. Live, a silent input is not awaited."""

    def __init__(self, model: Model, live: bool = True) -> None:
        self._live = live
        self._channels, self._rule = model.card.channels, model.fusion
        self._sensors: dict[str, tuple[str, ...]] = {
            f"estimate.{modality}": (sensor,) for modality, sensor in model.sensors.items()
        }
        self.inputs = (*self._sensors, "clock.deadline")
        self._early = create_joint_stages(model)
        self._quality = (
            Quality(model.fusion.ranges, model.lookahead) if isinstance(model.fusion, AdaptiveFusion) else None
        )
        self._evidence = EvidenceStream()
        if self._early:
            self._sensors[_JOINT] = model.card.inputs
            self.inputs += ("features.audio", "features.face")
        self._timelines = {topic: Timeline(2 * len(self._channels)) for topic in self._sensors}
        self._misses = dict.fromkeys(self._sensors, 0)
        self._next: int | None = None
        self._first_deadline: int | None = None

    def process(self, message: Message) -> list[Estimate]:
        if isinstance(message, Deadline):
            return self._handle_deadline(message)
        for estimate in (message, *route_messages(self._early, [message])):
            if isinstance(estimate, Estimate):
                self._store_estimate(estimate)
                self._reset_misses(estimate.topic)
        if self._quality and isinstance(message, Features):
            self._quality.add_features(message)
        return self._emit_complete_ticks()

    def _store_estimate(self, estimate: Estimate) -> None:
        if estimate.channels != self._channels:
            raise MalformedError(f"{estimate.topic} has other channels. Give every service the same model")
        rows = np.concatenate([estimate.mean, estimate.sd], axis=1)
        self._timelines[estimate.topic].add_rows(estimate.time // TICK, rows if estimate.valid else rows * np.nan)

    def _list_awaited_topics(self) -> list[str]:
        return [topic for topic, misses in self._misses.items() if misses < _MAX_MISSED_DEADLINES]

    def _reset_misses(self, topic: str) -> None:
        # After total silence, the inputs are likely to come back together.
        self._misses.update(dict.fromkeys([topic] if self._list_awaited_topics() else self._misses, 0))

    def _get_start_tick(self) -> int | None:
        return find_earliest_row(list(self._timelines.values())) if self._next is None else self._next

    def _handle_deadline(self, deadline: Deadline) -> list[Estimate]:
        tick, start = deadline.time // TICK, self._get_start_tick()
        if self._first_deadline is None:
            self._first_deadline = tick
        if start is None and tick - self._first_deadline >= _STARTUP_TIMEOUT_TICKS:
            start = self._next = tick
        if start is None or (self._next is None and tick < start):
            return []
        for topic, timeline in self._timelines.items():
            self._misses[topic] += self._live and timeline.stop <= tick
        for estimate in route_messages(self._early, [deadline]):
            if isinstance(estimate, Estimate):
                self._store_estimate(estimate)
        return self._emit_ticks(start, tick + 1) + self._emit_complete_ticks()

    def _emit_complete_ticks(self) -> list[Estimate]:
        start, awaited = self._get_start_tick(), self._list_awaited_topics()
        if start is None or not awaited:
            return []
        stop = min(self._timelines[topic].stop for topic in awaited)
        if self._quality and _JOINT in awaited:
            stop = min(stop, self._quality.stop)
        joint = self._timelines.get(_JOINT)
        if joint and isinstance(self._rule, EarlyFusion) and joint.stop > (known := max(start, stop)):
            # Where the joint estimate is valid, the others are not needed.
            valid = ~np.isnan(joint.peek_rows(known, joint.stop)[:, 0])
            count = len(valid) if valid.all() else int(valid.argmin())
            stop = known + count if count else stop
        return self._emit_ticks(start, stop)

    def _emit_ticks(self, start: int, stop: int) -> list[Estimate]:
        if stop <= start:
            return []
        self._next = stop
        rows = take_stacked_rows(self._timelines.values(), start, stop)
        fused, used = self._fuse_rows(rows, start)
        parts = used.tolist()
        return [
            Estimate(
                topic="estimate.fused",
                time=(start + low) * TICK,
                valid=any(parts[low]),
                channels=self._channels,
                inputs=self._list_used_sensors(parts[low]),
                mean=fused.mean[low:high],
                sd=fused.sd[low:high],
            )
            for low, high in find_runs(used)
        ]

    def _list_used_sensors(self, used: list[bool]) -> tuple[str, ...]:
        return tuple(sorted({sensor for sensors in compress(self._sensors.values(), used) for sensor in sensors}))

    def _fuse_rows(self, rows: np.ndarray, start: int) -> tuple[Prediction, np.ndarray]:
        """From ticks × parts × (means, then deviations). Also returns which parts each tick used."""
        used, width = ~np.isnan(rows[:, :, 0]), len(self._channels)
        several = [sum(parts) > 1 for parts in used.tolist()]
        mixed = None
        if isinstance(self._rule, AdaptiveFusion) and self._quality:
            evidence = self._evidence.push_estimates(rows, self._quality.take_measures(start, start + len(rows)))
            if any(several):
                mixed = self._rule.gate.combine_predictions(
                    evidence if all(several) else evidence.select_ticks(several)
                )
                used = evidence.trust > 0
        elif isinstance(self._rule, LateFusion):
            both = rows if all(several) else rows[several]
            mixed = self._rule.combine_predictions(
                *(Prediction(both[:, index, :width], both[:, index, width:]) for index in (0, 1))
            )
        if mixed and all(several):
            return mixed, used
        # Without a fusion rule, use the joint part, or else the first that is present.
        best = (used * [1, 1, 2][: used.shape[1]]).argmax(axis=1)
        chosen = rows[np.arange(len(rows)), best]
        mean, sd = chosen[:, :width], chosen[:, width:]
        if mixed:
            mean[several], sd[several] = mixed
        else:
            used &= np.arange(used.shape[1]) == best[:, None]
        return Prediction(mean, sd), used
