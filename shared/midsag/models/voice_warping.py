"""Stretching log-mel spectra along frequency, to make up for another length of vocal tract.

The matrices act from the right, on levelled spectra that are standardised band by band.
"""

import numpy as np

from midsag.audio.mel import HIGHEST_HZ, LOWEST_HZ

_WARPS = np.linspace(-0.4, 0.4, 33)  # natural logarithms of the stretch; a child against a man is near the end
_ORDERS_COMPARED = 8
_RIDGE = 1e-6


def create_warp_matrix(frames: np.ndarray, warp: float) -> np.ndarray:
    """Reads each band exp(`warp`) times higher in `frames`, which are not standardised, and keeps unit variance."""
    bands = np.arange(frames.shape[1])
    mels = np.linspace(np.log1p(LOWEST_HZ / 700), np.log1p(HIGHEST_HZ / 700), len(bands) + 2)[1:-1]
    sources = np.interp(np.log1p(np.expm1(mels) * np.exp(warp)), mels, bands)
    mixing = (1 - np.abs(bands[:, None] - sources)).clip(0)
    return frames.std(axis=0)[:, None] * mixing / ((frames @ mixing).std(axis=0) + _RIDGE)


def create_dct_basis(bands: int, orders: int) -> np.ndarray:
    """The first columns of the orthonormal cosine transform: a spectrum's broad shape, without the pitch."""
    shapes = np.cos(np.pi * np.arange(orders) * (np.arange(bands)[:, None] + 0.5) / bands)
    return shapes / np.linalg.norm(shapes, axis=0)


def find_best_warp(frames: np.ndarray, reference: np.ndarray) -> float:
    """The warp after which the bands of `frames` vary together most as in the correlation matrix `reference`."""
    own = compute_correlations(frames)
    matrices = (create_warp_matrix(frames, warp) for warp in _WARPS)
    return float(_WARPS[np.argmin([compute_divergence(matrix.T @ own @ matrix, reference) for matrix in matrices])])


def compute_correlations(frames: np.ndarray) -> np.ndarray:
    standard = (frames - frames.mean(axis=0)) / (frames.std(axis=0) + _RIDGE)
    return standard.T @ standard / len(frames)


def compute_divergence(own: np.ndarray, reference: np.ndarray, orders: int = _ORDERS_COMPARED) -> float:
    """Twice the Kullback-Leibler divergence of Gaussians with these covariances, over the first cepstra."""
    shapes = create_dct_basis(len(own), orders)
    ratio = np.linalg.solve(*(shapes.T @ item @ shapes + _RIDGE * np.eye(orders) for item in (reference, own)))
    return float(np.trace(ratio) - np.linalg.slogdet(ratio)[1] - orders)
