"""The distillation targets: principal components of the teacher's hidden states for clean speech."""

from collections.abc import Sequence

import numpy as np

from midsag.audio.samples import read_samples
from midsag.core.progress import show_progress
from midsag.models.ssl.whisper import WIDTH, compute_hidden_states
from midsag.pretraining.sources import Utterance
from midsag.pretraining.store import Store

COMPONENT_COUNT = 384
_PROJECTION_UTTERANCES = 160


def store_teacher_features(utterances: Sequence[Utterance], store: Store) -> None:
    """Save the arrays "samples" and "teacher" (50 Hz) of each utterance that lacks them."""
    if not store.contains("projection", "teacher"):
        store.save_array("projection", "teacher", _fit_projection(utterances))
    projection = store.load_array("projection", "teacher")
    pending = [utterance for utterance in utterances if not store.contains("teacher", utterance.key)]
    for utterance in show_progress(pending, "Running the teacher"):
        samples = read_samples(utterance.path)
        features = compute_hidden_states(samples) @ projection[:-1] + projection[-1]
        store.save_array("samples", utterance.key, samples.astype(np.float16))
        store.save_array("teacher", utterance.key, features.astype(np.float16))


def _fit_projection(utterances: Sequence[Utterance]) -> np.ndarray:
    """An affine map, with the offset as its last row. The covariance is within utterances, to omit the voice."""
    indices = np.random.default_rng(0).permutation(len(utterances))[:_PROJECTION_UTTERANCES]
    scatter, means = np.zeros((WIDTH, WIDTH)), []
    for index in show_progress(indices, "Fitting the teacher's principal components"):
        states = compute_hidden_states(read_samples(utterances[index].path))
        means.append(states.mean(axis=0))
        scatter += (states - means[-1]).T @ (states - means[-1]) / len(states) / len(indices)
    scale = np.sqrt(np.diag(scatter))
    axes = np.linalg.eigh(scatter / np.outer(scale, scale))[1][:, ::-1][:, :COMPONENT_COUNT] / scale[:, None]
    return np.vstack([axes, -np.mean(means, axis=0) @ axes]).astype(np.float32)
