"""The weights of adaptive fusion: a softmax over the audio, face and joint estimates, for each tick and channel."""

from typing import Self

import numpy as np
from msgspec import Struct

from midsag.core.arrays import clamp_values
from midsag.models.estimator import Prediction
from midsag.models.evidence import CUES, PARTS, Evidence

_STRETCH = (-0.5, 2.0)  # the natural logarithm of how far the fused deviation may be from that of its parts
# The gate's prior: a few held-out texts cannot show how the audio estimate fails in other kinds of noise.
_AUDIO_UNRELIABILITY = {"audio sd": 1, "joint sd": 1.5, "audio liveliness": -4, "disagreement": 6}
_FACE_UNRELIABILITY = {"face sd": 1.5, "face shift": 1}
_LOGITS_BY_UNRELIABILITY = ((-0.5, 1, 0), (0.5, -1, 0))  # each cue's effect on the logits of the parts
_FACE_BIAS = -2.0  # the joint estimate has seen the face already
_STRETCH_BY_CUE = {"disagreement": 2}


class Gate(Struct, frozen=True):
    cue_range: np.ndarray  # the centre, least and greatest of each cue; the gate does not extrapolate
    sharpness: float  # a weight is proportional to the deviation to minus this power
    slopes: np.ndarray  # cues × parts
    biases: np.ndarray  # parts × channels
    stretch_slopes: np.ndarray  # cues
    stretch_biases: np.ndarray  # channels

    @classmethod
    def create_prior_gate(cls, channels: int) -> Self:
        """Weights by inverse variance. The cues have no range yet, so they have no effect."""
        *caveats, stretch = np.array(
            [
                [weights.get(cue, 0.0) for cue in CUES]
                for weights in (_AUDIO_UNRELIABILITY, _FACE_UNRELIABILITY, _STRETCH_BY_CUE)
            ]
        )
        biases = np.outer([_FACE_BIAS * (part == "face") for part in PARTS], np.ones(channels))
        return cls(
            np.zeros((3, len(CUES))),
            2.0,
            np.transpose(caveats) @ _LOGITS_BY_UNRELIABILITY,
            biases,
            stretch,
            np.zeros(channels),
        )

    def normalise_cues(self, evidence: Evidence) -> np.ndarray:
        centre, minimum, maximum = self.cue_range
        cues = clamp_values(evidence.cues, minimum, maximum) - centre
        return np.where(np.isnan(cues), 0, cues)

    def compute_weights(self, evidence: Evidence, cues: np.ndarray) -> np.ndarray:
        """Ticks × parts × channels. They sum to 1 over the parts."""
        logits = (cues @ self.slopes)[:, :, None] + self.biases - self.sharpness * evidence.log_sds
        logits = np.where(evidence.trust[:, :, None] > 0, logits, -np.inf)
        odds = np.exp(logits - np.maximum.reduce(logits, 1)[:, None]) * evidence.trust[:, :, None]
        return odds / np.add.reduce(odds, 1)[:, None]

    def combine_predictions(self, evidence: Evidence) -> Prediction:
        cues = self.normalise_cues(evidence)
        weights = self.compute_weights(evidence, cues)
        stretch = (cues @ self.stretch_slopes)[:, None] + self.stretch_biases
        # A single remaining part keeps its own deviation.
        mixing = np.sort(evidence.trust, axis=1)[:, 1:2]
        sds = np.exp(evidence.log_sds + (mixing * clamp_values(stretch, *_STRETCH))[:, None])
        return Prediction(np.add.reduce(weights * evidence.means, 1), np.add.reduce(weights * sds, 1))
