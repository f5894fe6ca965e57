"""Simulated background sound and microphones. Spectra are log-mel, frames × bands."""

import numpy as np

from midsag.audio.mel import BANDS, BIN_HZ, create_filters

_BAND_AVERAGES = create_filters() / create_filters().sum(axis=0)
_TELEPHONE_FRACTION = 0.6  # of the band limits; these are near 4 kHz
# Fractions of the crops in training on coils. Larger ones cost accuracy on clean speech.
_ROOM_FRACTION, _BABBLE_FRACTION, _BAND_LIMIT_FRACTION = 0.07, 0.07, 0.1
_TAIL_FRAMES = 50


def augment_channel(spectra: np.ndarray, speech: np.ndarray, rng: np.random.Generator) -> None:
    """Changes frames × crops × bands in place with rooms, babble made of `speech`, and band limits."""
    for crop in spectra.swapaxes(0, 1):
        if rng.random() < _ROOM_FRACTION:
            crop[:] = _add_reverberation(crop, rng)
        if rng.random() < _BABBLE_FRACTION:
            crop[:] = mix_spectra(crop, create_babble(speech, len(crop), rng), rng.uniform(0, 22))
        if rng.random() < _BAND_LIMIT_FRACTION:
            crop += create_band_limit(rng)


def _add_reverberation(spectra: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """An exponential tail in the power domain, with the random variation that phase interference causes."""
    power, delays = np.exp(spectra), np.subtract.outer(np.arange(len(spectra)), np.arange(len(spectra)))
    decay_frames = rng.uniform(1.5, 7)  # a reverberation time of 0.2 to 1 s
    kernel = np.where((delays > 0) & (delays < _TAIL_FRAMES), np.exp(-np.abs(delays) / decay_frames), 0)
    tail = kernel @ power * rng.gamma(4, 1 / 4, power.shape) * 10 ** rng.uniform(-1.2, 0.4) / decay_frames
    return np.log(power + tail)


def mix_spectra(speech: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    speech_power, noise_power = np.exp(speech), np.exp(noise)
    gain = speech_power.mean() / noise_power.mean() * 10 ** (-float(snr_db) / 10)
    return np.log(speech_power + gain * noise_power)


def sample_rows(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    indices = (rng.integers(len(rows)) + np.arange(count)) % len(rows)
    return rows[indices].astype(np.float32)  # `take` would copy a view whole


def create_babble(speech: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` frames of three to eight excerpts of `speech` at equal levels."""
    talkers = np.exp([sample_rows(speech, count, rng) for _ in range(rng.integers(3, 9))])
    return np.log((talkers / talkers.mean(axis=(1, 2), keepdims=True)).mean(axis=0))


def create_band_limit(rng: np.random.Generator) -> np.ndarray:
    """The logarithmic gain of each band, for a random low-pass filter and sometimes a high-pass filter."""
    cutoff_hz = rng.uniform(3400, 4000) if rng.random() < _TELEPHONE_FRACTION else rng.uniform(4000, 7000)
    response = 1 / (1 + (BIN_HZ / cutoff_hz) ** rng.uniform(30, 150))
    if rng.random() < 0.3:
        response /= 1 + (rng.uniform(100, 350) / (BIN_HZ + 1)) ** 6
    return np.log(response @ _BAND_AVERAGES + 10 ** rng.uniform(-10, -4, 1) * np.ones(BANDS)).astype(np.float32)
