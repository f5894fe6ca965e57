"""Multi-linear regression (2010 paper, 4.1)."""

import numpy as np

from midsag.models.estimator import FrameEstimator, Prediction, compute_spread


class MLR(FrameEstimator):
    """Least squares with an intercept. The standard deviation is that of the training residuals."""

    def _fit(self, X: np.ndarray, Y: np.ndarray, lengths: list[int]) -> None:
        centre, scale = X.mean(axis=0), compute_spread(X)
        solution, _, rank, _ = np.linalg.lstsq((X - centre) / scale, Y - Y.mean(axis=0), rcond=1e-8)  # (2)
        self.coef_ = solution / scale[:, None]
        self.intercept_ = Y.mean(axis=0) - centre @ self.coef_
        residuals = Y - X @ self.coef_ - self.intercept_
        self.residual_sd_ = np.sqrt((residuals**2).sum(axis=0) / max(len(X) - rank - 1, 1))

    def map_frames(self, X: np.ndarray) -> Prediction:
        return Prediction(X @ self.coef_ + self.intercept_, np.tile(self.residual_sd_, (len(X), 1)))  # (1)
