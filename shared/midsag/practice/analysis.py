"""What the base model hears in one finished attempt."""

from functools import cache
from typing import NamedTuple

import numpy as np

from midsag.audio.front_ends import SAMPLE_RATE
from midsag.audio.voice_activity import MEL
from midsag.core.threads import limit_threads
from midsag.core.timebase import SECOND, TICK_RATE
from midsag.dataset.features import extract_features
from midsag.models.encoder.base import Base
from midsag.models.encoder.speech_heads import LAG, LATE_LAG, apply_sigmoid, run_speech_heads
from midsag.models.encoder.stream import EncoderStream
from midsag.models.net.inputs import DEPTH, PEAK_DECAY
from midsag.models.shipped_cache import load_base_model
from midsag.phones.english import PAUSE_INDEX
from midsag.stages.acoustic import Acoustic
from midsag.wire.messages import Audio

FRAME_RATE = 50
FRAMES_PER_TICK = FRAME_RATE // TICK_RATE
_STRIDE = MEL.rate // FRAME_RATE
_PAUSE_SPECTRA = 28
_MUTED_PEAK = 1e-4  # of full scale: three steps of 16-bit sound
_MIN_SPEECH_PROBABILITY, _MIN_SPEECH_FRAMES = 0.8, 6
_MUTED = "The microphone is muted, or is the wrong one. Switch it on, and try again."
_NO_SPEECH = "No speech was heard. Speak up, or move nearer to the microphone. Say a lone consonant with a vowel."


class Analysis(NamedTuple):
    """A row a frame, at FRAME_RATE. Positions are in the base model's channels."""

    log_posteriors: np.ndarray
    states: np.ndarray  # the encoder's
    positions: np.ndarray
    sd: np.ndarray
    problem: str  # the reason that it cannot be assessed, if any

    @property
    def is_spoken(self) -> np.ndarray:
        return self.log_posteriors[:, PAUSE_INDEX] < np.log(0.5)


def get_base_estimator() -> Base:
    """The thresholds hold for the shipped weights, so no other model takes part in a verdict."""
    estimator = load_base_model().estimators["audio"]
    assert isinstance(estimator, Base)
    return estimator


@limit_threads()
def analyse_speech(samples: np.ndarray) -> Analysis:
    """`samples` are at SAMPLE_RATE."""
    log_posteriors, states, speech_logits = encode_speech(samples)
    speech = apply_sigmoid(speech_logits) * (1 - np.exp(log_posteriors[:, PAUSE_INDEX]))
    has_speech = np.count_nonzero(speech > _MIN_SPEECH_PROBABILITY) >= _MIN_SPEECH_FRAMES
    problem = _MUTED if np.abs(samples - samples.mean()).max() < _MUTED_PEAK else "" if has_speech else _NO_SPEECH
    return Analysis(log_posteriors, states, *get_base_estimator().decode_states(states), problem)


@limit_threads()
def encode_speech(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The phones' log posteriors, the encoder's states and the speech logits, at FRAME_RATE."""
    frame_count, late_frames = len(samples) * FRAME_RATE // SAMPLE_RATE + 1, (LATE_LAG - LAG) // _STRIDE
    spectrum_count = _STRIDE * frame_count + LATE_LAG + 1  # from one frame before the sound
    lead = SAMPLE_RATE // FRAME_RATE
    padded = np.zeros(spectrum_count * SAMPLE_RATE // MEL.rate, np.float32)
    padded[lead : lead + len(samples)] = samples - samples.mean()
    block = Audio(time=0, rate=SAMPLE_RATE, samples=padded, end=len(padded) * SECOND // SAMPLE_RATE)
    spectra = extract_features(Acoustic(MEL), MEL.width, [block], spectrum_count)
    stream = _create_stream_after_pause().fork()
    stream.set_peak_level(spectra.max() - PEAK_DECAY * _PAUSE_SPECTRA)
    states = stream.push(spectra).mean[-frame_count - late_frames :]
    logits = run_speech_heads(get_base_estimator().weights_, states)
    phones = logits.late_phones[late_frames:]
    return (
        phones - np.logaddexp.reduce(phones, axis=1, keepdims=True),
        states[:frame_count],
        logits.speech[:frame_count],
    )


@cache
def _create_stream_after_pause() -> EncoderStream:
    """The encoder expects a pause before a word. Its state after one is the same for every recording."""
    stream = get_base_estimator().create_state_stream(_STRIDE, peak_level=0)
    stream.push(np.full((_PAUSE_SPECTRA, MEL.width), -2 * DEPTH))
    return stream
