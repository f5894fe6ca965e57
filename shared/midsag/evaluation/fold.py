"""One fold of the conditions that share a fit. Everything here is learned from the fold's training side."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import structs

from midsag.dataset.loading import Dataset, UtteranceFeatures
from midsag.evaluation.conditions import Condition
from midsag.models.estimator import split_rows
from midsag.models.fusion_rules import EarlyFusion
from midsag.models.model import Model
from midsag.phones import RecognitionCounts
from midsag.training.fitting import fit_trial, fit_unweighted_model
from midsag.training.fusion_weights import WEIGHTED_FUSIONS, fit_fusion_weights
from midsag.training.prediction import estimate_utterances
from midsag.training.settings import Settings


class FoldResult(NamedTuple):
    means: list[np.ndarray]  # one a test utterance
    recognition: RecognitionCounts | None


def run_fold(training: Dataset, test: Sequence[UtteranceFeatures], conditions: Sequence[Condition]) -> list[FoldResult]:
    """The conditions' inputs must all be among those of one of them."""
    superset_settings = _select_superset_settings(conditions)
    model = fit_unweighted_model(training, superset_settings)
    if weighted := [condition for condition in conditions if condition.fusion in WEIGHTED_FUSIONS]:
        trial = fit_trial(training, _select_superset_settings(weighted))
    results = []
    for condition in conditions:
        view = _select_submodel(model, condition)
        if condition.fusion in WEIGHTED_FUSIONS:
            view = fit_fusion_weights(
                view, _select_submodel(trial.model, condition), trial.held_out, superset_settings.seed
            )
        results.append(_estimate_oracle(view, test) if condition.oracle else _estimate_fold(view, test, condition))
    return results


def _select_superset_settings(conditions: Sequence[Condition]) -> Settings:
    """The settings whose model holds every part that the others need."""
    return max(conditions, key=lambda condition: (None, "late", "early", "adaptive").index(condition.fusion)).settings


def _select_submodel(model: Model, condition: Condition) -> Model:
    """The part of `model` that reads the condition's inputs, set to predict as the condition says."""
    inputs, parameters = condition.settings.inputs, condition.parameters
    for estimator in model.estimators.values():
        estimator.set_params(**{name: parameters[name] for name in estimator.prediction_settings})
    return structs.replace(
        model,
        card=structs.replace(model.card, inputs=inputs, lookahead_ms=parameters.get("lookahead_ms", 0)),
        audio=model.audio if "audio" in inputs else None,
        face=model.face if inputs != ("audio",) else None,
        fusion={"early": model.early_fusion, "adaptive": model.fusion}.get(condition.fusion or ""),
    )


def _estimate_fold(model: Model, test: Sequence[UtteranceFeatures], condition: Condition) -> FoldResult:
    mean = estimate_utterances(model, test).by_stage["fused"].mean.astype(np.float32)
    ticks = [len(utterance.select_tick_rows(utterance.targets)) for utterance in test]
    recognises = condition.settings.create_estimator().supports_recognition and condition.fusion not in WEIGHTED_FUSIONS
    return FoldResult(split_rows(mean, ticks), _count_recognition_errors(model, test) if recognises else None)


def _get_recognition_estimator(model: Model) -> Any:
    return model.estimators["joint" if isinstance(model.fusion, EarlyFusion) else next(iter(model.sensors))]


def _get_features(model: Model, utterance: UtteranceFeatures) -> tuple[np.ndarray, np.ndarray]:
    """The estimator's input rows, and the mask of those that are present."""
    parts = [utterance.get_features(front_end) for front_end in model.front_ends.values()]
    rows = model.fusion.join_features(*parts) if isinstance(model.fusion, EarlyFusion) else parts[0]
    return rows, ~np.isnan(rows).any(axis=1)


def _count_recognition_errors(model: Model, test: Sequence[UtteranceFeatures]) -> RecognitionCounts:
    from midsag.models.hmm.scoring import count_errors

    counts = [RecognitionCounts()]
    for utterance in test:
        rows, present = _get_features(model, utterance)
        if utterance.phones and present.any():
            recognised = _get_recognition_estimator(model).recognise(rows[present])
            counts.append(count_errors([p.label for p in utterance.phones], [p.label for p in recognised]))
    return RecognitionCounts(*np.sum(counts, axis=0).tolist())


def _estimate_oracle(model: Model, test: Sequence[UtteranceFeatures]) -> FoldResult:
    means = []
    for utterance in test:
        rows, present = _get_features(model, utterance)
        mean = np.full(utterance.targets.shape, np.nan, np.float32)
        if utterance.phones and present.any():
            nearest = np.flatnonzero(present)[(np.cumsum(present) - 1).clip(0)]
            mean[present] = (
                _get_recognition_estimator(model).predict_from_phones(rows[nearest], utterance.phones).mean[present]
            )
        means.append(utterance.select_tick_rows(mean))
    return FoldResult(means, None)
