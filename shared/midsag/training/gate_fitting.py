"""Learning the gate of adaptive fusion, as a small step away from the unfitted one."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace
from scipy.optimize import minimize
from scipy.special import expit

from midsag.core.metrics import COVERAGE, NORMAL_QUANTILE
from midsag.models.evidence import CUES, PARTS, Evidence
from midsag.models.gate import Gate

_CLEAN_WEIGHT = 3.0  # most use is clean
_OTHER_WEIGHT = 0.05  # of a channel that is not the tongue's
# Each prior has the weight of this many ticks, so its effect shrinks as the corpus grows.
_SHARED_PRIOR, _CHANNEL_PRIOR, _STRETCH_PRIOR = 50.0, 30.0, 30.0
_SOFTNESS = 0.1  # rounds the corner of the quantile loss


def fit_gate(evidence: Evidence, truth: np.ndarray, clean: np.ndarray, tongue: Sequence[int]) -> Gate:
    """From estimates of ticks that no estimator was trained on. `clean` marks those with undamaged inputs.

    The `tongue` columns decide what the channels share, since the face may show the others outright.
    """
    gate = Gate.create_prior_gate(truth.shape[1])
    usable = ~np.isnan(truth).any(axis=1) & ~np.isnan(evidence.cues).any(axis=1) & evidence.trust.all(axis=1)
    evidence, truth, clean = evidence.select_ticks(usable), truth[usable], clean[usable]
    if not clean.any():
        return gate
    cues, by_channel = evidence.cues, np.where(np.isin(np.arange(truth.shape[1]), tongue), 1, _OTHER_WEIGHT)
    importance = np.outer(np.where(clean, _CLEAN_WEIGHT, 1), by_channel / by_channel.sum())
    gate = replace(gate, cue_range=np.array([cues[clean].mean(axis=0), cues.min(axis=0), cues.max(axis=0)]))
    gate = _fit_weights(gate, evidence, truth, importance)
    return _fit_stretch(gate, evidence, truth, importance, clean)


def _fit_weights(start: Gate, evidence: Evidence, truth: np.ndarray, importance: np.ndarray) -> Gate:
    """Least squares, with each channel's error in units of the best part's."""
    errors, cues, parts = evidence.means - truth[:, None], start.normalise_cues(evidence), len(PARTS)
    errors /= np.sqrt(np.square(errors).mean(axis=0).min(axis=0)) + 1e-9
    sizes = [1, start.slopes.size, parts, start.biases.size]

    def unpack_gate(values: np.ndarray) -> Gate:
        sharpness, slopes, shared, own = np.split(values, np.cumsum(sizes)[:-1])
        biases = start.biases + shared[:, None] + own.reshape(parts, -1)
        return replace(
            start,
            sharpness=start.sharpness + sharpness.item(),
            slopes=start.slopes + slopes.reshape(-1, parts),
            biases=biases,
        )

    def compute_loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights = unpack_gate(values).compute_weights(evidence, cues)
        error = (weights * errors).sum(axis=1)
        by_logit = (2 * importance * error)[:, None] * weights * (errors - error[:, None])
        by_part = by_logit.sum(axis=2)
        slopes = [-np.sum(by_logit * evidence.log_sds), cues.T @ by_part, by_part.sum(axis=0), by_logit.sum(axis=0)]
        return np.sum(importance * error**2), np.concatenate([np.ravel(slope) for slope in slopes])

    return unpack_gate(_minimise_loss(compute_loss, np.repeat([_SHARED_PRIOR] * 3 + [_CHANNEL_PRIOR], sizes)))


def _fit_stretch(gate: Gate, evidence: Evidence, truth: np.ndarray, importance: np.ndarray, clean: np.ndarray) -> Gate:
    """Quantile regression on the logarithm of how far the interval must stretch to hold each error."""
    (mean, sd), cues = gate.combine_predictions(evidence), gate.normalise_cues(evidence)
    needed = np.log(np.abs(mean - truth) / (NORMAL_QUANTILE * sd) + 1e-3)
    needed -= (typical := np.quantile(needed[clean], COVERAGE))

    def compute_loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        excess = (needed - (cues @ values[: len(CUES)])[:, None] - values[len(CUES) :]) / _SOFTNESS
        costs = _SOFTNESS * (np.logaddexp(0, excess) - (1 - COVERAGE) * excess)
        slope = importance * (1 - COVERAGE - expit(excess))
        return np.sum(importance * costs), np.concatenate([cues.T @ slope.sum(axis=1), slope.sum(axis=0)])

    slopes, biases = np.split(
        _minimise_loss(compute_loss, np.full(len(CUES) + truth.shape[1], _STRETCH_PRIOR)), [len(CUES)]
    )
    biases += typical + np.quantile((needed - (cues @ slopes)[:, None] - biases)[clean], COVERAGE)
    return replace(gate, stretch_slopes=gate.stretch_slopes + slopes, stretch_biases=biases)


def _minimise_loss(loss: Callable[[np.ndarray], tuple[float, np.ndarray]], priors: np.ndarray) -> np.ndarray:
    def compute_penalised_loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        cost, slope = loss(values)
        return cost + priors @ values**2, slope + 2 * priors * values

    return minimize(
        compute_penalised_loss, np.zeros(len(priors)), jac=True, method="L-BFGS-B", options={"maxiter": 40}
    ).x
