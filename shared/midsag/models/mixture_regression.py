"""The conditional distribution of a joint Gaussian mixture's outputs, given its inputs."""

import numpy as np

_LARGEST_INPUT = 1e6  # so that an outlier frame's squares fit in single precision


class MixtureRegression:
    """Component m whitens x to u = (x − input_means[m]) whitening[m]. Its outputs have mean
    u regressions[m] + output_means[m] and variance output_variances[m], and its score is log_weights[m] − |u|²/2.
    """

    def __init__(
        self,
        log_weights: np.ndarray,
        input_means: np.ndarray,
        whitening: np.ndarray,
        regressions: np.ndarray,
        output_means: np.ndarray,
        output_variances: np.ndarray,
    ) -> None:
        # Both u and the mean are linear in [x 1], so one product gives them for all components.
        to_whitened = np.concatenate([whitening, -input_means @ whitening], axis=1)
        to_means = to_whitened @ regressions
        # Single precision halves the time. About their centre, the outputs lose little by it.
        self._centre = output_means.mean(axis=0)
        to_means[:, -1:] += output_means - self._centre
        maps = np.concatenate([to_whitened.mT, to_means.mT], axis=1, dtype=np.float32)
        self._maps = maps.reshape(-1, maps.shape[2])
        self._log_weights = (log_weights - log_weights.max()).astype(np.float32)[:, None]
        self._variances = output_variances.astype(np.float32).T

    def predict_distributions(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean, which is the MMSE estimate, and the variance, each as frames × outputs."""
        (frames, size), (outputs, components) = inputs.shape, self._variances.shape
        columns = np.ones((size + 1, frames), np.float32)  # frames come last, so that NumPy's inner loops are long
        columns[:size] = inputs.clip(-_LARGEST_INPUT, _LARGEST_INPUT).T
        mapped = (self._maps @ columns).reshape(components, size + outputs, frames)
        whitened, means = mapped[:, :size], mapped[:, size:]
        scores = self._log_weights - np.einsum("mif,mif->mf", whitened, whitened) / 2
        posteriors = np.exp(scores - scores.max(axis=0))
        posteriors /= posteriors.sum(axis=0)
        mean = np.einsum("mf,mof->of", posteriors, means)
        means -= mean
        np.square(means, out=means)
        variance = self._variances @ posteriors + np.einsum("mf,mof->of", posteriors, means)
        return mean.T + self._centre, variance.T
