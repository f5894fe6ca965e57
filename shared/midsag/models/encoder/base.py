"""The base model's estimator: a typical articulation of what it hears, in a typical mouth."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from midsag.audio.mel import BANDS
from midsag.core.arrays import clamp_values
from midsag.models.encoder.closures import CHANNELS, GESTURE_MEMBERSHIP, apply_closures
from midsag.models.encoder.estimator import TunedEncoder, create_spectrum_scaling
from midsag.models.encoder.network import WIDTH, Weights, apply_linear, round_weights
from midsag.models.encoder.pretrained import Pretrained, fine_tune_encoder
from midsag.models.encoder.speech_heads import LAG, LATE_LAG, apply_sigmoid, compute_probabilities, run_speech_heads
from midsag.models.encoder.stream import EncoderStream
from midsag.models.estimator import Prediction, concatenate_predictions
from midsag.phones.english import PHONES

_REST_BELOW, _MOVING_ABOVE = 0.1, 0.6  # the speech probability


class SpeechPosteriors(NamedTuple):
    phones: np.ndarray  # frames × PHONES; each row sums to 1
    speech: np.ndarray  # frames


class Base(TunedEncoder):
    """Its outputs are CHANNELS in mm. `midsag.pretraining` makes it, and `fine_tune` gives a `Pretrained`."""

    supports_fine_tuning = True
    is_voice_independent = True

    rest_: np.ndarray
    added_sd_: np.ndarray  # the assumed error of a typical articulation against a real one

    @classmethod
    def from_weights(cls, weights: Weights, rest: np.ndarray, spread: np.ndarray, added_sd: np.ndarray) -> Self:
        estimator = cls()
        estimator.weights_, estimator.rest_, estimator.added_sd_ = round_weights(weights), rest, added_sd
        estimator.input_scaling_ = create_spectrum_scaling()
        estimator.output_scaling_ = np.array([rest, spread, np.ones(len(CHANNELS))])
        estimator.n_features_in_, estimator.n_outputs_, estimator.flat_ = BANDS, len(CHANNELS), False
        return estimator

    @property
    def supports_voice_adaptation(self) -> bool:
        return True

    def fine_tune(self, X: np.ndarray, Y: np.ndarray, lengths: Sequence[int]) -> Pretrained:
        return fine_tune_encoder(self, X, Y, lengths)

    def compute_posteriors(self, spectra: np.ndarray, stride: int = 1) -> SpeechPosteriors:
        """For every `stride`th log-mel frame of one recording. The phones use 200 ms of look-ahead."""

        def decode_states(states: np.ndarray) -> Prediction:
            logits = run_speech_heads(self.weights_, states)
            return Prediction(logits.late_phones, logits.speech[:, None])

        # One pass at the speech head's lag serves both heads, once the input is extended by their difference.
        stream = EncoderStream(self.weights_, self.input_scaling_, decode_states, len(PHONES), LAG, stride)
        extension, skipped = np.repeat(spectra[-1:], LATE_LAG, axis=0), (LATE_LAG - LAG) // stride
        phones, speech = concatenate_predictions([stream.push(spectra), stream.push(extension)])
        return SpeechPosteriors(compute_probabilities(phones[skipped:]), apply_sigmoid(speech[:-skipped, 0]))

    def create_state_stream(self, stride: int, peak_level: float = -np.inf) -> EncoderStream:
        """Its predictions' `mean` is the encoder's state, at the lag of the coil head."""
        stream = EncoderStream(
            self.weights_, self.input_scaling_, lambda states: Prediction(states, states), WIDTH, LAG, stride
        )
        stream.set_peak_level(peak_level)
        return stream

    def decode_states(self, states: np.ndarray) -> Prediction:
        outputs, logits = apply_linear(self.weights_, "coil_head", states), run_speech_heads(self.weights_, states)
        offsets, log_sd = outputs[:, : len(CHANNELS)], outputs[:, len(CHANNELS) :]
        activity = clamp_values((apply_sigmoid(logits.speech) - _REST_BELOW) / (_MOVING_ABOVE - _REST_BELOW), 0, 1)
        gestures = activity[:, None] * (compute_probabilities(logits.phones) @ GESTURE_MEMBERSHIP)
        mean = apply_closures(self.rest_ + activity[:, None] * offsets, gestures)
        return Prediction(mean, np.hypot(np.exp(clamp_values(log_sd, -6, 3)), self.added_sd_))

    def _adapt_voice(self, utterances: Sequence[np.ndarray], sd_factor: float) -> None:
        """The encoder normalises the voice itself, and the deviations already allow for an unknown speaker."""
