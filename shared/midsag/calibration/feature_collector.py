"""Incremental feature extraction from a new speaker's audio and video, for calibration."""

from dataclasses import dataclass

import numpy as np

from midsag.audio.front_ends import AudioFrontEnd
from midsag.audio.voice_activity import MEL, compute_levels, measure_speech_seconds
from midsag.core.errors import MidsagError
from midsag.core.timebase import SECOND, TICK
from midsag.corpus.coil_files import CoilTrack
from midsag.dataset.features import FeatureExtractor
from midsag.dataset.mouths import MouthTrack, Reference
from midsag.face.front_ends import VideoFrontEnd
from midsag.face.reference import FixedRegion
from midsag.face.reference_fitting import FRAMES
from midsag.face.tracker import MouthTracker, learn_reference
from midsag.models.model import Model
from midsag.stages.acoustic import Acoustic
from midsag.wire.messages import Audio, VideoFrame

MAX_SECONDS = 300


@dataclass(frozen=True)
class CalibrationFeatures:
    """One recording. Rows count from its start, and are NaN where the sound is missing."""

    spectra: np.ndarray
    audio: np.ndarray  # the model's own features
    mouths: MouthTrack | None  # None with no video
    coils: CoilTrack | None = None


def get_acoustic_front_end(model: Model) -> AudioFrontEnd:
    """Reject a model that cannot be calibrated, before the speaker starts reading."""
    if model.audio is None:
        raise MidsagError("The model does not read audio, which calibration learns from. Use one that does.")
    model.estimators["audio"].validate_voice_adaptation()
    return model.audio


def get_fixed_region(model: Model) -> FixedRegion | None:
    """A mouth-only camera region is reused for the next speaker."""
    face = model.face
    return face.reference if isinstance(face, VideoFrontEnd) and isinstance(face.reference, FixedRegion) else None


class FeatureCollector:
    """For one recording, timed from 0. With no `reference`, it learns one from the first face that it sees."""

    def __init__(self, front_end: AudioFrontEnd, reference: Reference | None) -> None:
        self.reference, self._front_end = reference, front_end
        self._extractors = {end: FeatureExtractor(Acoustic(end), end.width) for end in (MEL, front_end)}
        self._levels = [np.empty(0)]
        self._tracker = MouthTracker(reference) if reference else None
        self._waiting: list[VideoFrame] = []
        self._times: list[int] = []
        self._mouths: list[np.ndarray | None] = []
        self._sound_end = 0

    @property
    def seconds(self) -> float:
        """The duration of speech, without pauses."""
        return measure_speech_seconds(np.concatenate(self._levels))

    @property
    def has_recent_face(self) -> bool:
        return any(mouth is not None for mouth in self._mouths[-FRAMES:])

    def push_audio(self, block: Audio) -> None:
        self._sound_end = max(self._sound_end, block.time + block.duration)
        for front_end, extractor in self._extractors.items():
            self._levels += [compute_levels(rows) for rows in extractor.push_messages([block]) if front_end == MEL]

    def push_frame(self, frame: VideoFrame) -> None:
        self._waiting.append(frame)
        if self._tracker or len(self._waiting) == FRAMES:
            self._track_pending_frames()

    def get_features(self, coils: CoilTrack | None = None) -> CalibrationFeatures:
        self._track_pending_frames()
        ticks = self._sound_end // TICK
        spectra, audio = (
            self._extractors[end].get_rows(ticks * TICK * end.rate // SECOND) for end in (MEL, self._front_end)
        )
        mouths = MouthTrack.from_frames(self._times, self._mouths, self._times[-1] + TICK) if self._times else None
        return CalibrationFeatures(spectra, audio, mouths, coils)

    def _track_pending_frames(self) -> None:
        frames, self._waiting = self._waiting, []
        if not self._tracker:
            self.reference = learn_reference(frame.image for frame in frames if frame.valid)
            self._tracker = MouthTracker(self.reference) if self.reference else None
        for frame in frames:
            if not self._times or frame.time > self._times[-1]:
                mouth = self._tracker.track(frame.image) if self._tracker and frame.valid else None
                self._times.append(frame.time)
                self._mouths.append(mouth.image if mouth else None)
