"""Fine-tuning the encoder and a new head, on random crops."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from midsag.audio.mel import BANDS
from midsag.core.progress import show_progress
from midsag.models.encoder.network import Weights, apply_linear, create_empty_history, run_encoder
from midsag.models.net.augmentation import augment_frames
from midsag.models.net.channel_augmentation import augment_channel
from midsag.models.net.inputs import remove_gain, stack_windows, standardise_frames
from midsag.models.net.training_set import TrainingSet

_CROP_COUNT, _CROP_STEPS = 8, 96  # shorter crops would not fill the encoder's context
_RATE, _WARM_UP_STEPS = 1e-3, 10
_WEIGHT_DECAY = 2.0  # towards the pretrained weights
_HEAD_BATCHES, _HEAD_RIDGE = 12, 0.05
_VARIANCE_WEIGHT = 0.1  # the mean matters most
_OPTIMISER = optax.scale_by_adam(b2=0.98)

Batch = tuple[np.ndarray, np.ndarray]  # windows and targets, a row a step


def fine_tune_weights(
    start: Weights,
    training_set: TrainingSet,
    scaling: np.ndarray,
    *,
    lag: int,
    step_count: int,
    rng: np.random.Generator,
) -> Weights:
    """The head gives the standardised targets' means, `lag` frames ago, then the logarithms of their spread."""
    sample_batch = partial(_sample_batch, training_set, scaling, lag, rng)
    head = _fit_head(start, [sample_batch() for _ in range(min(_HEAD_BATCHES, step_count))])
    weights = initial = jax.device_put(start | head)
    state = _OPTIMISER.init(weights)
    for step in show_progress(range(step_count), "Fine-tuning"):
        batch = sample_batch()  # JAX runs the previous step meanwhile
        schedule = min((step + 1) / _WARM_UP_STEPS, 1 - step / step_count)
        weights, state = _run_step(jax.block_until_ready(weights), state, initial, *batch, _RATE * schedule)
    return jax.device_get(weights)


def _sample_batch(training_set: TrainingSet, scaling: np.ndarray, lag: int, rng: np.random.Generator) -> Batch:
    frames, targets = training_set.sample_crops(_CROP_COUNT, _CROP_STEPS, lag, rng)
    augment_channel(frames[..., :BANDS], training_set.inputs[:, :BANDS], rng)
    augment_frames(frames, BANDS, scaling[1], rng)
    return stack_windows(standardise_frames(remove_gain(frames, BANDS)[0], *scaling)), targets


def _fit_head(weights: Weights, batches: list[Batch]) -> Weights:
    """Ridge regression on the frozen encoder, so that a random head's gradient does not damage it."""
    states = np.concatenate([run_encoder(weights, rows, create_empty_history(_CROP_COUNT)) for rows, _ in batches])
    targets, centre = np.concatenate([targets for _, targets in batches]), states.mean(axis=0)
    states = (states - centre) / np.sqrt(len(states), dtype=np.float32)
    covariance = states.T @ states + _HEAD_RIDGE * np.eye(len(centre))
    matrix = np.linalg.solve(covariance, states.T @ targets / np.sqrt(len(states)))
    return {
        "coil_head.matrix": np.hstack([matrix, 0 * matrix], dtype=np.float32),
        "coil_head.bias": np.append(-centre @ matrix, -np.ones(matrix.shape[1])).astype(np.float32),
    }


@jax.jit
def _run_step(
    weights: Weights, state: Any, initial: Weights, windows: jax.Array, targets: jax.Array, rate: float
) -> tuple[Weights, Any]:
    def compute_loss(trained: Weights) -> jax.Array:
        states = run_encoder(trained, windows, create_empty_history(_CROP_COUNT))
        mean, log_spread = jnp.hsplit(apply_linear(trained, "coil_head", states), 2)
        # Huber's loss for the mean. The spread learns the size of that error, by Laplace's likelihood.
        errors = jax.lax.stop_gradient(jnp.abs(mean - targets))
        likelihood = log_spread + errors * jnp.exp(-log_spread.clip(-6))
        return (optax.huber_loss(mean, targets) + _VARIANCE_WEIGHT * likelihood).mean()

    updates, state = _OPTIMISER.update(jax.grad(compute_loss)(weights), state)
    pull = optax.tree.scale(_WEIGHT_DECAY, optax.tree.sub(weights, initial))
    return optax.tree.add_scale(weights, -rate, optax.tree.add(updates, pull)), state
