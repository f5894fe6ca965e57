"""Fast marginal likelihood maximisation (Tipping and Faul, 2003), for outputs that share their bases.

Output j has noise variance σⱼ² and weights of prior variance σⱼ²/αᵢ. The posterior covariance is then the same
for all outputs up to σⱼ², which has a closed form, so that every step is a rank-one update.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

_MIN_GAIN = 0.01  # in log evidence, an output
_MAX_STEPS = 3000
_STEPS_BETWEEN_REFRESHES = 400
_MIN_ALPHA = 1e-7  # of a unit basis; keeps the posterior well conditioned where there is no noise
# An output that is nearly a copy of an input would otherwise dominate the choice of bases.
_MIN_NOISE_FOR_SELECTION = 0.02


class Posterior(NamedTuple):
    active: np.ndarray  # the bases kept
    weights: np.ndarray  # active × outputs
    covariance_root: np.ndarray  # R, where output j's weights have covariance σⱼ² R Rᵀ
    noise: np.ndarray  # σⱼ²


def maximise_evidence(gram: np.ndarray, projections: np.ndarray, energies: np.ndarray, frames: int) -> Posterior:
    """From ΦᵀΦ, ΦᵀY and the diagonal of YᵀY, for standardised Y."""
    norms = np.sqrt(np.maximum(np.diag(gram), 1e-9))
    search = _Search(gram / np.outer(norms, norms), projections / norms[:, None], energies, frames)
    for step in range(1, _MAX_STEPS):
        if not search.update_basis():
            break
        if step % _STEPS_BETWEEN_REFRESHES == 0:
            search.recompute_posterior()
    active, weights, root, noise = search.recompute_posterior()
    return Posterior(active, weights / norms[active, None], root / norms[active, None], noise)


class _Search:
    """S and Q are the paper's sparsity and quality factors of every candidate basis."""

    def __init__(self, gram: np.ndarray, projections: np.ndarray, energies: np.ndarray, frames: int) -> None:
        self._gram, self._projections, self._energies, self._frames = gram, projections, energies, frames
        self._alpha = np.full(len(gram), np.inf)
        self._active_gram = np.empty_like(gram)
        self._active = np.empty(0, int)
        self.recompute_posterior()

    def recompute_posterior(self) -> Posterior:
        """Recompute everything from α, which removes the rounding error that updates accumulate."""
        active = self._active = self._active[np.isfinite(self._alpha[self._active])]
        rows = self._active_gram[: len(active)] = self._gram[active]
        lower = np.linalg.cholesky(rows[:, active] + np.diag(self._alpha[active]))
        inverse = linalg.solve_triangular(lower, np.eye(len(active)), lower=True) if len(active) else lower
        whitened, explained = inverse @ rows, inverse @ self._projections[active]
        self._covariance = inverse.T @ inverse
        self._S = np.diag(self._gram) - np.square(whitened).sum(axis=0)
        self._Q = self._projections.T - explained.T @ whitened
        self._residual = self._energies - np.square(explained).sum(axis=0)
        return Posterior(active, inverse.T @ explained, inverse.T, self._residual.clip(0) / self._frames)

    def update_basis(self) -> bool:
        """Add, re-estimate or delete the one basis that raises the evidence most."""
        noise = np.maximum(self._residual / self._frames, _MIN_NOISE_FOR_SELECTION)
        quality = (1 / noise / len(noise)) @ np.square(self._Q)
        with np.errstate(divide="ignore", invalid="ignore"):
            without_own = 1 / (1 - self._S / self._alpha)  # leave each basis out of its own factors
            s, q2 = self._S * without_own, quality * without_own**2
            alpha = np.where(q2 > s, np.maximum(s * s / (q2 - s), _MIN_ALPHA), np.inf)
            change = 1 / alpha - 1 / self._alpha
            gain = (quality * change / (1 + self._S * change) - np.log1p(self._S * change)) / 2
        gain[~np.isfinite(gain) | (self._S < 1e-10)] = 0
        gain[np.isinf(alpha) & (gain > 0)] += _MIN_GAIN  # a deletion is worth making however little it gains
        best = int(gain.argmax())
        if gain[best] < _MIN_GAIN:
            return False
        self._set_alpha(best, alpha[best], change[best])
        return True

    def _set_alpha(self, basis: int, alpha: float, change: float) -> None:
        count = len(self._active)
        leaning = self._covariance @ self._active_gram[:count, basis]
        coupling = self._gram[basis] - leaning @ self._active_gram[:count]  # ΦᵀC⁻¹φ
        step, quality = change / (1 + change * self._S[basis]), self._Q[:, basis].copy()
        self._S -= step * coupling**2
        self._Q -= np.outer(step * quality, coupling)
        self._residual -= step * quality**2
        if np.isinf(self._alpha[basis]):
            self._active, self._active_gram[count] = np.append(self._active, basis), self._gram[basis]
            direction = np.append(-leaning, 1)
            self._covariance = np.pad(self._covariance, (0, 1))
            self._covariance += np.outer(step * direction, direction)
        else:
            active_index = int(np.flatnonzero(self._active == basis)[0])
            column = self._covariance[active_index].copy()
            self._covariance -= np.outer(column / (column[active_index] + 1 / (alpha - self._alpha[basis])), column)
            if np.isinf(alpha):
                self._remove_basis(active_index)
        self._alpha[basis] = alpha

    def _remove_basis(self, active_index: int) -> None:
        order = np.arange(len(self._active) - 1)
        order[active_index : active_index + 1] = len(order)
        self._active_gram[active_index] = self._active_gram[len(order)]
        self._active, self._covariance = self._active[order], self._covariance[np.ix_(order, order)]
