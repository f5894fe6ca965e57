"""The relevance vector machine (audiovisual paper, 4), for all outputs at once."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from midsag.models.estimator import FrameEstimator, Prediction, compute_spread

_ROWS_PER_BATCH = 2048
_CANDIDATES_PER_INPUT = 200  # in few dimensions, more kernels are nearly linear combinations of these


class RVM(FrameEstimator):
    """Sparse Bayesian regression on Gaussian kernels. The outputs share their relevance vectors.

    width: the kernel is exp(-d² / (width × the inputs' total variance)).
    candidates: how many training frames, at most, may become relevance vectors; also at most 200 for each input.
        All frames are fitted.
    standardize: give each input unit variance. Early fusion turns this off and supplies its own scale.
    metric: a square matrix that multiplies the inputs first, and so defines the distance.
    """

    minimums: ClassVar = {"width": 0.001, "candidates": 1, "random_state": 0}
    image_settings: ClassVar = {"width": 4.0}
    own_noise_sd_: np.ndarray | None = None  # from before voice adaptation, so that a second one adds no error twice

    def __init__(
        self,
        width: float = 1.0,
        candidates: int = 2000,
        standardize: bool = True,
        random_state: int = 0,
        metric: np.ndarray | None = None,
    ) -> None:
        self.width = width
        self.candidates = candidates
        self.standardize = standardize
        self.random_state = random_state
        self.metric = metric

    def _fit(self, X: np.ndarray, Y: np.ndarray, lengths: list[int]) -> None:
        from midsag.models.sparse_bayes import maximise_evidence

        X = self._apply_metric(X)
        scale = compute_spread(X) if self.standardize else np.ones(X.shape[1])
        self.centre_ = X.mean(axis=0)
        self.scale_ = scale * np.sqrt(self.width * ((X / scale).var(axis=0).sum() or 1.0))
        inputs = (X - self.centre_) / self.scale_
        candidate_count = min(self.candidates, _CANDIDATES_PER_INPUT * X.shape[1])
        chosen = np.random.default_rng(self.random_state).permutation(len(X))[:candidate_count]
        vectors = np.unique(inputs[chosen], axis=0)
        targets = (Y - Y.mean(axis=0)) / compute_spread(Y)

        # Only these sums reach the optimiser, so memory does not grow with the corpus.
        gram, projections = np.zeros((len(vectors), len(vectors))), np.zeros((len(vectors), Y.shape[1]))
        total = np.zeros(len(vectors))
        for start in range(0, len(X), _ROWS_PER_BATCH):
            design = _compute_kernel(inputs[start : start + _ROWS_PER_BATCH], vectors)
            gram += design.T @ design
            projections += design.T @ targets[start : start + _ROWS_PER_BATCH]
            total += design.sum(axis=0)
        gram -= np.outer(total, total / len(X))  # centred kernels leave the intercept unpenalised
        posterior = maximise_evidence(gram, projections, (targets**2).sum(axis=0), len(X))

        self.relevance_vectors_ = vectors[posterior.active]
        self.kernel_mean_ = total[posterior.active] / len(X)
        self.weights_ = posterior.weights * compute_spread(Y)
        self.covariance_root_ = posterior.covariance_root.astype(np.float32)
        self.intercept_ = Y.mean(axis=0)
        self.noise_sd_ = np.sqrt(posterior.noise) * Y.std(axis=0)

    def map_frames(self, X: np.ndarray) -> Prediction:
        inputs = (self._apply_metric(X) - self.centre_) / self.scale_
        design = _compute_kernel(inputs, self.relevance_vectors_) - self.kernel_mean_
        whitened = design.astype(np.float32) @ self.covariance_root_
        leverage = np.vecdot(whitened, whitened)[:, None]
        return Prediction(design @ self.weights_ + self.intercept_, np.sqrt(1 + leverage) * self.noise_sd_)

    @property
    def supports_voice_adaptation(self) -> bool:
        return self.standardize and self.metric is None

    def add_target_error(self, sd: np.ndarray) -> None:
        self.noise_sd_ = np.hypot(self.noise_sd_, sd)

    def _adapt_voice(self, utterances: Sequence[np.ndarray], sd_factor: float) -> None:
        frames = np.concatenate(utterances)
        self.centre_, self.scale_ = frames.mean(axis=0), compute_spread(frames) * np.sqrt(self.width * frames.shape[1])
        self.own_noise_sd_ = own_sd = self.noise_sd_ if self.own_noise_sd_ is None else self.own_noise_sd_
        output_spread = np.hypot(self.predict(frames).std(axis=0), own_sd)
        self.noise_sd_ = np.hypot(own_sd, sd_factor * self._get_new_speaker_sd(output_spread))

    def _apply_metric(self, X: np.ndarray) -> np.ndarray:
        return X if self.metric is None else X @ self.metric


def _compute_kernel(rows: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    exponent = (2 * rows) @ vectors.T
    exponent -= np.vecdot(rows, rows)[:, None]
    exponent -= np.vecdot(vectors, vectors)
    return np.exp(exponent, out=exponent)
