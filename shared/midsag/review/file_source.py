"""The sound, video, coil and label files of one stem as a review source."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from midsag.config.corpus import read_config
from midsag.core.files import write_atomically
from midsag.core.timebase import SECOND
from midsag.corpus.coil_files import CoilTrack, read_coils
from midsag.corpus.labels import read_timed_tiers
from midsag.corpus.recordings import Recording
from midsag.review.source import ReviewSource, Tier
from midsag.video.reader import create_offset_error, measure_video_duration, read_video
from midsag.wire.messages import Audio, VideoFrame

MAX_TIERS = 4
_SAMPLE_TYPE = np.dtype(np.float32)


class FileSource(ReviewSource):
    """The sound is decoded once into the recording's directory, since seeking is not sample-exact in every codec."""

    def __init__(self, recording: Recording) -> None:
        self.name, self.notes, self.length = recording.stem, [], 0
        files = {"audio": recording.get_file("audio"), "video": recording.video, "coils": recording.coils}
        self.kinds = {kind for kind, path in files.items() if path}
        self._video, self._samples_path = recording.video, recording.directory / ".samples"
        self._coils = read_coils(recording.coils) if recording.coils else None
        if self._coils:
            self.coil_channels, self.length = self._coils.channels, self._coils.end
        if self._video:
            self._video_offset = round(read_config(recording.directory).video.offset * SECOND)
            self._video_duration = measure_video_duration(self._video)
            if self._video_duration + self._video_offset <= 0:
                raise create_offset_error(self._video)
            self.length = max(self.length, self._video_duration + self._video_offset)
        if "audio" in self.kinds:
            self._decode_sound(recording)
        self._tiers = self._load_tiers(recording.labels) if recording.labels else []

    def read_first_sound_block(self) -> Audio:
        return self._first_block

    def read_sound(self, start: int, stop: int) -> Iterator[Audio]:
        if "audio" in self.kinds:
            rate = self._first_block.rate
            first, last = (-(-time * rate // SECOND) for time in (start, stop))
            samples = np.fromfile(self._samples_path, _SAMPLE_TYPE, last - first, offset=first * _SAMPLE_TYPE.itemsize)
            if len(samples):
                yield Audio(time=first * SECOND // rate, rate=rate, samples=samples)

    def read_frames(self, start: int, stop: int) -> Iterator[VideoFrame]:
        if self._video:
            offset = self._video_offset
            frames = read_video(self._video, start - offset, self._video_duration)
            for frame in takewhile(lambda frame: frame.time + offset < stop, frames):
                yield replace(frame, time=frame.time + offset, end=frame.end and frame.end + offset)

    def read_coils(self, start: int, stop: int) -> CoilTrack | None:
        if not (coils := self._coils):
            return None
        rows = slice(*np.searchsorted(coils.times, [start, stop]))
        return CoilTrack(coils.channels, coils.times[rows], coils.values[rows]) if len(coils.times[rows]) > 1 else None

    def read_tiers(self) -> tuple[list[Tier], bool]:
        return self._tiers, True

    def _decode_sound(self, recording: Recording) -> None:
        with write_atomically(self._samples_path) as partial, partial.open("wb") as file:
            for block in recording.read_sound():
                if block.time == 0:
                    self._first_block = block
                file.write(block.samples.tobytes())
                self.length = max(self.length, block.end or 0)

    def _load_tiers(self, path: Path) -> list[Tier]:
        if path.suffix.lower() == ".phones":
            self.notes.append(f"{path.name} has no times, so it is not shown.")
        tiers: list[Tier] = [*read_timed_tiers(path)]
        if len(tiers) > MAX_TIERS:
            self.notes.append(f"The first {MAX_TIERS} of {len(tiers)} tiers are shown.")
        return tiers[:MAX_TIERS]
