"""The weights of late and adaptive fusion, from a trial model's estimates of texts that it did not see."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from midsag.audio.front_ends import MelFrontEnd
from midsag.core.coils import TONGUE, find_columns
from midsag.core.timebase import TICK_RATE
from midsag.dataset.loading import UtteranceFeatures
from midsag.models.evidence import PARTS, Evidence, EvidenceStream
from midsag.models.fusion_rules import AdaptiveFusion, LateFusion
from midsag.models.gate import Gate
from midsag.models.model import Model
from midsag.stages.assembly import create_inversion_stage
from midsag.stages.fusion import create_joint_stages
from midsag.stages.quality import Quality
from midsag.training.gate_fitting import fit_gate
from midsag.training.prediction import create_feature_messages, estimate_rows, estimate_utterances, get_inputs
from midsag.training.sensor_faults import Inputs, simulate_sensor_faults

WEIGHTED_FUSIONS = ("late", "adaptive")
_MAX_SECONDS, _PIECE_SECONDS = 90, 6


def fit_fusion_weights(model: Model, trial: Model, held_out: Sequence[UtteranceFeatures], seed: int = 0) -> Model:
    """`model`, with the weights that suit `trial` on `held_out`."""
    if isinstance(model.fusion, AdaptiveFusion):
        return replace(model, fusion=replace(model.fusion, gate=_train_gate(trial, held_out, seed)))
    truth, by_stage = estimate_utterances(trial, held_out)
    return replace(model, fusion=LateFusion.fit(by_stage["audio"].mean, by_stage["face"].mean, truth))


def _train_gate(trial: Model, held_out: Sequence[UtteranceFeatures], seed: int) -> Gate:
    assert isinstance(trial.fusion, AdaptiveFusion)
    rng, ranges, examples = np.random.default_rng(seed), trial.fusion.ranges, []
    for piece in _sample_segments(held_out, rng):
        inputs, truth = get_inputs(trial, piece), piece.select_tick_rows(piece.targets).astype(float)
        for version in (inputs, *simulate_sensor_faults(inputs, ranges, isinstance(trial.audio, MelFrontEnd), rng)):
            evidence = _compute_evidence(trial, Quality(ranges, trial.lookahead), version)
            examples.append((*evidence, truth, np.full(len(truth), version is inputs)))
    if not examples:
        return trial.fusion.gate
    *parts, truth, clean = map(np.concatenate, zip(*examples, strict=True))
    return fit_gate(Evidence(*parts), truth, clean, find_columns(trial.card.channels, TONGUE))


def _sample_segments(utterances: Sequence[UtteranceFeatures], rng: np.random.Generator) -> Iterator[UtteranceFeatures]:
    """Sample segments from the whole corpus, few enough that the fit is fast at any corpus size."""
    pieces = [
        (utterance, start, min(start + _PIECE_SECONDS * utterance.rate, len(utterance.targets)))
        for utterance in utterances
        for start in range(0, len(utterance.targets), _PIECE_SECONDS * utterance.rate)
    ]
    seconds = 0.0
    for index in rng.permutation(len(pieces)):
        utterance, start, stop = pieces[index]
        yield utterance if stop - start == len(utterance.targets) else utterance.slice_rows(start, stop)
        if (seconds := seconds + (stop - start) / utterance.rate) >= _MAX_SECONDS:
            return


def _compute_evidence(model: Model, quality: Quality, inputs: Inputs) -> Evidence:
    """As the fusion stage would have it."""
    features = create_feature_messages(model, inputs)
    ticks = len(features[0].values[:: features[0].rate // TICK_RATE])
    stages = [*(create_inversion_stage(model, modality) for modality in model.sensors), *create_joint_stages(model)]
    rows = estimate_rows(model, stages, features, PARTS, ticks)
    for message in features:
        quality.add_features(message)
    return EvidenceStream().push_estimates(np.stack(list(rows.values()), axis=1), quality.take_measures(0, ticks))
