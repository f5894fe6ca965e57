"""Log-mel spectra of 16 kHz sound."""

import numpy as np

from midsag.core.arrays import compute_axis_mean

BANDS = 40
FRAME_SAMPLES = 400  # 25 ms
_FFT_SIZE = 512
# Resamplers and sound servers attenuate the band just under 8 kHz by differing amounts.
LOWEST_HZ, HIGHEST_HZ = 60, 7000
BIN_HZ = np.fft.rfftfreq(_FFT_SIZE, 1 / 16_000)
_WINDOW = np.hanning(FRAME_SAMPLES)


def create_filters(warp: float = 1.0) -> np.ndarray:
    """Bins × bands. A `warp` above 1 raises all frequencies, as a shorter vocal tract does."""
    edges = np.linspace(np.log1p(LOWEST_HZ / 700), np.log1p(HIGHEST_HZ / 700), BANDS + 2)
    bins = np.log1p(warp * BIN_HZ / 700)
    return np.maximum(0, 1 - np.abs(bins[:, None] - edges[1:-1]) / (edges[1] - edges[0]))


_FILTERS = create_filters()


def compute_log_mel(frames: np.ndarray, filters: np.ndarray = _FILTERS) -> np.ndarray:
    """The natural logarithm of each band's power."""
    spectrum = np.fft.rfft((frames - compute_axis_mean(frames, 1)[:, None]) * _WINDOW, _FFT_SIZE)
    return np.log((spectrum.real**2 + spectrum.imag**2) @ filters + 1e-12)
