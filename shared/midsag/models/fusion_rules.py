"""The ways to fuse audio and face. Early and late fusion are from the audiovisual paper, 4.1."""

from typing import Self

import numpy as np
from msgspec import Struct

from midsag.core.metrics import compute_correlation
from midsag.models.estimator import Prediction
from midsag.models.gate import Gate
from midsag.models.signal_quality import TrainingRange


class EarlyFusion(Struct, tag="EarlyFusion", frozen=True):
    """One estimator reads both inputs, with the audio scaled to the face's mean standard deviation."""

    audio_scale: float

    @classmethod
    def fit(cls, audio: np.ndarray, face: np.ndarray) -> Self:
        audio_sd, face_sd = (float(np.nanstd(rows, axis=0).mean()) or 1.0 for rows in (audio, face))
        return cls(face_sd / audio_sd)

    def join_features(self, audio: np.ndarray, face: np.ndarray) -> np.ndarray:
        return np.concatenate([self.audio_scale * audio, face], axis=1)


class LateFusion(Struct, tag="LateFusion", frozen=True):
    """Each channel is a mean of the two estimates, weighted by their squared correlations with the truth."""

    audio_weight: np.ndarray
    error_correlation: np.ndarray  # correlated errors do not average out

    @classmethod
    def fit(cls, audio: np.ndarray, face: np.ndarray, truth: np.ndarray) -> Self:
        """From the two estimates of frames that neither estimator was trained on."""
        # A negatively correlated estimate gets zero weight.
        by_audio, by_face = (compute_correlation(mean, truth).clip(0) ** 2 + 1e-12 for mean in (audio, face))
        return cls(by_audio / (by_audio + by_face), compute_correlation(audio - truth, face - truth))

    def combine_predictions(self, audio: Prediction, face: Prediction) -> Prediction:
        audio_sd, face_sd = self.audio_weight * audio.sd, (1 - self.audio_weight) * face.sd
        variance = audio_sd**2 + face_sd**2 + 2 * self.error_correlation * audio_sd * face_sd
        return Prediction(face.mean + self.audio_weight * (audio.mean - face.mean), np.sqrt(np.maximum(variance, 0)))


class AdaptiveFusion(Struct, tag="AdaptiveFusion", frozen=True):
    """The audio, face and joint estimates, weighted at each tick by their deviations and the inputs' quality."""

    early: EarlyFusion  # makes the joint estimator's input
    ranges: dict[str, TrainingRange]  # by modality
    gate: Gate
