"""The stabilised mouth images of a recording, kept so that each fold can learn its own basis."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from midsag.core.errors import MidsagError
from midsag.corpus.corpus import Corpus
from midsag.corpus.recordings import Recording
from midsag.face.front_ends import VideoFrontEnd
from midsag.face.reference import FaceReference, FixedRegion
from midsag.stages.feature_grid import FeatureGrid
from midsag.stages.regridding import Regridder
from midsag.stages.timeline import Timeline

Reference = FaceReference | FixedRegion
_VIDEOS_TO_SEARCH = 3


@dataclass(frozen=True)
class MouthTrack:
    times: np.ndarray
    tracked: np.ndarray  # for each frame, whether it has a face
    images: np.ndarray  # of the tracked frames
    end: int

    @classmethod
    def from_frames(cls, times: Sequence[int], images: Sequence[np.ndarray | None], end: int) -> "MouthTrack":
        from midsag.face.tracker import stack_mouths

        tracked_images, is_tracked = stack_mouths(images)
        return cls(np.array(times), is_tracked, tracked_images, end)

    def compute_features(self, front_end: VideoFrontEnd, row_count: int) -> np.ndarray:
        regridder, timeline = Regridder(FeatureGrid("features.face", front_end.rate, "")), Timeline(front_end.width)
        for features in regridder.push_samples(
            self.times, front_end.project_mouths(self.images, self.tracked), self.end
        ):
            timeline.add_features(features)
        return timeline.take_rows(0, row_count)

    def slice_time(self, start: int, stop: int) -> "MouthTrack":
        inside = (self.times >= start) & (self.times < stop)
        images = self.images[inside[self.tracked]]
        return MouthTrack(self.times[inside] - start, self.tracked[inside], images, min(self.end, stop) - start)


def find_reference(corpus: Corpus) -> Reference:
    from midsag.face.tracker import learn_reference
    from midsag.video.reader import read_video

    if corpus.config.region:
        return FixedRegion(*corpus.config.region)
    videos = [recording.video for recording in corpus.recordings if recording.video][:_VIDEOS_TO_SEARCH]
    for video in videos:
        if reference := learn_reference(frame.image for frame in read_video(video)):
            return reference
    raise MidsagError(
        f"{videos[0]}: shows no face. If the camera sees only the mouth, pass --region 0,0,1,1 or set `region` "
        "in corpus.toml; otherwise train with --inputs audio."
    )


def track_mouths(video: Path, reference: Reference) -> MouthTrack:
    """Timed with the offset of the corpus.toml beside the file."""
    from midsag.face.tracker import MouthTracker

    tracker, times, mouths, end = MouthTracker(reference), [], [], 0
    for frame in Recording(video.parent, video.stem, video=video).read_frames():
        times.append(frame.time)
        mouths.append(tracker.track(frame.image))
        end = frame.end or end
    return MouthTrack.from_frames(times, [mouth.image if mouth else None for mouth in mouths], end)
