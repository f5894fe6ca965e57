"""Features to coil positions."""

import numpy as np

from midsag.core.runs import find_runs
from midsag.core.timebase import SECOND, TICK, ceil_to_index, ceil_to_tick
from midsag.models.estimator import Estimator, Prediction, Stream
from midsag.stages.stage import Stage
from midsag.wire.codec import MalformedError
from midsag.wire.messages import Estimate, Features


class Inversion(Stage):
    """Runs an estimator over each contiguous segment of features. Ticks outside them are marked invalid."""

    def __init__(
        self,
        modality: str,
        estimator: Estimator,
        basis: str,
        channels: tuple[str, ...],
        sensors: tuple[str, ...],
    ) -> None:
        self.inputs = (f"features.{modality}",)
        self._topic = f"estimate.{modality}"
        self._estimator, self._basis, self._channels, self._sensors = estimator, basis, channels, sensors
        self._stream: Stream | None = None
        self._expected: int | None = None
        self._next_time = 0

    def process(self, features: Features) -> list[Estimate]:
        require_basis(features, self._basis, self._estimator.n_features_in_)
        step = SECOND // features.rate
        outputs = [] if features.time == self._expected else self._close_stream()
        self._expected = features.time + len(features.values) * step
        missing = np.isnan(features.values).any(axis=1)
        for start, stop in find_runs(missing):
            time = features.time + start * step
            if missing[start]:
                outputs += self._close_stream()
                count = ceil_to_index(features.time + stop * step) - ceil_to_index(time)
                empty_rows = np.full((count, len(self._channels)), np.nan)
                self._next_time = ceil_to_tick(time)
                outputs += self._pack_prediction(Prediction(empty_rows, empty_rows), valid=False)
                continue
            if self._stream is None:
                start += (ceil_to_tick(time) - time) // step
                if start >= stop:
                    continue
                self._stream, self._next_time = self._estimator.create_stream(TICK // step), ceil_to_tick(time)
            outputs += self._pack_prediction(self._stream.push(features.values[start:stop]))
        return outputs if features.end is None else outputs + self._close_stream()

    def _close_stream(self) -> list[Estimate]:
        stream, self._stream = self._stream, None
        return self._pack_prediction(stream.flush()) if stream else []

    def _pack_prediction(self, prediction: Prediction, valid: bool = True) -> list[Estimate]:
        time = self._next_time
        self._next_time += len(prediction.mean) * TICK
        estimate = Estimate(
            topic=self._topic,
            time=time,
            valid=valid,
            channels=self._channels,
            inputs=self._sensors if valid else (),
            mean=prediction.mean,
            sd=prediction.sd,
        )
        return [estimate] if len(prediction.mean) else []


def require_basis(features: Features, basis: str, width: int) -> None:
    if features.basis != basis or features.values.shape[1] != width or not basis.endswith(f"@{features.rate}"):
        raise MalformedError(
            f"{features.topic} was made for another model ({features.basis:.40}, not {basis}). "
            "Give every service the same model"
        )
