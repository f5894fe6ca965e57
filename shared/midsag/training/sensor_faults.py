"""Simulated sensor faults on an utterance's features, as training data for adaptive fusion."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy.ndimage import gaussian_filter

from midsag.models.net.augmentation import add_noise
from midsag.models.signal_quality import TrainingRange

Inputs = Mapping[str, np.ndarray]  # rows by modality
_AUDIO_SNRS_DB = ((-10, 0), (0, 10), (10, 25))
_FACE_SNR_DB = (-10, 10)
_PATCH_SIZE, _PATCH_DEPTH = (4, 2), 3.0  # frames × bands, and nats


def simulate_sensor_faults(
    inputs: Inputs, ranges: Mapping[str, TrainingRange], log_mel: bool, rng: np.random.Generator
) -> Iterator[Inputs]:
    """Noise on each input in turn, then an interval with one input frozen and an interval with the other missing."""
    for modality, limits in (*(("audio", snr_range) for snr_range in _AUDIO_SNRS_DB), ("face", _FACE_SNR_DB)):
        rows, power = inputs[modality].copy(), 10 ** (-rng.uniform(*limits) / 10)
        if (complete := ~np.isnan(rows).any(axis=1)).any():
            if modality == "face":
                rows[complete] = _add_jitter(rows[complete], ranges[modality], power, rng)
            else:
                rows[complete] = (
                    _add_spectral_noise(rows[complete], power, rng)
                    if log_mel
                    else _add_masking_noise(rows[complete], ranges[modality], power, rng)
                )
        yield {**inputs, modality: rows}
    broken = {modality: rows.copy() for modality, rows in inputs.items()}
    frozen, cut = (broken[modality] for modality in rng.permutation(list(broken)))
    freeze, resume, loss, recovery = np.sort(rng.integers(len(frozen), size=4))
    frozen[freeze:resume], cut[loss:recovery] = frozen[freeze], np.nan
    yield broken


def _add_spectral_noise(spectra: np.ndarray, power: float, rng: np.random.Generator) -> np.ndarray:
    """The noise varies in patches, so that the gate does not treat all non-stationary audio as clean speech."""
    speech, patches = np.exp(spectra), gaussian_filter(rng.normal(size=spectra.shape), _PATCH_SIZE)
    steady = np.exp(add_noise(spectra[:, None], np.zeros(1), rng)[:, 0]) - speech
    noise = steady.clip(1e-30) * np.exp(patches * rng.uniform(0, _PATCH_DEPTH) / (patches.std() or 1))
    return np.log(speech + noise * power * speech.mean() / noise.mean())


def _add_masking_noise(rows: np.ndarray, typical: TrainingRange, power: float, rng: np.random.Generator) -> np.ndarray:
    """Noise draws other audio features towards its own, which vary little."""
    noise = typical.centre + typical.scale * (rng.normal(size=rows.shape[1]) + rng.normal(size=rows.shape) / 3)
    fraction = np.sqrt(power) / (1 + np.sqrt(power))
    return rows + fraction * (noise - rows)


def _add_jitter(rows: np.ndarray, typical: TrainingRange, power: float, rng: np.random.Generator) -> np.ndarray:
    """Jitter, and a steady shift, as from other light or a coil that has slipped."""
    jitter = rng.uniform()
    noise = np.sqrt(jitter) * rng.normal(size=rows.shape) + np.sqrt(1 - jitter) * rng.normal(size=rows.shape[1])
    return rows + noise * typical.scale * np.sqrt(power)
