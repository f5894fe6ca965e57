"""What the synthetic speaker says: seeded nonsense words, with their timing and pitch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from midsag.core.timebase import TICK_RATE

PAUSE = ""
CORNER_VOWELS = "aiu"
VOWELS = "aeiouyɛø"
CONSONANTS = "pbmfvθðtdnszlʃʒjçkgŋx"
# For file names, which must be ASCII and must not differ by case alone.
SPELLING = str.maketrans({"θ": "th", "ð": "dh", "ʃ": "sh", "ʒ": "zh", "ç": "ch", "ŋ": "ng"})
PAUSE_S = 0.2
PITCH_STEP_S = 0.25


@dataclass(frozen=True)
class Utterance:
    stem: str
    phones: tuple[str, ...]  # IPA, with a pause at each end
    bounds_s: tuple[float, ...]  # from 0 to a whole number of ticks, one more than there are phones
    pitch_hz: tuple[float, ...]  # targets, evenly spread over the utterance

    @property
    def ticks(self) -> int:
        return round(self.bounds_s[-1] * TICK_RATE)


def create_corpus_script() -> list[Utterance]:
    """The 63 symmetric VCV words, then 32 longer strings."""
    rng = np.random.default_rng(1)
    words = [vowel + consonant + vowel for consonant in CONSONANTS for vowel in CORNER_VOWELS]
    return [
        *(_assign_timing(f"vcv-{word.translate(SPELLING)}", word, rng.uniform(1.1, 1.4), rng) for word in words),
        *_create_strings("string", 32, rng),
    ]


def create_demo_script() -> list[Utterance]:
    """Strings that the corpus does not hold."""
    return _create_strings("demo", 7, np.random.default_rng(2))


def _create_strings(name: str, count: int, rng: np.random.Generator, syllables: int = 10) -> list[Utterance]:
    consonants = _sample_phones(CONSONANTS, count * syllables, rng).reshape(count, syllables)
    vowels = _sample_phones(VOWELS, count * (syllables + 1), rng).reshape(count, syllables + 1)
    strings = [
        first + "".join(consonant + vowel for consonant, vowel in zip(onsets, nuclei, strict=True))
        for onsets, (first, *nuclei) in zip(consonants, vowels, strict=True)
    ]
    return [
        _assign_timing(f"{name}-{number:02}", string, rng.uniform(0.85, 1.25), rng)
        for number, string in enumerate(strings, 1)
    ]


def _sample_phones(phones: str, count: int, rng: np.random.Generator) -> np.ndarray:
    """Random phones, each about equally often."""
    return rng.permutation(np.resize(list(phones), count))


def _assign_timing(stem: str, phones: Sequence[str], slowness: float, rng: np.random.Generator) -> Utterance:
    lengths = np.array([0.13 if phone in VOWELS else 0.095 for phone in phones])
    lengths *= slowness * rng.uniform(0.85, 1.15, len(phones))
    bounds = np.cumsum([0, PAUSE_S, *lengths]).round(3)
    end = round((bounds[-1] + PAUSE_S) * TICK_RATE) / TICK_RATE
    steps = round(end / PITCH_STEP_S)
    semitones = np.linspace(1.5, -1.5, steps) + rng.normal(0, 1.2, steps)
    pitch = rng.uniform(95, 135) * 2 ** (semitones / 12)
    return Utterance(stem, (PAUSE, *phones, PAUSE), (*bounds.tolist(), end), tuple(pitch.tolist()))
