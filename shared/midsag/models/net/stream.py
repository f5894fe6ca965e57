"""Streaming ensemble inference on one utterance."""

from typing import Protocol

import numpy as np

from midsag.core.arrays import clamp_values, compute_axis_mean
from midsag.models.estimator import Prediction
from midsag.models.net.inputs import FRAMES_PER_STEP
from midsag.models.net.network import Weights, create_empty_history, run_forward
from midsag.models.net.novelty import compute_novelty
from midsag.models.net.step_stream import StepStream, flatten_windows

_ENSEMBLE_VARIANCE_WEIGHT = 2.0  # the weight of the variance among members


class NetParameters(Protocol):
    """What a stream reads from a fitted `Net`."""

    bands: int
    lag_: int
    depth_: float
    n_outputs_: int
    input_scaling_: np.ndarray
    output_scaling_: np.ndarray
    whitening_: np.ndarray | None
    added_sd_: np.ndarray | float


class NetStream(StepStream):
    def __init__(self, net: NetParameters, weights: Weights, stride: int) -> None:
        super().__init__(net.input_scaling_, net.bands, net.n_outputs_, net.lag_, stride, net.depth_)
        self._whitening, self._weights = net.whitening_, weights
        self._history = create_empty_history(weights, FRAMES_PER_STEP // stride)
        self._output_scaling, self._added_variance = tuple(net.output_scaling_), np.square(net.added_sd_)

    def _predict_windows(self, windows: np.ndarray, early_count: int) -> Prediction:
        outputs, width = run_forward(self._weights, flatten_windows(windows), self._history), self._output_count
        outputs, (centre, scale, spread_scale) = outputs[:, early_count:], self._output_scaling
        agreed = compute_axis_mean(outputs, 0)
        mean, own_error = agreed[:, :width], np.exp(clamp_values(agreed[:, width:], -6, 3)) * spread_scale
        variance = np.square(own_error) + self._added_variance
        if self._whitening is not None:
            # Members agree within the training distribution, and diverge outside it.
            disagreement = compute_axis_mean(compute_axis_mean(np.square(outputs[..., :width] - mean), 0), 1)
            novelty = compute_novelty(windows[early_count:], self._whitening)
            variance += (_ENSEMBLE_VARIANCE_WEIGHT * disagreement + novelty)[:, None] * scale * scale
        return Prediction(mean * scale + centre, np.sqrt(variance))
