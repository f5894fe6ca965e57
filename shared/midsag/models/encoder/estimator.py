"""The base model's encoder, fine-tuned on a speaker's coils, with a mean and a standard deviation for each output."""

from collections.abc import Sequence
from importlib import import_module
from types import ModuleType
from typing import Self

import numpy as np

from midsag.audio.mel import BANDS
from midsag.core.arrays import clamp_values, get_statistics_stride
from midsag.core.errors import MidsagError
from midsag.models.encoder.network import (
    LEVEL_CENTRE,
    LEVEL_SCALE,
    Weights,
    apply_linear,
    initialise_face_branch,
    round_weights,
    select_encoder_weights,
)
from midsag.models.encoder.stream import EncoderStream
from midsag.models.estimator import Estimator, Prediction, Stream, compute_spread, split_rows
from midsag.models.net.inputs import FRAME_MS
from midsag.models.net.intervals import compute_sd_factors, split_calibration_sets
from midsag.models.net.training_set import compute_output_scaling, create_training_set


class TunedEncoder(Estimator):
    """A part of `Pretrained`. It leaves out a twelfth of the texts, to calibrate the deviations."""

    frame_rate = 100
    audio_features = "mel"
    training_dtypes = (np.float32, np.float16)

    weights_: Weights
    input_scaling_: np.ndarray  # the centre and the scale of each feature
    output_scaling_: np.ndarray  # the centre, the scale and the deviation's factor of each output

    def __init__(self, lookahead_ms: int = 80, steps: int = 150, random_state: int = 0) -> None:
        self.lookahead_ms = lookahead_ms
        self.steps = steps
        self.random_state = random_state

    def fit_from(
        self, start: Weights, X: np.ndarray, Y: np.ndarray, lengths: Sequence[int] | None, groups: Sequence[str] | None
    ) -> Self:
        """The heads of `start` are dropped, so `Y` may have any channels."""
        X, Y = self._store_shapes(X, Y, lengths)
        rng, face = np.random.default_rng(self.random_state), X[:: get_statistics_stride(len(X)), BANDS:].astype(float)
        self.input_scaling_ = np.hstack([create_spectrum_scaling(), [face.mean(axis=0), compute_spread(face)]])
        self.output_scaling_ = compute_output_scaling(Y)
        held_out = split_calibration_sets(split_rows(np.arange(len(X)), lengths), groups, rng)[0]
        weights = import_jax_module("midsag.models.encoder.training").fine_tune_weights(
            select_encoder_weights(start) | (initialise_face_branch(face.shape[1], rng) if face.size else {}),
            create_training_set(X, Y, self.output_scaling_, held_out),
            self.input_scaling_.astype(np.float32),
            lag=self.lookahead_ms // FRAME_MS,
            step_count=self.steps,
            rng=rng,
        )
        self.weights_ = round_weights(weights)
        self.output_scaling_[2] = compute_sd_factors(X, Y, ((self.create_stream(), rows) for rows in held_out))
        return self

    def create_stream(self, stride: int = 1) -> Stream:
        lag = self.lookahead_ms // FRAME_MS
        return EncoderStream(self.weights_, self.input_scaling_, self.decode_states, self.n_outputs_, lag, stride)

    def decode_states(self, states: np.ndarray) -> Prediction:
        outputs, (centre, scale, sd_factor) = apply_linear(self.weights_, "coil_head", states), self.output_scaling_
        sd = np.exp(clamp_values(outputs[:, self.n_outputs_ :], -6, 3)) * sd_factor
        return Prediction(outputs[:, : self.n_outputs_] * scale + centre, sd)


def create_spectrum_scaling() -> np.ndarray:
    return np.repeat([[LEVEL_CENTRE], [LEVEL_SCALE]], BANDS, axis=1)


def import_jax_module(name: str) -> ModuleType:
    """JAX has no wheel for some platforms, and a live service must not load it."""
    try:
        return import_module(name)
    except ImportError as error:
        raise MidsagError(
            f"This method needs JAX, which cannot be loaded ({error}). Install midsag again, or use --method net."
        ) from error
