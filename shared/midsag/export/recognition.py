"""Incremental phone recognition by an HMM on a recording's features."""

import numpy as np

from midsag.core.errors import MidsagError
from midsag.core.runs import find_runs
from midsag.core.timebase import SECOND
from midsag.corpus.recordings import Recording
from midsag.models.estimator import PhoneStream, get_estimator_class
from midsag.models.model import Model
from midsag.wire.messages import Features


def require_recogniser(model: Model) -> None:
    if not get_estimator_class(model.card.method).supports_recognition:
        raise MidsagError(
            f"--format textgrid needs a model that recognises phones, and this one ({model.card.method}) does not. "
            "Train one with `--method hmm`, or leave textgrid out."
        )


class Recognition:
    """Decodes the audio features, or else the face's. Each contiguous segment is decoded separately."""

    def __init__(self, model: Model, recording: Recording) -> None:
        self._modality = "audio" if not model.face or (model.audio and recording.get_file("audio")) else "face"
        self._estimator = model.estimators[self._modality]
        self._step = SECOND // self._estimator.frame_rate
        self._stream: PhoneStream | None = None
        self._phones: list[tuple[int, int, str]] = []
        self.end = 0

    def push_features(self, features: Features) -> None:
        if features.topic != f"features.{self._modality}":
            return
        if features.time != self.end:
            self._close_stream()
        self.end = features.time + len(features.values) * self._step
        missing = np.isnan(features.values).any(axis=1)
        for start, stop in find_runs(missing):
            if missing[start]:
                self._close_stream()
                continue
            if self._stream is None:
                self._stream = self._estimator.create_phone_stream()
                self._start_time = features.time + start * self._step
            self._stream.push(features.values[start:stop].astype(float))

    def get_phones(self) -> list[tuple[int, int, str]]:
        """Start, end and label, in order."""
        self._close_stream()
        return self._phones

    def _close_stream(self) -> None:
        for label, start, stop in self._stream.finish() if self._stream else ():
            self._phones.append((self._start_time + start * self._step, self._start_time + stop * self._step, label))
        self._stream = None
