"""Momentum with orthogonalised updates for the hidden matrices (Muon), and Adam for the rest."""

import numpy as np

from midsag.models.net.network import Weights

_MUON_RATE, _ADAM_RATE = 0.02, 0.003
_HIDDEN = ("first", "blocks")


class Optimiser:
    def __init__(self, weights: Weights) -> None:
        self._weights, self._steps = weights, 0
        self._momentum = {name: np.zeros_like(values) for name, values in weights.items()}
        self._square = {name: np.zeros_like(values) for name, values in weights.items()}

    def apply_gradient(self, gradient: Weights, rate: float) -> None:
        self._steps += 1
        for name, values in self._weights.items():
            slope, momentum = gradient[name], self._momentum[name]
            momentum += 0.1 * (slope - momentum)
            if name in _HIDDEN:
                ahead = momentum + 0.1 * (slope - momentum)
                matrices = ahead.reshape(len(values) if name == "blocks" else 1, -1, values.shape[-1])
                size, direction = _MUON_RATE, _orthogonalise_matrices(matrices).reshape(values.shape)
            else:
                square = self._square[name]
                square += 0.01 * (slope * slope - square)
                size, direction = _ADAM_RATE, momentum / (np.sqrt(square / (1 - 0.99**self._steps)) + 1e-9)
            values -= rate * size * (direction + values)  # the second term is weight decay


def _orthogonalise_matrices(matrices: np.ndarray) -> np.ndarray:
    """Newton-Schulz steps that bring every singular value near 1."""
    matrices = matrices / (np.linalg.norm(matrices, axis=(1, 2), keepdims=True) + 1e-12)
    identity = np.eye(matrices.shape[-1], dtype=np.float32)
    for _ in range(4):
        gram = matrices.mT @ matrices
        matrices = matrices @ (3.4445 * identity - 4.775 * gram + 2.0315 * gram @ gram)
    return matrices
