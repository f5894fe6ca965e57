"""Streaming inference with the encoder, in NumPy."""

from collections.abc import Callable
from copy import copy
from typing import Self

import numpy as np

from midsag.audio.mel import BANDS
from midsag.models.encoder.network import Weights, create_empty_history, run_encoder
from midsag.models.estimator import Prediction
from midsag.models.net.inputs import FRAMES_PER_STEP
from midsag.models.net.step_stream import StepStream, flatten_windows


class EncoderStream(StepStream):
    """`decode_states` is a head: it maps steps × WIDTH to `output_count` values a step."""

    def __init__(
        self,
        weights: Weights,
        input_scaling: np.ndarray,
        decode_states: Callable[[np.ndarray], Prediction],
        output_count: int,
        lag: int,
        stride: int,
    ) -> None:
        super().__init__(input_scaling, BANDS, output_count, lag, stride)
        self._weights, self._decode_states = weights, decode_states
        self._history = create_empty_history(FRAMES_PER_STEP // stride)

    def fork(self) -> Self:
        """An independent stream in the same state. A step replaces its arrays, so they can be shared."""
        forked = copy(self)
        forked._history, forked._window = dict(self._history), copy(self._window)
        return forked

    def _predict_windows(self, windows: np.ndarray, early_count: int) -> Prediction:
        return self._decode_states(run_encoder(self._weights, flatten_windows(windows), self._history)[early_count:])
