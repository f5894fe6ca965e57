"""Running a model's live stages over utterances that have been read already."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from midsag.core.timebase import SECOND, TICK
from midsag.dataset.loading import UtteranceFeatures
from midsag.models.estimator import Prediction, concatenate_predictions
from midsag.models.model import Model
from midsag.stages.assembly import create_estimating_stages
from midsag.stages.stage import Stage, route_messages
from midsag.stages.timeline import Timeline
from midsag.wire.messages import Estimate, Features


class Estimates(NamedTuple):
    """One row per tick, with the utterances concatenated. NaN where there is no estimate."""

    truth: np.ndarray
    by_stage: dict[str, Prediction]  # "audio", "face" and "fused"


def estimate_utterances(model: Model, utterances: Sequence[UtteranceFeatures]) -> Estimates:
    truths = [utterance.select_tick_rows(utterance.targets).astype(float) for utterance in utterances]
    estimates = [
        _estimate_utterance(model, utterance, len(truth)) for utterance, truth in zip(utterances, truths, strict=True)
    ]
    return Estimates(
        np.concatenate(truths),
        {name: concatenate_predictions([estimate[name] for estimate in estimates]) for name in estimates[0]},
    )


def get_inputs(model: Model, utterance: UtteranceFeatures) -> dict[str, np.ndarray]:
    return {modality: utterance.get_features(front_end) for modality, front_end in model.front_ends.items()}


def create_feature_messages(model: Model, inputs: Mapping[str, np.ndarray]) -> list[Features]:
    return [
        Features(
            topic=f"features.{modality}",
            time=0,
            rate=front_end.rate,
            basis=front_end.basis,
            values=inputs[modality],
            end=len(inputs[modality]) * SECOND // front_end.rate,
        )
        for modality, front_end in model.front_ends.items()
    ]


def estimate_rows(
    model: Model, stages: Sequence[Stage], features: Sequence[Features], names: Sequence[str], ticks: int
) -> dict[str, np.ndarray]:
    """Each named estimate that the stages publish, as ticks × (means, then deviations)."""
    timelines = {name: Timeline(2 * len(model.card.channels)) for name in names}
    for estimate in route_messages(stages, features):
        if isinstance(estimate, Estimate):
            rows = np.hstack([estimate.mean, estimate.sd])
            timelines[estimate.topic.removeprefix("estimate.")].add_rows(estimate.time // TICK, rows)
    return {name: timeline.take_rows(0, ticks) for name, timeline in timelines.items()}


def _estimate_utterance(model: Model, utterance: UtteranceFeatures, ticks: int) -> dict[str, Prediction]:
    features = create_feature_messages(model, get_inputs(model, utterance))
    by_stage = estimate_rows(model, create_estimating_stages(model), features, (*model.sensors, "fused"), ticks)
    return {name: Prediction(*np.hsplit(rows, 2)) for name, rows in by_stage.items()}
