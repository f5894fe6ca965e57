"""Normalising feature frames for the network, identically in training and live."""

from typing import Any

import numpy as np

from midsag.core.arrays import clamp_values

FRAME_MS = 10
WINDOW = 8  # frames that one step reads
FRAMES_PER_STEP = 4
PEAK_DECAY = 0.005  # nats a frame, about 2 dB a second
DEPTH = 18.0  # nats below the peak that still count, about 80 dB


def remove_gain(
    frames: np.ndarray, bands: int, depth: float = DEPTH, peak: np.ndarray | float = -np.inf
) -> tuple[np.ndarray, np.ndarray | float]:
    """Set the first `bands` features, which are log-mel, against a peak level that decays slowly.

    Time is the first axis. Also returns the peak after the last frame.
    """
    if not (bands and len(frames)):
        return frames, peak
    spectra = frames[..., :bands]
    decay = (PEAK_DECAY * np.arange(1, len(frames) + 1, dtype=frames.dtype)).reshape(-1, *[1] * (frames.ndim - 1))
    peaks = np.maximum(np.maximum.accumulate(np.maximum.reduce(spectra, -1)[..., None] + decay), peak) - decay
    return np.concatenate([np.maximum(spectra - peaks, -depth), frames[..., bands:]], axis=-1), peaks[-1]


def standardise_frames(frames: np.ndarray, centre: np.ndarray | float, scale: np.ndarray | float) -> np.ndarray:
    """Clipped, so that an outlier input cannot give an unbounded estimate."""
    return clamp_values((frames - centre) / scale, -6, 6).astype(np.float32)


def stack_windows(frames: Any) -> Any:
    """(Steps × crops) × (features × WINDOW) from frames × crops × features, which may be a JAX array."""
    step_count = (len(frames) - WINDOW) // FRAMES_PER_STEP + 1
    columns = [frames[offset::FRAMES_PER_STEP][:step_count] for offset in range(WINDOW)]
    return frames.__array_namespace__().stack(columns, axis=-1).reshape(step_count * frames.shape[1], -1)
