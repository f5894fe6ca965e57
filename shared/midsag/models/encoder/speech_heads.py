"""The heads that give phone posteriors and speech probability from the encoder's state."""

from typing import NamedTuple

import numpy as np

from midsag.models.encoder.network import WIDTH, Array, Weights, apply_linear, create_linear_layer
from midsag.phones.english import PHONES

LAG, LATE_LAG = 8, 20  # frames at 100 Hz between a step's last input and the time that a head describes


class SpeechLogits(NamedTuple):
    phones: Array  # steps × PHONES, at LAG
    late_phones: Array  # at LATE_LAG: more accurate, for finished recordings
    speech: Array  # steps, at LAG


def initialise_speech_heads(rng: np.random.Generator) -> Weights:
    weights = create_linear_layer("speech_in", WIDTH, WIDTH, rng)
    return weights | create_linear_layer("speech_head", WIDTH, 2 * len(PHONES) + 1, rng, 0)


def run_speech_heads(weights: Weights, state: Array) -> SpeechLogits:
    """The hidden layer lets the encoder's state stay gradual within a phone."""
    hidden = state.__array_namespace__().maximum(apply_linear(weights, "speech_in", state), 0)
    logits = apply_linear(weights, "speech_head", hidden)
    return SpeechLogits(logits[:, : len(PHONES)], logits[:, len(PHONES) : -1], logits[:, -1])


def compute_probabilities(logits: np.ndarray) -> np.ndarray:
    """The softmax of each row. SciPy's would slow a live service's start."""
    odds = np.exp(logits - np.maximum.reduce(logits, 1)[:, None])
    return odds / np.add.reduce(odds, 1)[:, None]


def apply_sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2
