"""Random crops of training frames. A corpus can last hours, so no step copies all of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from midsag.core.arrays import get_statistics_stride
from midsag.models.net.inputs import FRAMES_PER_STEP, WINDOW

_TEMPO = 0.3  # natural logarithm of the largest change


class TrainingSet(NamedTuple):
    inputs: np.ndarray
    outputs: np.ndarray
    output_scaling: np.ndarray  # the centre and the scale of each output
    row_indices: np.ndarray  # the rows to train on

    def sample_crops(
        self, crop_count: int, step_count: int, lag: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Frames × crops × features at random tempos, and standardised targets as (steps × crops) × outputs."""
        starts = rng.uniform(0, len(self.row_indices), crop_count)
        tempos = np.exp(rng.uniform(-_TEMPO, _TEMPO, crop_count))

        def find_rows(offsets: np.ndarray) -> np.ndarray:
            return self.row_indices.take(np.rint(starts + offsets[:, None] * tempos).astype(int), mode="wrap")

        ends, (centre, scale) = np.arange(step_count) * FRAMES_PER_STEP, self.output_scaling[:2]
        targets = (self.outputs[find_rows(ends - lag).ravel()] - centre) / np.where(scale > 1e-9, scale, 1)
        return self.inputs[find_rows(np.arange(1 - WINDOW, ends[-1] + 1))].astype(np.float32), targets.astype(
            np.float32
        )


def create_training_set(
    X: np.ndarray, Y: np.ndarray, output_scaling: np.ndarray, held_out: Sequence[np.ndarray]
) -> TrainingSet:
    """`held_out` lists arrays of row indices."""
    is_kept = np.ones(len(X), bool)
    for rows in held_out:
        is_kept[rows] = False
    return TrainingSet(X, Y, output_scaling, np.flatnonzero(is_kept).astype(np.int32))


def compute_output_scaling(Y: np.ndarray) -> np.ndarray:
    """The centre, the scale and the deviation's factor of each output."""
    sample = Y[:: get_statistics_stride(len(Y))].astype(float)
    return np.array([sample.mean(axis=0), sample.std(axis=0), np.ones(Y.shape[1])])
