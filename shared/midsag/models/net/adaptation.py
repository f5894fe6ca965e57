"""Folding a new voice's frequency warp into the ensemble's weights."""

import numpy as np

from midsag.models.net.network import Weights
from midsag.models.net.novelty import recover_correlations
from midsag.models.voice_warping import (
    compute_correlations,
    compute_divergence,
    create_dct_basis,
    create_warp_matrix,
    find_best_warp,
)

_ENVELOPE_ORDERS = 10  # finer spectral detail depends more on the speaker than on the tongue
_WARP_RANGE = 0.12  # the members' warps extend this far to either side of the best
_MIN_MEMBERS = 5
_SAME_VOICE, _SAME_VOICE_ORDERS = 1.5, 20  # a divergence below which the weights are kept


def warp_weights(weights: Weights, frames: np.ndarray, whitening: np.ndarray) -> Weights:
    """Warping and smoothing are linear, so they go into each member's first layer and cost nothing live."""
    reference, band_count = recover_correlations(whitening), frames.shape[1]
    if compute_divergence(compute_correlations(frames), reference, _SAME_VOICE_ORDERS) <= _SAME_VOICE:
        return weights
    copy_count = -(-_MIN_MEMBERS // len(weights["first"]))
    weights = {name: np.concatenate([values] * copy_count) for name, values in weights.items()}
    warp, envelope, first = (
        find_best_warp(frames, reference),
        create_dct_basis(band_count, _ENVELOPE_ORDERS),
        weights["first"],
    )
    for layer, offset in zip(first, np.linspace(-_WARP_RANGE, _WARP_RANGE, len(first)), strict=True):
        by_band = layer.reshape(band_count, -1)
        layer[:] = (create_warp_matrix(frames, warp + offset) @ envelope @ envelope.T @ by_band).reshape(layer.shape)
    return weights
