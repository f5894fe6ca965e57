"""Test noises at 16 kHz. Training hears only steady coloured noise, so white is the one kind that is close to it."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.signal import lfilter

from midsag.audio.front_ends import SAMPLE_RATE

Voices = Sequence[np.ndarray]  # another speaker's utterances
Noise = Callable[[int, np.random.Generator, Voices], np.ndarray]
TALKERS = 6
IMPACTS_PER_SECOND = 6


def compute_rms(samples: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(samples))))


def generate_one_voice(length: int, rng: np.random.Generator, voices: Voices) -> np.ndarray:
    voice = voices[rng.integers(len(voices))]
    return np.resize(np.roll(voice, rng.integers(len(voice))), length) / compute_rms(voice)


def generate_babble(length: int, rng: np.random.Generator, voices: Voices) -> np.ndarray:
    return np.sum([generate_one_voice(length, rng, voices) for _ in range(TALKERS)], axis=0)


def generate_hum(length: int, rng: np.random.Generator, voices: Voices) -> np.ndarray:
    """Mains with 40 harmonics, throbbing as a fan does."""
    times, harmonics = np.arange(length) / SAMPLE_RATE, np.arange(1, 41)
    cycles = np.outer(times[:SAMPLE_RATE] * rng.choice([50, 60]), harmonics) + rng.random(len(harmonics))
    tone = np.sin(2 * np.pi * cycles) @ (rng.uniform(0.2, 1, len(harmonics)) / np.sqrt(harmonics))
    return np.resize(tone, length) * (1 + 0.3 * np.sin(2 * np.pi * rng.uniform(8, 20) * times))


def generate_clatter(length: int, rng: np.random.Generator, voices: Voices) -> np.ndarray:
    """Impacts at random times, each a burst that rings in a few resonances and dies away."""
    sound, times = np.zeros(length), np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    for start in rng.integers(length, size=1 + IMPACTS_PER_SECOND * length // SAMPLE_RATE):
        ring = np.sin(2 * np.pi * np.outer(times, rng.uniform(300, 6000, 5))).sum(axis=1)
        impact = (ring + rng.normal(size=len(times))) * np.exp(-times / rng.uniform(0.01, 0.08))
        sound[start : start + len(times)] += rng.uniform(0.2, 1) * impact[: length - start]
    return sound


def generate_white_noise(length: int, rng: np.random.Generator, voices: Voices) -> np.ndarray:
    return rng.normal(size=length)


def generate_room_noise(length: int, rng: np.random.Generator, voices: Voices) -> np.ndarray:
    """A rumble, as of ventilation."""
    return lfilter([1], [1, -0.95], rng.normal(size=length))


NOISES: dict[str, Noise] = {
    "babble": generate_babble,
    "hum": generate_hum,
    "clatter": generate_clatter,
    "white (near training)": generate_white_noise,
}
