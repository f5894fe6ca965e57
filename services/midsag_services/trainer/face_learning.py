"""Collecting a minute of speech with a visible face, however long the silence around it lasts."""

from msgspec.structs import replace

from midsag.audio.voice_activity import MEL
from midsag.calibration.feature_collector import CalibrationFeatures, FeatureCollector
from midsag.core.timebase import SECOND, TICK_RATE, ceil_to_tick
from midsag.dataset.loading import find_complete_segments
from midsag.dataset.mouths import Reference
from midsag.models.encoder.base import Base
from midsag.wire.messages import Audio, VideoFrame

REQUIRED_SPEECH_SECONDS = 40  # about a minute of talking
_WINDOW = 5 * SECOND
_MIN_SPEECH_FRACTION, _MIN_TRACKED_FRACTION = 0.25, 0.8  # of a window


class SpeechWindows:
    """Keeps only the windows that have both speech and a tracked face, so memory is bounded."""

    def __init__(self, estimator: Base) -> None:
        self.windows: list[CalibrationFeatures] = []
        self.reference: Reference | None = None
        self.speech_seconds = 0.0
        self._estimator = estimator
        self._collector: FeatureCollector | None = None
        self._origin = 0

    def push_message(self, message: Audio | VideoFrame) -> None:
        if self._collector and abs(message.time - self._origin) >= _WINDOW:
            self._close_window(self._collector)
        if not self._collector:
            self._collector, self._origin = FeatureCollector(MEL, self.reference), ceil_to_tick(message.time)
        if message.time >= self._origin:
            message = replace(message, time=message.time - self._origin, end=None)
            if isinstance(message, Audio):
                self._collector.push_audio(message)
            else:
                self._collector.push_frame(message)

    def _close_window(self, collector: FeatureCollector) -> None:
        self._collector, features = None, collector.get_features()
        if not features.mouths or features.mouths.tracked.mean() < _MIN_TRACKED_FRACTION:
            return
        speech_ticks = sum(
            int((self._estimator.compute_posteriors(features.spectra[rows], MEL.rate // TICK_RATE).speech > 0.5).sum())
            for rows in find_complete_segments(features.spectra)
        )
        if speech_ticks / TICK_RATE >= _MIN_SPEECH_FRACTION * _WINDOW / SECOND:
            self.windows.append(features)
            self.reference = collector.reference
            self.speech_seconds += speech_ticks / TICK_RATE
