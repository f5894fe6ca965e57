"""Per-channel scores of an estimate against the truth, over the frames where both exist."""

import numpy as np

# Standard deviations are calibrated so that this fraction of true values lies within this many of them.
COVERAGE, NORMAL_QUANTILE = 0.9, 1.645


def compute_rmse(estimate: np.ndarray, truth: np.ndarray) -> np.ndarray:
    errors = estimate - truth
    return np.sqrt(np.nansum(errors**2, axis=0) / np.maximum((~np.isnan(errors)).sum(axis=0), 1))


def compute_correlation(estimate: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Pearson's r, or 0 where either is constant."""
    present = ~np.isnan(estimate + truth)
    count = np.maximum(present.sum(axis=0), 1)
    a, b = (np.where(present, x - np.where(present, x, 0).sum(axis=0) / count, 0) for x in (estimate, truth))
    scale = np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0))
    return np.where(scale > 1e-6, (a * b).sum(axis=0) / np.maximum(scale, 1e-6), 0.0)
