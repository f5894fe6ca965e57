"""Out-of-distribution detection, which the network's own standard deviation does not provide."""

import numpy as np

from midsag.core.arrays import clamp_values

_INLIER_FRACTION = 0.995  # the fraction of training frames that count as in-distribution
_RIDGE = 0.01  # in standard deviations squared
_UNKNOWN = 4.0  # novelty reaches 1 at this multiple of the in-distribution squared distance


def fit_whitening(frames: np.ndarray) -> np.ndarray:
    """A matrix that maps in-distribution standardised frames to a squared length of at most 1."""
    variances, axes = np.linalg.eigh(frames.T @ frames / len(frames))
    whitening = axes / np.sqrt(variances + _RIDGE)
    reference = np.quantile(np.square(frames @ whitening).sum(axis=1), _INLIER_FRACTION)
    return (whitening / np.sqrt(reference or 1)).astype(np.float32)


def compute_novelty(windows: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    """From 0 to 1, for each of steps × features × frames."""
    distance = np.add.reduce(np.square(whitening.T @ windows), (1, 2)) / windows.shape[2]
    return clamp_values((distance - 1) / (_UNKNOWN - 1), 0, 1)


def recover_correlations(whitening: np.ndarray) -> np.ndarray:
    """The correlation matrix of the frames that `whitening` was fitted on."""
    covariance = np.linalg.inv(whitening.astype(float) @ whitening.T)
    return covariance * (1 + _RIDGE) / np.diag(covariance).mean() - _RIDGE * np.eye(len(covariance))
