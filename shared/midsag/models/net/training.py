"""Training one member of the ensemble, on random crops at random tempos."""

from copy import deepcopy

import numpy as np

from midsag.core.threads import limit_threads
from midsag.models.net.augmentation import augment_frames
from midsag.models.net.channel_augmentation import augment_channel
from midsag.models.net.inputs import WINDOW, remove_gain, stack_windows, standardise_frames
from midsag.models.net.network import Tape, Weights, create_empty_history, initialise_weights, run_backward, run_forward
from midsag.models.net.optimiser import Optimiser
from midsag.models.net.training_set import TrainingSet

_CROPS, _CROP_STEPS = 16, 48
_DROPOUT = 0.2
_WARM_UP = 20
_VARIANCE_WEIGHT = 0.1  # the mean matters most


# A seed then gives the same weights on any number of cores.
@limit_threads()
def train_member(
    training_set: TrainingSet,
    scaling: np.ndarray,
    *,
    bands: int,
    lag: int,
    width: int,
    steps: int,
    rng: np.random.Generator,
    robust: bool = False,
    rate: float = 1.0,
    start: Weights | None = None,
) -> Weights:
    """The outputs are the standardised targets' means, `lag` frames ago, then the logarithms of their spread."""
    X, Y = training_set.inputs, training_set.outputs
    weights = deepcopy(start) or initialise_weights(X.shape[1] * WINDOW, width, 2 * Y.shape[1], rng)
    optimiser = Optimiser(weights)
    for step in range(steps):
        frames, targets = training_set.sample_crops(_CROPS, _CROP_STEPS, lag, rng)
        if robust:
            augment_channel(frames[..., :bands], X[:, :bands], rng)
        augment_frames(frames, bands, scaling[1], rng)
        rows = stack_windows(standardise_frames(remove_gain(frames, bands)[0], *scaling))
        tape = Tape(rng, _DROPOUT)
        mean, log_spread = np.hsplit(run_forward(weights, rows, create_empty_history(weights, _CROPS), tape), 2)
        # Huber's loss for the mean. The spread learns the size of that error, by Laplace's likelihood.
        error = mean - targets
        normalised_error = (1 - np.abs(error) * np.exp(-log_spread.clip(-6, 6))).clip(-5)
        slope = np.hstack([error.clip(-1, 1), _VARIANCE_WEIGHT * normalised_error]) / len(rows)
        schedule = min((step + 1) / _WARM_UP, 1 - step / steps)
        optimiser.apply_gradient(run_backward(weights, rows, _CROPS, tape, slope), rate * schedule)
    return weights
