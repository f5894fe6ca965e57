"""Every state's log density for a few frames.

Live, the time goes in fetching the weights, so they are single precision. A matrix product would round differently
for each batch size, and a path could then depend on the chunks, so each frame has its own vector-matrix product.
"""

import numpy as np

_BLOCK_STATE_COUNT = 512  # the weights of one block stay in the cache for all frames


def compute_log_densities(frame_powers: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`weights` has a column a state: four rows an input (value and delta, squared and not), then a constant."""
    if frame_powers.shape[1] != len(weights):
        raise ValueError("The HMM's Gaussians are not for these features")
    frames = frame_powers.astype(np.float32)[:, None]
    densities = np.empty((len(frames), 1, weights.shape[1]), np.float32)
    for first in range(0, weights.shape[1], _BLOCK_STATE_COUNT):
        block = slice(first, first + _BLOCK_STATE_COUNT)
        np.matmul(frames, weights[:, block], out=densities[:, :, block])
    return densities[:, 0]
