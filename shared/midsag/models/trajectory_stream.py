"""The last step of the GMM and the HMM: from each frame's distribution to a smooth estimate."""

import numpy as np

from midsag.models.estimator import Prediction, create_empty_prediction
from midsag.models.trajectory import FixedLagSmoother, generate_trajectory


class TrajectoryStream:
    """With no `lag`, it buffers the whole utterance until it is flushed. Outputs every `stride`th frame."""

    def __init__(self, outputs: int, lag: int | None, stride: int = 1) -> None:
        self._outputs, self._stride, self._sent = outputs, stride, 0
        self._smoother = None if lag is None else FixedLagSmoother(outputs, lag)
        self._held: list[tuple[np.ndarray, np.ndarray]] = []
        self._sd = [np.empty((0, outputs))]

    def push_frames(self, mean: np.ndarray, variance: np.ndarray, sd: np.ndarray) -> Prediction:
        """`mean` and `variance` are of positions and deltas. `sd` is passed through, aligned with the positions."""
        self._sd.append(sd)
        if self._smoother:
            return self._select_outputs(self._smoother.push_frames(mean, variance))
        self._held.append((mean, variance))
        return create_empty_prediction(self._outputs)

    def flush_frames(self) -> Prediction:
        if self._smoother:
            return self._select_outputs(self._smoother.flush_frames())
        held, self._held = self._held, []
        if not held:
            return create_empty_prediction(self._outputs)
        return self._select_outputs(generate_trajectory(*zip(*held, strict=True)))

    def _select_outputs(self, rows: np.ndarray) -> Prediction:
        sd = np.concatenate(self._sd)
        selected = slice(-self._sent % self._stride, len(rows), self._stride)
        self._sd, self._sent = [sd[len(rows) :]], self._sent + len(rows)
        return Prediction(rows[selected], sd[selected])
