"""The mean of the fine-tuned encoder, which knows speech, and a small network that knows only this speaker."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from midsag.audio.mel import BANDS
from midsag.core.threads import limit_threads
from midsag.models.encoder.estimator import TunedEncoder
from midsag.models.encoder.network import Weights
from midsag.models.estimator import Estimator, Prediction, Stream
from midsag.models.net.estimator import Net, compute_tuning_sd_factor
from midsag.models.shipped_cache import load_base_model

# The default step count grows with the square root of the frame count. More steps overfit a small corpus.
_STEPS_PER_ROOT_FRAME, _MAX_DEFAULT_STEPS = 1.05, 600
_NETWORK_STEP_FACTOR = 4


class FineTuningEstimator(Estimator):
    """The settings of the methods that fine-tune the encoder.

    members: of the small network's ensemble.
    steps: of fine-tuning; 0 for a count that suits the corpus's size.
    """

    frame_rate = 100
    face_method = "net"
    is_voice_independent = True
    supports_groups = True
    minimums: ClassVar = {"lookahead_ms": 0, "members": 1, "steps": 0, "random_state": 0}

    def __init__(self, lookahead_ms: int = 80, members: int = 2, steps: int = 0, random_state: int = 0) -> None:
        self.lookahead_ms = lookahead_ms
        self.members = members
        self.steps = steps
        self.random_state = random_state


class Pretrained(FineTuningEstimator):
    """The base model's encoder, fine-tuned and averaged with a `Net` of `members` networks.

    `X` has log-mel frames at 100 Hz, which the face's features may follow. `steps=0` scales with the corpus's size.
    """

    audio_features = "mel"
    training_dtypes = (np.float32, np.float16)
    default_fusion = "adaptive"
    supports_fine_tuning = True
    added_sd_: np.ndarray | float = 0.0  # the additional error for a voice outside the training data

    encoder_: TunedEncoder
    network_: Net

    @limit_threads()
    def fit(self, X: Any, Y: Any, lengths: Sequence[int] | None = None, groups: Sequence[str] | None = None) -> Self:
        """`groups` gives each utterance's text, so that the deviations are calibrated on texts not trained on."""
        return self.fit_from(_load_base_weights(), X, Y, lengths, groups)

    def fit_from(
        self, start: Weights, X: Any, Y: Any, lengths: Sequence[int] | None, groups: Sequence[str] | None = None
    ) -> Self:
        """Like `fit`, with `start` as the initial encoder weights."""
        self.check_settings()
        X, Y = self._store_shapes(X, Y, lengths)
        if X.shape[1] < BANDS or len(X) < 2:
            raise ValueError(f"X needs two frames, and {BANDS} log-mel bands as its first features")
        steps = self.steps or min(round(_STEPS_PER_ROOT_FRAME * len(X) ** 0.5), _MAX_DEFAULT_STEPS)
        shared = {"lookahead_ms": self.lookahead_ms, "random_state": self.random_state}
        self.encoder_ = TunedEncoder(steps=steps, **shared).fit_from(start, X, Y, lengths, groups)
        network = Net(members=self.members, steps=_NETWORK_STEP_FACTOR * steps, bands=BANDS, robust=True, **shared)
        self.network_ = network.fit(X, Y, lengths, groups)
        vars(self).pop("added_sd_", None)
        return self

    @property
    def supports_voice_adaptation(self) -> bool:
        return self.n_features_in_ == BANDS

    @limit_threads()
    def fine_tune(self, X: np.ndarray, Y: np.ndarray, lengths: Sequence[int]) -> "Pretrained":
        return fine_tune_encoder(self.encoder_, X, Y, lengths)

    def add_target_error(self, sd: np.ndarray) -> None:
        self.added_sd_ = sd

    def create_stream(self, stride: int = 1) -> Stream:
        return _MeanStream(self.encoder_.create_stream(stride), self.network_.create_stream(stride), self.added_sd_)

    def _adapt_voice(self, utterances: Sequence[np.ndarray], sd_factor: float) -> None:
        """The encoder normalises the voice itself."""
        self.network_ = self.network_.adapt_voice(utterances)
        self.network_.add_target_error(np.zeros(self.n_outputs_))
        self.added_sd_ = sd_factor * self._get_new_speaker_sd(self.encoder_.output_scaling_[1])


def fine_tune_encoder(start: TunedEncoder, X: np.ndarray, Y: np.ndarray, lengths: Sequence[int]) -> Pretrained:
    """For the few utterances of a calibration."""
    tuned = Pretrained(start.lookahead_ms).fit_from(start.weights_, X, Y, lengths)
    for part in (tuned.encoder_, tuned.network_):
        part.output_scaling_[2] *= compute_tuning_sd_factor(len(X))
    return tuned


class _MeanStream:
    def __init__(self, first: Stream, second: Stream, added_sd: np.ndarray | float) -> None:
        self._first, self._second, self._added_sd = first, second, added_sd

    def push(self, rows: np.ndarray) -> Prediction:
        return self._average_predictions(self._first.push(rows), self._second.push(rows))

    def flush(self) -> Prediction:
        return self._average_predictions(self._first.flush(), self._second.flush())

    def _average_predictions(self, first: Prediction, second: Prediction) -> Prediction:
        return Prediction((first.mean + second.mean) / 2, np.hypot((first.sd + second.sd) / 2, self._added_sd))


def _load_base_weights() -> Weights:
    estimator = load_base_model().estimators["audio"]
    assert isinstance(estimator, TunedEncoder)
    return estimator.weights_
