"""Other sensors, noise and dead inputs, for part of each batch. Arrays are frames × crops × features.

Warping or masking the spectrum, or changing every crop, costs accuracy on the speaker's own voice.
"""

import numpy as np

# Fractions of the crops. Noise costs accuracy on clean speech, so the network that also sees the face gets most.
_NOISY_FRACTION, _NOISY_FRACTION_WITH_FACE = 0.08, 0.3
_SENSOR_CHANGE_FRACTION = 0.1  # for another sensor
_DEAD_FRACTION = 0.012  # for each kind of uninformative input; these train the network to output a large deviation
_SNRS_DB = (-8, 30)
_MASKED_DB = -40
_DIGITAL_SILENCE = np.log(1e-12)
_PATCH_FRAMES, _PATCHES_ACROSS = 10, 6
_OFFSET_SD = 0.4  # of a feature's standard deviation


def augment_frames(frames: np.ndarray, bands: int, scale: np.ndarray, rng: np.random.Generator) -> None:
    """Changes `frames` in place. The first `bands` features are log-mel; `scale` is the spread of all."""
    spectra, others = frames[..., :bands], frames[..., bands:]
    if bands:
        _augment_spectra(spectra, _NOISY_FRACTION_WITH_FACE if others.size else _NOISY_FRACTION, rng)
    moved = _sample_crops(frames, _SENSOR_CHANGE_FRACTION / 2, rng)
    others[:, moved] += _OFFSET_SD * scale[bands:] * rng.normal(size=(len(moved), others.shape[-1]))
    for parts in ([spectra], [others], [spectra, others]):
        for crop in _sample_crops(frames, _DEAD_FRACTION / len(parts), rng):
            since = max(0, int(rng.integers(-len(frames) // 2, len(frames) // 2)))
            for part in parts:
                part[since:, crop] = _DIGITAL_SILENCE if part is spectra and rng.random() < 0.5 else part[since, crop]


def _augment_spectra(spectra: np.ndarray, noisy_fraction: float, rng: np.random.Generator) -> None:
    noisy, masked, coloured = (
        _sample_crops(spectra, fraction, rng) for fraction in (noisy_fraction, _DEAD_FRACTION, _SENSOR_CHANGE_FRACTION)
    )
    snr_db = np.concatenate([rng.uniform(*_SNRS_DB, len(noisy)), np.full(len(masked), _MASKED_DB)])
    noisy = np.concatenate([noisy, masked])
    spectra[:, noisy] = add_noise(spectra[:, noisy], snr_db, rng)
    spectra[:, coloured] += create_smooth_curves(len(coloured), spectra.shape[-1], 0.5, rng)


def _sample_crops(frames: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    return np.flatnonzero(rng.random(frames.shape[1]) < fraction)


def add_noise(spectra: np.ndarray, snr_db: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Noise of any colour, smooth or peaky, steady or in bursts, `snr_db` below each crop's speech."""
    frames, crops, bands = spectra.shape
    slope = rng.uniform(-12, 3, (crops, 1)) * np.linspace(0, 1, bands) ** rng.uniform(0.4, 1, (crops, 1))
    peaks, bursts, graininess = rng.random((3, crops, 1), np.float32)
    colour = slope + create_smooth_curves(crops, bands, 1, rng) + 2 * peaks**2 * rng.normal(size=(crops, bands))
    patches = _create_interpolation_matrix(frames, _PATCH_FRAMES) @ rng.normal(
        size=(crops, frames // _PATCH_FRAMES + 2, _PATCHES_ACROSS)
    )
    patches = (
        2.5
        * bursts**2
        * patches.swapaxes(0, 1)
        @ _create_interpolation_matrix(bands, bands / (_PATCHES_ACROSS - 1.5)).T
    )
    grain = rng.standard_normal(spectra.shape, np.float32) * np.linspace(0.9, 0.4, bands) * np.sqrt(graininess)
    speech, noise = np.exp(spectra, dtype=float), np.exp(colour + patches + grain)
    ratio = speech.mean(axis=(0, 2)) / noise.mean(axis=(0, 2)) * 10 ** (-snr_db / 10)
    return np.log(speech + ratio[:, None] * noise)


def _create_interpolation_matrix(length: int, spacing: float) -> np.ndarray:
    """A matrix that interpolates `length` points between knots."""
    return (1 - np.abs(np.arange(length)[:, None] / spacing - np.arange(length // spacing + 2))).clip(0)


def create_smooth_curves(count: int, length: int, size: float, rng: np.random.Generator) -> np.ndarray:
    orders = np.arange(1, 6)[:, None]
    shapes = np.cos(np.pi * orders * np.linspace(0, 1, length)) / np.sqrt(orders)
    return size * rng.normal(size=(count, len(orders))) @ shapes
